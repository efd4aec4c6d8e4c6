"""Compare the entries that differ in one thing, and adjust for the number of comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.reports import statistics
from llmpsrl.reports.results import Result
from llmpsrl.reports.statistics import ALPHA, Difference, Interval

Verdict = Literal["better", "worse", "cannot tell", "no verdict"]


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    """The labels of the two entries."""
    kind: str
    """What is compared: reference, control, models, prompts or agents."""
    paired: bool
    trials: int
    """The number of pairs or, if unpaired, of trials in the entry that has fewer."""
    difference: float
    """The first's mean less the second's."""
    ci95: Interval | None
    """The interval of this difference alone, not adjusted for the other comparisons."""
    p: float | None
    p_holm: float | None
    verdict: Verdict
    """How the first did, by `p_holm`. There is no verdict, and no p, where the mock played."""
    cause: str | None
    """The role that failed in the entry that did worse, if one did."""
    trials_needed: int | None
    """If it cannot tell, about how many trials would detect a true difference of this size."""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "ci95": self.ci95 and list(self.ci95)}


def compare(
    results: Sequence[Result], reference: str | None, *, mock_world: bool = False
) -> list[Comparison]:
    pairs = _pairs([result for result in results if result.trials], reference)
    tests = [_test(first, second) for first, second, _ in pairs]
    mocked = [mock_world or first.entry.mock or second.entry.mock for first, second, _ in pairs]
    p_values = {at: t[0].p for at, t in enumerate(tests) if t[0].p is not None and not mocked[at]}
    adjusted = dict(zip(p_values, statistics.holm(list(p_values.values())), strict=True))
    comparisons = []
    for at, (first, second, kind) in enumerate(pairs):
        (difference, paired, trials), p_holm = tests[at], adjusted.get(at)
        verdict: Verdict = "cannot tell"
        needed = cause = None
        if mocked[at]:
            verdict = "no verdict"
        elif p_holm is not None and p_holm < ALPHA:
            verdict = "better" if (difference.mean < 0) == (first.measure == "regret") else "worse"
            cause = (first if verdict == "worse" else second).failure
        elif enough := statistics.trials_needed(difference, len(p_values)):
            needed = max(enough, trials + 1)
        comparisons.append(
            Comparison(
                first=first.label,
                second=second.label,
                kind=kind,
                paired=paired,
                trials=trials,
                difference=difference.mean,
                ci95=difference.ci95,
                p=p_values.get(at),
                p_holm=p_holm,
                verdict=verdict,
                cause=cause,
                trials_needed=needed,
            )
        )
    return comparisons


def _pairs(results: Sequence[Result], reference: str | None) -> list[tuple[Result, Result, str]]:
    prompted = [result for result in results if result.entry.roles]
    # Without the task's reference, every agent that calls no model serves as one.
    references = [result for result in results if result.agent == reference] or [
        result for result in results if not result.entry.roles
    ]
    controls = [(r, c) for r in prompted for c in results if c.agent == r.entry.control]
    pairs = [(*two, "control") for two in controls] + [
        (result, against, "reference")
        for index, against in enumerate(references)
        for result in results
        if result not in references[: index + 1] and (result, against) not in controls
    ]
    pairs += [(*two, kind) for two in combinations(prompted, 2) if (kind := _contrast(*two))]
    return pairs or [(*two, "agents") for two in combinations(results, 2)]


def _contrast(first: Result, second: Result) -> str | None:
    """The one thing in which two prompted entries differ."""
    ours, theirs = first.entry, second.entry
    if ours.agent != theirs.agent:
        return "agents" if (ours.model, ours.prompts) == (theirs.model, theirs.prompts) else None
    if ours.roles == theirs.roles:
        return "prompts"
    return "models" if ours.prompts_hash == theirs.prompts_hash else None


def _test(first: Result, second: Result) -> tuple[Difference, bool, int]:
    """Paired over the hidden instances that both met, if there are any."""
    seeds = np.union1d(first.seeds, second.seeds)

    def instances(result: Result) -> Array:
        seed = np.searchsorted(seeds, result.seeds)
        return np.asarray(result.trial_numbers * len(seeds) + seed)

    _, ours, theirs = np.intersect1d(instances(first), instances(second), return_indices=True)
    if len(ours):
        return statistics.paired(first.totals[ours], second.totals[theirs]), True, len(ours)
    fewer = min(first.trials, second.trials)
    return statistics.unpaired(first.totals, second.totals), False, fewer
