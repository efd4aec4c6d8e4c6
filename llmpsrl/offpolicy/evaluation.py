"""Evaluate agents on a log, with warnings where the log cannot support an estimate."""

from collections.abc import Iterator
from itertools import combinations

from llmpsrl.core.errors import BadInput
from llmpsrl.core.usercode import without_paths
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.tables.features import listed
from llmpsrl.offpolicy.balance import imbalances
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


async def evaluate_log(log: Log, config: EvaluationConfig, progress: OnProgress) -> Evaluation:
    entered = evaluated_agents(log, config)
    if any(who.label == LOGGED for who in entered):
        raise BadInput(f"'{LOGGED}' stands for the logged actions. Choose another label.")
    estimators = Estimators(log, config.trials, config.keep_rate(log), config.seed)
    results, robust = [], {LOGGED: estimators.logged()}
    for who in entered:
        choices = await replay(log, config, who, progress)
        robust[who.label] = estimators.doubly_robust(choices)
        found = (estimators.replay(choices), estimators.snips(choices), robust[who.label])
        replayed, snips, doubly_robust = (estimators.estimate(f, chance=log.binary) for f in found)
        value = AgentValue(
            label=who.label,
            agent=without_paths(who.spec.text),
            steps={role.name: role.doer for role in who.spec.roles(who.problem)},
            replay=replayed,
            snips=snips,
            doubly_robust=doubly_robust,
            effective_sample_size=effective_rows(estimators.weights(choices)),
            rows_learnt=float(choices.kept.sum(axis=1).mean()),
        )
        results.append(value)
    labels = [who.label for who in entered]
    pairs = [*((label, LOGGED) for label in labels), *combinations(labels, 2)]
    return Evaluation(
        log=log,
        config=config,
        logged=estimators.estimate(robust[LOGGED], chance=log.binary),
        results=results,
        comparisons=[Gain(a, b, estimators.estimate(robust[a] - robust[b])) for a, b in pairs],
        warnings=[*imbalances(log), *_warnings(log, config, results)],
        remarks=list(_remarks(log, config, entered, results)),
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
    log: Log, config: EvaluationConfig, entered: list[EvaluatedAgent], results: list[AgentValue]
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
    if log.columns and (blind := [w.label for w in entered if isinstance(w.problem, Bandit)]):
        yield f"These do not use the context: {listed(blind)}."
    yield from log.notes
    for result in results:
        yield from (f"{result.label}: the {name} is {doer}." for name, doer in result.steps.items())
