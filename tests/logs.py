"""Synthetic logs with unequal propensities, in a world where any agent's true value is known."""

import asyncio

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Column, Contextual
from llmpsrl.offpolicy.evaluation import evaluate_log
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import EvaluationConfig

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
