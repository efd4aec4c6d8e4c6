"""Evaluate agents on a log, with warnings where the log cannot support an estimate."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.text import shorten
from llmpsrl.core.usercode import without_paths
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.tables.features import listed
from llmpsrl.offpolicy.estimators import Estimators, effective_rows
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import (
    EvaluatedAgent,
    EvaluationConfig,
    OnProgress,
    evaluated_agents,
    replay,
)
from llmpsrl.offpolicy.result import AgentValue, Evaluation, Gain
from llmpsrl.reports.wording import count

LOGGED = "the log"
_FEW_USERS = 30
_FEW_ROWS = 100
_FEW_REWARDS = 20
_FEW_PULLS = 10
_WASTEFUL = 0.2
"""A keep rate below this share of the usual propensity throws most matching rows away."""
_BEYOND_CHANCE = 5
"""The standard errors beyond which an imbalance is reported."""
_ROUNDING = 0.02
"""A gap this small may come from propensities that were rounded."""


async def evaluate_log(log: Log, config: EvaluationConfig, progress: OnProgress) -> Evaluation:
    agents = evaluated_agents(log, config)
    if any(agent.label == LOGGED for agent in agents):
        raise BadInput(f"'{LOGGED}' stands for the logged actions. Choose another label.")
    estimators = Estimators(log, config.trials, config.keep_rate(log), config.seed)
    results, robust = [], {LOGGED: estimators.logged()}
    for agent in agents:
        choices = await replay(log, config, agent, progress)
        robust[agent.label] = estimators.doubly_robust(choices)
        found = (estimators.replay(choices), estimators.snips(choices), robust[agent.label])
        replayed, snips, doubly_robust = (estimators.estimate(f, chance=log.binary) for f in found)
        value = AgentValue(
            label=agent.label,
            agent=without_paths(agent.spec.text),
            steps={role.name: role.doer for role in agent.spec.roles(agent.problem)},
            replay=replayed,
            snips=snips,
            doubly_robust=doubly_robust,
            effective_sample_size=effective_rows(estimators.weights(choices)),
            rows_learnt=float(choices.kept.sum(axis=1).mean()),
        )
        results.append(value)
    labels = [agent.label for agent in agents]
    pairs = [*((label, LOGGED) for label in labels), *combinations(labels, 2)]
    return Evaluation(
        log=log,
        config=config,
        logged=estimators.estimate(robust[LOGGED], chance=log.binary),
        results=results,
        comparisons=[Gain(a, b, estimators.estimate(robust[a] - robust[b])) for a, b in pairs],
        warnings=[*imbalances(log), *_warnings(log, config, results)],
        remarks=list(_remarks(log, config, agents, results)),
    )


def _warnings(log: Log, config: EvaluationConfig, results: list[AgentValue]) -> Iterator[str]:
    too_narrow = "so the intervals may be too narrow."
    if (users := log.user_count) == 1:
        yield "The log has one user, so a bootstrap over users gives no interval."
    elif users < _FEW_USERS:
        unit = "user" if "user" in log.read_as else "row"
        yield f"The log has only {count(users, unit)}, {too_narrow}"
    elif thin := [r.label for r in results if r.effective_sample_size < _FEW_ROWS]:
        yield f"Fewer than {_FEW_ROWS} effective rows speak for {listed(thin)}, {too_narrow}"
    elif (paid := int((log.rewards != 0).sum())) < _FEW_REWARDS * len(log.arms):
        yield f"Only {count(paid, 'row')} earned anything, {too_narrow}"
    rate, usual = config.keep_rate(log), min(1 / len(log.arms), float(log.propensities.max()))
    if rate < _WASTEFUL * usual:
        yield (
            f"The least propensity is {rate:.2g}, so an agent learns from only that share of the "
            f"rows. To let it learn from more, add --thin-to {usual / 2:.2g}."
        )
    elif log.rows * rate < _FEW_PULLS * len(log.arms):
        yield "The log is too short for an agent to learn much beyond its warm-up."


def _remarks(
    log: Log, config: EvaluationConfig, agents: list[EvaluatedAgent], results: list[AgentValue]
) -> Iterator[str]:
    rate = config.keep_rate(log)
    yield (
        f"An agent learns from about {100 * rate:.3g}% of the rows. Its value is its mean reward "
        f"over its first {max(1, log.rows * rate):,.0f} or so decisions, exploration included."
    )
    if rate > log.propensities.min():
        yield f"With --thin-to, it learns too seldom from rows whose propensity is below {rate:g}."
    if config.in_order or config.trials == 1:
        yield (
            "With one order of the rows, the intervals are for the agent that learnt from them in "
            "that order. They leave out its luck in what came first."
        )
    parts = [f"{part} = {name}" for part, name in log.read_as.items()]
    context = listed([column.name for column in log.columns]) or "none"
    yield f"Columns: {'; '.join(parts)}; context = {context}."
    if "user" not in log.read_as:
        yield "Each row counts as its own user. If people recur, name their column with --user."
    if log.columns and (blind := [w.label for w in agents if isinstance(w.problem, Bandit)]):
        yield f"These do not use the context: {listed(blind)}."
    yield from log.notes
    for result in results:
        yield from (f"{result.label}: the {name} is {doer}." for name, doer in result.steps.items())


def imbalances(log: Log) -> Iterator[str]:
    """Warn if the propensities do not fit the log.

    With true propensities, any one action's rows, weighted by 1 / propensity, add up to as many
    rows as the log, and have the same mean of anything that was known before the action.
    """
    x = np.column_stack([np.ones(log.rows), log.contexts - log.contexts.mean(axis=0)])
    totals, squares = x.sum(axis=0), np.vecdot(x.T, x.T)
    shares, suspects = {}, np.zeros(x.shape[1], dtype=bool)
    for arm, name in enumerate(log.arms):
        rows = log.actions == arm
        seen, weights = x[rows], 1 / log.propensities[rows]
        gap = weights @ seen - totals
        # Rows where the action was not taken hide its propensity, so its least is used for them.
        variance = squares * (weights.max() - 1)
        allowed = _BEYOND_CHANCE * np.sqrt(variance) + _ROUNDING * np.sqrt(squares * log.rows)
        if abs(gap[0]) > allowed[0]:
            shares[name] = weights.sum() / log.rows
        suspects |= abs(gap) > allowed
    if shares:
        name, share = max(shares.items(), key=lambda pair: abs(np.log(pair[1])))
        yield (
            f"The propensities do not fit the actions: weighted by them, '{shorten(name, 40)}' "
            f"stands for {share:.0%} of the log, not 100%. The estimates hold only if every action "
            "was possible in every row, and each propensity is that of the action taken."
        )
    elif suspects.any():
        owners = np.repeat([c.name for c in log.columns], [c.width for c in log.columns])
        names = listed(list(dict.fromkeys(owners[suspects[1:]].tolist())))
        yield (
            f"These columns depend on the action more than the propensities allow: {names}. The "
            "estimates are wrong if the propensities are, or if a column was recorded after the "
            "action: leave such a one out with --ignore."
        )
