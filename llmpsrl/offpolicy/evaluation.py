"""Evaluate agents on a log, with no interval or verdict where the log cannot support one."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.text import shorten
from llmpsrl.core.usercode import without_paths
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.tables.features import listed
from llmpsrl.offpolicy.bootstrap import Bootstrap, Resampled
from llmpsrl.offpolicy.estimators import Estimators
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import (
    EvaluatedAgent,
    EvaluationConfig,
    OnProgress,
    evaluated_agents,
    replay,
)
from llmpsrl.offpolicy.result import AgentValue, Evaluation, Gain
from llmpsrl.offpolicy.support import Imbalances, imbalances, support
from llmpsrl.reports.statistics import Estimate, holm

LOGGED = "the log"
_FEW_PULLS = 10
_WASTEFUL = 0.2
"""A keep rate below this share of the usual propensity throws most matching rows away."""


async def evaluate_log(log: Log, config: EvaluationConfig, progress: OnProgress) -> Evaluation:
    agents = evaluated_agents(log, config)
    if any(agent.label == LOGGED for agent in agents):
        raise BadInput(f"'{LOGGED}' stands for the logged actions. Choose another label.")
    estimators = Estimators(log, config.trials, config.keep_rate(log), config.seed)
    bootstrap, faults = estimators.bootstrap, imbalances(log)
    results, robust = [], {LOGGED: estimators.logged()}
    lacks = {LOGGED: support(log, np.ones(log.rows)).lack}

    def estimate(found: Resampled, lack: str | None) -> Estimate:
        whole = bootstrap.estimate(found, chance=log.binary)
        return Estimate(whole.mean) if lack else whole

    for agent in agents:
        choices = await replay(log, config, agent, estimators.model, progress)
        rows, lack = support(log, estimators.weights(choices).mean(axis=0))
        lacks[agent.label] = lack = "a column depends on the action" if faults.columns else lack
        robust[agent.label] = estimators.doubly_robust(choices)
        value = AgentValue(
            label=agent.label,
            agent=without_paths(agent.spec.text),
            steps={role.name: role.doer for role in agent.spec.roles(agent.problem)},
            replay=estimate(estimators.replay(choices), lack),
            snips=estimate(estimators.snips(choices), lack),
            doubly_robust=estimate(robust[agent.label], lack),
            effective_sample_size=rows,
            rows_learnt=float(choices.kept.sum(axis=1).mean()),
        )
        results.append(value)
    return Evaluation(
        log=log,
        config=config,
        logged=estimate(robust[LOGGED], lacks[LOGGED]),
        results=results,
        comparisons=_gains(bootstrap, robust, lacks),
        warnings=[*_imbalance_warnings(faults), *_warnings(log, config, lacks)],
        remarks=list(_remarks(log, config, agents, results)),
    )


def _gains(
    bootstrap: Bootstrap, values: dict[str, Resampled], lacks: dict[str, str | None]
) -> list[Gain]:
    """Each agent against the log and against each other, with Holm's adjustment over them all."""
    labels = [label for label in values if label != LOGGED]
    gains = []
    for first, second in [*((label, LOGGED) for label in labels), *combinations(labels, 2)]:
        gap = values[first] - values[second]
        if lacks[first] or lacks[second]:
            gains.append(Gain(first, second, Estimate(gap.value), None))
        else:
            gains.append(Gain(first, second, bootstrap.estimate(gap), bootstrap.p_value(gap)))
    adjusted = iter(holm([gain.p for gain in gains if gain.p is not None]))
    return [gain if gain.p is None else gain._replace(p=next(adjusted)) for gain in gains]


def _warnings(log: Log, config: EvaluationConfig, lacks: dict[str, str | None]) -> Iterator[str]:
    for lack in filter(None, dict.fromkeys(lacks.values())):
        labels = [label for label in lacks if lacks[label] == lack]
        yield f"There is no interval or verdict for {listed(labels)}: {lack}."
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


def _imbalance_warnings(faults: Imbalances) -> Iterator[str]:
    if faults.shares:
        name, share = max(faults.shares.items(), key=lambda pair: abs(np.log(pair[1])))
        yield (
            f"The propensities do not fit the actions: weighted by them, '{shorten(name, 40)}' "
            f"stands for {share:.0%} of the log, not 100%. The estimates hold only if every action "
            "was possible in every row, and each propensity is that of the action taken."
        )
    if faults.columns:
        yield (
            "These columns depend on the action more than the propensities allow: "
            f"{listed(faults.columns)}. The estimates are wrong if the propensities are, or if a "
            "column was recorded after the action: leave such a one out with --ignore."
        )
