"""Grade a role that weighs, by how well its weights rank the options and are calibrated."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from llmpsrl.audits.records import WeightsFinding
from llmpsrl.audits.verdicts import EXAMPLES, Example, Grade
from llmpsrl.core.protocols import Array
from llmpsrl.llm.weighing import Weighing, floored

LEAST_RANKING = 0.9
MOST_MISCALIBRATION = 0.15
_BINS = 10
_SHOWN = 6


def judge(weighing: Weighing, weights: Array) -> WeightsFinding | None:
    """None if the truth is unknown, or is that every option is impossible."""
    exact = weighing.exact(weighing.options) if weighing.exact else None
    if exact is None or not exact.any():
        return None
    rivals = weighing.kind == "rivals"
    right = floored(exact, weighing)
    bins = np.minimum(_BINS * weights / (weights.max() if rivals else 1), _BINS - 1).astype(int)
    gap = np.abs(np.bincount(bins, weights - right)).sum()
    heaviest = np.argsort(-weights, kind="stable")[:_SHOWN]

    def shown(values: Array) -> str:
        return ", ".join(f"{weighing.options[at]} {values[at]:.2g}" for at in heaviest)

    return WeightsFinding(
        given=str(weighing.prompt.variables.get("question", f"{len(weights):,} options")),
        heaviest=shown(weights),
        exact=shown(exact / exact.sum() if rivals else exact),
        ranking=ranking(weights, exact),
        miscalibration=gap / (2 if rivals else len(weights)),
    )


def ranking(weights: Array, exact: Array) -> float | None:
    """The chance that the likelier of two options has more weight. A tie counts as a half."""
    right = pairs = 0.0
    for level in np.unique(exact)[1:]:
        lower, higher = np.sort(weights[exact < level]), weights[exact == level]
        right += (lower.searchsorted(higher) + lower.searchsorted(higher, "right")).sum() / 2
        pairs += len(lower) * len(higher)
    return right / pairs if pairs else None


def grade_weights(found: Mapping[int, Sequence[WeightsFinding]], read: int) -> Grade:
    lists = [(probe, each) for probe, findings in found.items() for each in findings]
    error = fmean(each.miscalibration for _, each in lists)
    rankings = [each.ranking for _, each in lists if each.ranking is not None]
    ranked = fmean(rankings) if rankings else 1.0
    summary = f"Miscalibration {error:.2f} (0 is exact)."
    if rankings:
        summary = f"Ranking {ranked:.2f} (1 is exact, 0.5 is chance). {summary}"
    worst = {each.heaviest: (probe, each) for probe, each in lists}.values()
    return Grade(
        read=read,
        measures={"miscalibration": error, **({"ranking": ranked} if rankings else {})},
        summary=summary,
        inexact=ranked < LEAST_RANKING or error > MOST_MISCALIBRATION,
        shortfall=min(1.0, max(2 * (1 - ranked), error)),
        examples=tuple(
            Example(probe, each.given, each.heaviest, each.exact)
            for probe, each in sorted(worst, key=lambda pair: -pair[1].miscalibration)[:EXAMPLES]
        ),
    )
