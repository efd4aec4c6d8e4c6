"""Write numbers the same way in every view of a report."""

import math

from llmpsrl.core.text import show_dollars
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.statistics import Estimate, Interval

NONE = "–"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def decimals(*values: float | None) -> int:
    """Enough to show three figures of the largest value, and at least two below 100."""
    largest = max((abs(value) for value in values if value), default=1.0)
    return 1 if largest >= 100 else min(12, max(2, 2 - math.floor(math.log10(largest))))


def amount(value: float | None, places: int, sign: str = "-") -> str:
    return NONE if value is None else f"{value:{sign}z,.{places}f}"


def interval(ends: Interval | None, places: int, trials: int) -> str:
    if ends is None:
        return {0: NONE, 1: "one trial"}.get(trials, "no spread")
    # Rounding must not make an interval look like a point.
    while amount(ends[0], places) == amount(ends[1], places) and places < 12:
        places += 1
    return f"{amount(ends[0], places)} to {amount(ends[1], places)}"


def share(estimate: Estimate) -> str:
    if estimate.mean is None or estimate.ci95 is None:
        return NONE
    low, high = map(_percent, estimate.ci95)
    return f"{_percent(estimate.mean)}% ({low}–{high})"


def _percent(fraction: float) -> str:
    """Rounds to 0 or 100 only what is exactly that."""
    places = 0
    while 0 < fraction < 1 and round(100 * fraction, places) in (0, 100):
        places += 1
    return f"{100 * fraction:.{places}f}"


def p_value(p: float | None) -> str:
    return NONE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else show_dollars(cost)


def cost(bill: Bill) -> str:
    if bill.cost is None and bill.known_cost:
        return f"{dollars(bill.known_cost)} + unknown"
    return dollars(bill.cost)


def seconds(value: float | None) -> str:
    return NONE if value is None else f"{value:.2f} s"
