"""Synthetic logs with unequal propensities, in a world where any agent's true value is known."""

import asyncio

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Column, Contextual
from llmpsrl.offpolicy.evaluation import evaluate_log
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import EvaluationConfig, ReplayedChoices

LEAST_PROPENSITY = 0.25
RANDOM_VALUE = (0.5 + (0.8 - 0.6 / 3)) / 2


def means(x):
    """Arm 0 is best for high x and arm 1 for low. One is not linear."""
    return np.column_stack([0.1 + 0.8 * x, 0.8 - 0.6 * x**2])


def synthetic_log(seed, rows, rows_a_user=1, user_sd=0.0):
    """The logging policy favours the better arm, so the log's own averages flatter any agent."""
    rng = np.random.default_rng(seed)
    x, users = rng.random(rows), rng.permutation(rows) // rows_a_user
    first = np.where(x > 0.6, 1 - LEAST_PROPENSITY, np.where(x < 0.3, LEAST_PROPENSITY, 0.6))
    actions = (rng.random(rows) >= first).astype(int)
    rewards = (rng.random(rows) < means(x)[np.arange(rows), actions]).astype(float)
    rewards += user_sd * rng.standard_normal(rows)[users]
    propensities = np.where(actions == 0, first, 1 - first)
    columns, read_as = (Column("x"),), {"user": "user"}
    return Log(
        "log", ("a", "b"), columns, x[:, None], actions, rewards, propensities, users, read_as
    )


def evaluated(log, agents, **options):
    return asyncio.run(
        evaluate_log(log, EvaluationConfig(agents=agents, **options), lambda *_: None)
    )


def stated(log, policy, model):
    """The choices of a fixed policy, from its chances, `(arms,)` or `(rows, arms)`."""
    policy = np.broadcast_to(policy, model.shape)
    chances = policy[np.arange(log.rows), log.actions][None]
    return ReplayedChoices(chances, np.vecdot(policy, model)[None], chances > 0)


def online_value(agent, rounds, trials=4000):
    """The mean reward over an agent's first rounds when it really plays, with no log."""
    rng = np.random.default_rng(0)
    player = parse_agent(agent).build(AgentContext(Contextual(2, 1, True), trials, rng))

    async def play():
        total = 0.0
        for _ in range(rounds):
            state = State(0, rng.random((trials, 1)))
            action = await player.act(state)
            mean = means(state.value[:, 0])[np.arange(trials), action]
            reward = (rng.random(trials) < mean).astype(float)
            await player.observe(Step(state, action, reward, reward, state))
            total += mean.mean()
        return total / rounds

    return asyncio.run(play())


def plain_log(actions, rewards, propensities, contexts=None):
    rows = len(actions)
    contexts = np.empty((rows, 0)) if contexts is None else contexts
    arms = tuple(f"arm {arm}" for arm in range(actions.max() + 1))
    columns = tuple(Column(f"x{column}") for column in range(contexts.shape[1]))
    propensities = np.broadcast_to(propensities, rows)
    return Log("log", arms, columns, contexts, actions, rewards, propensities, np.arange(rows), {})


def click_log(seed, rows=10_000, arms=46, rate=0.005):
    """Uniform play, in which every action is as good as any other."""
    rng = np.random.default_rng(seed)
    return plain_log(rng.integers(arms, size=rows), 1.0 * (rng.random(rows) < rate), 1 / arms)


def revenue_log(seed, sigma, rows=1000, lift=1):
    """One row in 20 buys, for a lognormal amount, so a row earns 1. Arm 1 has `lift` times that."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(2, size=rows)
    buys = rng.random(rows) < 0.05 * lift**actions
    return plain_log(actions, buys * 20 * rng.lognormal(-(sigma**2) / 2, sigma, rows), 0.5)


def adaptive_log(seed, rates, least, rows=2000):
    """The log of a policy that settles on arm 0, until each other arm has the chance `least`."""
    rng, others = np.random.default_rng(seed), len(rates) - 1
    other = np.geomspace(1 / len(rates), least, rows)
    explores = rng.random(rows) < others * other
    actions = explores * rng.integers(1, len(rates), size=rows)
    rewards = 1.0 * (rng.random(rows) < np.array(rates)[actions])
    return plain_log(actions, rewards, np.where(explores, other, 1 - others * other))


def rare_columns_log(seed, rows=5000, arms=46):
    """Uniform play, with 20 columns that are 1 in a row in 1,000 whatever the action."""
    rng = np.random.default_rng(seed)
    contexts = 1.0 * (rng.random((rows, 20)) < 0.001)
    return plain_log(rng.integers(arms, size=rows), np.zeros(rows), 1 / arms, contexts)


def spiked_log(seed, rows=5000, arms=10):
    """Each row has its own propensities, a few of them tiny. All actions are equally good."""
    rng = np.random.default_rng(seed)
    policy = rng.dirichlet(np.full(arms, 0.5), rows)
    actions = (policy.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return plain_log(actions, 1.0 * (rng.random(rows) < 0.01), policy[np.arange(rows), actions])
