"""Intervals and tests, from one bootstrap over users and trials that all estimates share.

A bootstrap knows only the rows that were seen. With rare or heavy-tailed rewards, or unequal
weights, a log that lacks one large term has both a low mean and a low spread. So each end of an
interval also allows for one more row, with the largest weight and an extreme reward, as Fay and
Feuer (1997) do for weighted counts.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import generator
from llmpsrl.offpolicy.log import Log
from llmpsrl.reports.statistics import ALPHA, Estimate

RESAMPLES = 1000
_MOST_GROUPS = 2000
"""More users than this are resampled in random groups, which estimates the same variance."""
_TAIL_ROWS = 10
_LONGER = 3
"""An extreme reward is the most extreme that a log so many times as long would hold."""


@dataclass(frozen=True)
class Resampled:
    value: float
    resampled: Array
    """Its value in each resample of users and trials."""
    by_trials: Array
    """Its value in each resample of the trials alone."""
    slopes: Array
    """How much it changes with each row's reward, `(rows,)`."""

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(
            self.value - other.value,
            self.resampled - other.resampled,
            self.by_trials - other.by_trials,
            self.slopes - other.slopes,
        )


class _Spread(NamedTuple):
    error: float
    freedom: float
    down: float
    up: float
    """The most that one more row could lower and raise the estimate."""


class Bootstrap:
    def __init__(self, log: Log, trials: int, seed: int) -> None:
        rng, users = generator(seed, "bootstrap"), log.user_count
        self._trials, self._groups = trials, min(users, _MOST_GROUPS)
        deviations = log.rewards - log.rewards.mean()
        self._extremes = [-extreme(-deviations), extreme(deviations)]
        self._rounding = 1e-12 * abs(log.rewards).max() / log.rows
        self.group = rng.permutation(users)[log.users] % self._groups
        """The group of users that each row is resampled with."""
        self._group_weights = _resamples(rng, self._groups)
        self._trial_weights = _resamples(rng, trials)

    def ratio(self, above: Array, below: Array, weights: Array) -> Resampled:
        """The ratio of the sums of two `(trials, rows)` arrays.

        `weights` are the multiples of the rows' rewards that `above` holds.
        """
        with np.errstate(invalid="ignore"):
            value, slopes = float(above.sum() / below.sum()), weights.sum(axis=0) / below.sum()
            both, trials = self._sums(above) / self._sums(below)
        return Resampled(value, both, trials, slopes)

    def estimate(self, found: Resampled, *, chance: bool = False) -> Estimate:
        """The value with its 95% interval. A `chance` stays in [0, 1]."""
        if math.isnan(found.value):
            return Estimate(None)
        least, most = (0.0, 1.0) if chance else (-math.inf, math.inf)
        value = min(most, max(least, found.value))
        if (spread := self._spread(found)) is None:
            return Estimate(value)
        t = float(stdtrit(spread.freedom, 1 - ALPHA / 2))
        low = value - spread.down - t * math.hypot(spread.error, spread.down)
        high = value + spread.up + t * math.hypot(spread.error, spread.up)
        return Estimate(value, (max(low, least), min(high, most)))

    def p_value(self, found: Resampled) -> float | None:
        """The level at which the interval would just reach 0. None where there is no interval."""
        if (spread := self._spread(found)) is None:
            return None
        row = spread.down if found.value > 0 else spread.up
        t = max(0.0, abs(found.value) - row) / math.hypot(spread.error, row)
        return 2 * float(stdtr(spread.freedom, -t))

    def _spread(self, found: Resampled) -> _Spread | None:
        """None for an estimate that no reward can move, or that rests on one user."""
        users = effective_count(np.bincount(self.group, abs(found.slopes)))
        moves = np.outer([found.slopes.min(), found.slopes.max()], self._extremes)
        if math.isnan(found.value) or users <= 1 or abs(moves).max() <= self._rounding:
            return None
        variance, others = float(np.nanvar(found.resampled)), max(1, self._trials - 1)
        luck = min(variance, float(np.nanvar(found.by_trials)))
        # A bootstrap's variance is too low by one part in the number of things that it draws.
        of_users, of_trials = (variance - luck) * users / (users - 1), luck * self._trials / others
        share = of_trials / (of_users + of_trials) if luck else 0.0
        freedom = 1 / ((1 - share) ** 2 / (users - 1) + share**2 / others)  # Satterthwaite's.
        error = math.sqrt(of_users + of_trials)
        return _Spread(error, freedom, float(-moves.min()), float(moves.max()))

    def _sums(self, terms: Array) -> Array:
        """The sum in each resample of users and trials, and of trials alone, `(2, resamples)`."""
        by_group = np.array([np.bincount(self.group, trial, self._groups) for trial in terms])
        both = np.vecdot(self._group_weights @ by_group.T, self._trial_weights)
        return np.array([both, self._trial_weights @ by_group.sum(axis=1)])


def extreme(deviations: Array) -> float:
    """The greatest deviation to expect of a longer log, by Hill's (1975) estimate of the tail.

    For rewards of 0 or 1 it is the greatest that was seen.
    """
    above = np.sort(deviations[deviations > 0])[::-1]
    if not (tail := min(_TAIL_ROWS, len(above) // 2)):
        return float(above.max(initial=0))
    heaviness = np.log(above[:tail] / above[tail]).mean()
    return float(above[0] * _LONGER**heaviness)


def effective_count(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _resamples(rng: np.random.Generator, count: int) -> Array:
    """How often each of so many things is drawn, `(resamples, count)`."""
    return rng.multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
