"""Intervals and tests on plain arrays, whose first axis is the trial.

Trials that are too few or all alike show no spread to estimate from. They get no interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import stdtr, stdtrit

from llmpsrl.core.protocols import Array

ALPHA = 0.05
POWER = 0.8
_ROUNDING = 1e-9
"""A spread this small, relative to the values, is floating-point error."""
_CHUNK_NUMBERS = 100_000
_normal_quantile = NormalDist().inv_cdf

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    mean: float | None
    """None with no trial."""
    ci95: Interval | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """A running total's mean and 95% interval, each `(episodes,)`. NaN where there is none."""

    mean: Array
    low: Array
    high: Array

    @property
    def band(self) -> tuple[Array, Array]:
        """The interval for drawing: both ends are the mean where there is no interval."""
        return np.fmin(self.low, self.mean), np.fmax(self.high, self.mean)


@dataclass(frozen=True)
class Difference:
    """One mean less another, with its two-sided test."""

    mean: float
    ci95: Interval | None
    p: float | None
    """None with a single trial."""
    spread: float
    """The standard error that one trial of each would give."""


def curve(values: Array, *, most: float = math.inf) -> Curve:
    """From `(trials, episodes)` values of each episode alone, with Student's t interval.

    The interval stays above zero if all values do. `most` bounds one episode's value.
    """
    trials, episodes = values.shape
    if not trials:
        return Curve(*np.full((3, episodes), np.nan))
    mean = values.mean(axis=0).cumsum()
    squares = np.zeros(episodes)
    rows = max(1, _CHUNK_NUMBERS // episodes)
    for first in range(0, trials, rows):
        deviations = values[first : first + rows].cumsum(axis=1) - mean
        squares += np.einsum("te,te->e", deviations, deviations)
    sd = np.sqrt(squares / max(1, trials - 1))
    error = np.where(sd > _ROUNDING * abs(mean), sd / math.sqrt(trials), np.nan)
    ceiling = most * np.arange(1, episodes + 1)
    return Curve(mean, *t_interval(mean, error, trials - 1, floor(values), ceiling))


def estimate(totals: Array, *, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """The mean of `(trials,)` totals, with Student's t interval cut to what is possible."""
    if not len(totals):
        return Estimate(None)
    mean, sd = float(totals.mean()), _sd(totals, totals)
    if not sd:
        return Estimate(mean)
    low, high = t_interval(mean, sd / math.sqrt(len(totals)), len(totals) - 1, least, most)
    return Estimate(mean, (float(low), float(high)))


def floor(values: Array) -> float:
    """The lower bound of a total's interval: 0 if no value is negative."""
    return 0 if values.size and values.min() >= 0 else -math.inf


def rate(happened: Array) -> Estimate:
    """The share of `(trials,)` that are true, with Wilson's interval."""
    trials = len(happened)
    if not trials:
        return Estimate(None)
    share, weight = float(happened.mean()), _normal_quantile(1 - ALPHA / 2) ** 2 / trials
    centre = (share + weight / 2) / (1 + weight)
    half = math.sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
    return Estimate(share, (centre - half if share else 0.0, centre + half if share < 1 else 1.0))


def paired(first: Array, second: Array) -> Difference:
    """The paired t test. Differences that never vary get the sign test."""
    trials, differences = len(first), first - second
    mean, sd = _gap(first, second), _sd(differences, np.concatenate([first, second]))
    if trials < 2:
        return Difference(mean, None, None, 0.0)
    if not sd:
        return Difference(mean, None, _not_zero(2 * 0.5**trials) if mean else 1.0, 0.0)
    return _t_test(mean, sd / math.sqrt(trials), trials - 1, sd)


def unpaired(first: Array, second: Array) -> Difference:
    """Welch's test. Two samples that never vary get the permutation test."""
    mean, sizes = _gap(first, second), np.array([len(first), len(second)])
    if sizes.min() < 2:
        return Difference(mean, None, None, 0.0)
    variances = np.array([_sd(first, first), _sd(second, second)]) ** 2
    if not variances.any():
        orders = math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
        return Difference(mean, None, _not_zero(2 * math.exp(-orders)) if mean else 1.0, 0.0)
    shares = variances / sizes
    freedom = 1 / ((shares / shares.sum()) ** 2 / (sizes - 1)).sum()
    return _t_test(mean, math.sqrt(shares.sum()), freedom, math.sqrt(variances.sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is at most the level used."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in adjusted]


def trials_needed(difference: Difference, tests: int) -> int | None:
    """How many trials would find a true difference of this size four times in five."""
    if difference.p is None or not difference.mean:
        return None
    level = ALPHA / tests
    if not difference.spread:
        return math.ceil(math.log2(2 / level))
    critical = _normal_quantile(1 - level / 2)
    normal = ((critical + _normal_quantile(POWER)) * difference.spread / difference.mean) ** 2
    # The second term makes up for having to estimate the spread.
    trials = math.ceil(normal + critical**2 / 2)
    unit = int(10 ** max(0, len(str(trials)) - 2))
    return -(-trials // unit) * unit


def t_interval(
    mean: Array | float,
    error: Array | float,
    freedom: float,
    least: float = -math.inf,
    most: Array | float = math.inf,
) -> tuple[Array, Array]:
    half = stdtrit(freedom, 1 - ALPHA / 2) * error
    return np.maximum(mean - half, least), np.minimum(mean + half, most)


def _t_test(mean: float, error: float, freedom: float, spread: float) -> Difference:
    low, high = t_interval(mean, error, freedom)
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(mean, (float(low), float(high)), _not_zero(p), spread)


def _not_zero(p: float) -> float:
    return max(p, 1e-300)


def _sd(values: Array, beside: Array) -> float:
    sd = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    return sd if sd > _ROUNDING * abs(beside).mean() else 0.0


def _gap(first: Array, second: Array) -> float:
    gap = float(first.mean() - second.mean())
    return gap if abs(gap) > _ROUNDING * abs(first).mean() else 0.0
