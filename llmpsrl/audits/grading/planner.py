"""Measure the value that a planner's decisions lose under its own hypotheses."""

from collections.abc import Mapping
from statistics import fmean

from llmpsrl.audits.records import PlannerFinding
from llmpsrl.audits.verdicts import EXAMPLES, NOTHING_READ, Example, Grade

TIE = 1e-3
"""A loss below this share of a random action's mean loss is put down to rounding."""


def grade_decisions(decisions: Mapping[int, PlannerFinding]) -> Grade:
    if not decisions:
        return NOTHING_READ
    loss = fmean(decision.loss for decision in decisions.values())
    at_random = fmean(decision.random_loss for decision in decisions.values())
    mistakes = [probe for probe, decision in decisions.items() if decision.loss > TIE * at_random]
    mistakes.sort(key=lambda probe: -decisions[probe].loss)
    best = len(decisions) - len(mistakes)
    return Grade(
        len(decisions),
        {"best_action": best, "value_lost": loss, "random_value_lost": at_random},
        f"Best action in {best} of {len(decisions)}. Loses {loss:.2g} a decision, "
        f"where a random action loses {at_random:.2g}.",
        inexact=bool(mistakes),
        shortfall=loss / max(loss, at_random) if loss else 0.0,
        examples=tuple(_example(probe, decisions[probe]) for probe in mistakes[:EXAMPLES]),
    )


def _example(probe: int, decision: PlannerFinding) -> Example:
    answer = f"{decision.action}, which loses {decision.loss:.2g}"
    return Example(probe, f"{decision.hypothesis}\n{decision.state}", answer, decision.best)
