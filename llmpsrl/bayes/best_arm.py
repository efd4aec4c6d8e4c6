"""Each arm's regret and information gain, under independent Beta or normal posteriors.

With F the CDF of the greatest mean, and r = density / CDF for each arm, arm i is best with chance
∫ F r_i. By Stein's identity, the covariance of that event with another arm's mean is
−c_a ∫ F r_i r_a. For a normal posterior c is the variance. For a Beta it is 1 / (alpha + beta), and
the integrals are over log-odds, where every density is smooth.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import betainc, betaln, expit, log_expit, ndtr, softmax

from llmpsrl.bayes.conjugate import Beta, Index, Normal
from llmpsrl.bayes.ratio import Appraisal, Form
from llmpsrl.core.protocols import Array

_POINTS = 64
_REACH = 6
"""The standard deviations beyond which a posterior is taken to have no mass."""
_REWARDS = 12, 96
"""The fewest and the most points at which a normal arm's next reward is tried."""
_NEVER = 1e-30
"""Stands for a chance of 0, so that it can be divided by."""
_NUMBERS_AT_ONCE = 1 << 15


class BestArm(ABC):
    """Each arm's CDF and density on a grid for each trial. A pull changes only that arm's."""

    def __init__(self, means: Beta | Normal, form: Form, points: int) -> None:
        self.means, self._form = means, form
        trials, arms = means.mean().shape
        self._trial, self._arm = np.arange(trials), np.arange(arms)
        self._grid, self._widths = np.empty((2, trials, points))
        self._cdf, self._hazard = np.empty((2, trials, arms, points))
        self._spans = np.full((3, trials), np.nan)
        """The `_span` for which each grid was built."""

    def observe(self, arm: Array, reward: Array) -> None:
        self._learn((self._trial, arm), reward)

    def appraise(self) -> Appraisal:
        self._refresh_grids()
        trials, arms, points = self._cdf.shape
        at_once = max(1, _NUMBERS_AT_ONCE // (arms * points))
        means, scales = self.means.mean(), self._stein_scales()
        chances, covariance = np.empty((trials, arms)), np.empty((trials, arms, arms))
        information = np.empty((trials, arms))
        for first in range(0, trials, at_once):
            rows = slice(first, first + at_once)
            hazard = self._hazard[rows]
            wins = hazard * (self._cdf[rows].prod(axis=1) * self._widths[rows])[:, None]
            chances[rows] = np.maximum(wins.sum(axis=-1), _NEVER)
            covariance[rows] = self._balanced(hazard @ wins.mT * -scales[rows, :, None])
            if self._form == "entropy":
                odds, moves = self._next_rewards(rows, wins, covariance[rows], means[rows])
                information[rows] = _expected_divergence(odds, moves, chances[rows])
        if self._form == "variance":
            information = np.matvec(covariance**2, 1 / chances)
        # Measured from the leader, so that its own tiny regret is not lost to rounding.
        gaps = means.max(axis=1, keepdims=True) - means
        least = np.trace(covariance, axis1=1, axis2=2) - np.vecdot(chances, gaps)
        return Appraisal(gaps + np.maximum(least, 0)[:, None], information)

    def _balanced(self, moves: Array) -> Array:
        """`(trials, arms, ..., arms)`, in which each arm's own entry makes its row sum to 0."""
        moves[:, self._arm, ..., self._arm] = 0
        moves[:, self._arm, ..., self._arm] = -moves.sum(axis=-1).swapaxes(0, 1)
        return moves

    def _refresh_grids(self) -> None:
        low, scale, high = span = self._span()
        was_low, was_scale, was_high = self._spans
        covers = (low > was_low - was_scale / _REACH) & (high < was_high + (high - low) / 12)
        resolves = (low < was_low + was_scale / 2) & (scale > 0.7 * was_scale)
        stale = np.flatnonzero(~(covers & resolves))
        if not len(stale):
            return
        self._spans[:, stale] = span[:, stale]
        low, scale, high = span[:, stale, None]
        low = low - scale / _REACH
        # An arm that reaches far above `low` is wide, so the points may spread out geometrically.
        points = self._grid.shape[1]
        stride = np.log1p((high - low) / scale) / (points - 1)
        growth = scale * np.exp(stride * np.arange(points))
        self._grid[stale], self._widths[stale] = low + (growth - scale), stride * growth
        self._compute_curves((stale[:, None], self._arm))

    def _span(self) -> Array:
        """`(3, trials)`: a bound below the greatest mean, the scale of the arm that sets it, and a
        bound above."""
        centre, below, above = self._bulk()
        sets_it = (self._trial, (centre - below).argmax(axis=1))
        return np.array([(centre - below)[sets_it], below[sets_it], (centre + above).max(axis=1)])

    def _store(self, arms: Index, cdf: Array, density: Array) -> None:
        self._cdf[arms] = cdf = np.maximum(cdf, _NEVER)
        self._hazard[arms] = density / cdf

    @abstractmethod
    def _bulk(self) -> tuple[Array, Array, Array]:
        """The centre of each posterior, and how far it reaches below and above that."""

    @abstractmethod
    def _compute_curves(self, arms: Index) -> None:
        """Work out these arms' curves. `arms` indexes `(trials, arms)`."""

    @abstractmethod
    def _learn(self, arms: Index, reward: Array) -> None:
        """Update the posterior and the curves of one arm in each trial."""

    @abstractmethod
    def _stein_scales(self) -> Array: ...

    @abstractmethod
    def _next_rewards(
        self, rows: slice, wins: Array, covariance: Array, means: Array
    ) -> tuple[Array, Array]:
        """The odds of each reward, `(trials, arms, rewards)`, and how it would move every arm's
        chance of being best, `(trials, arms, rewards, arms)`."""


class _BetaBestArm(BestArm):
    means: Beta

    def __init__(self, means: Beta, form: Form) -> None:
        # A count far below 1 gives log-odds a long tail and a sharp edge.
        least = min(means.alpha.min(), means.beta.min())
        super().__init__(means, form, _POINTS * math.ceil(0.75 / max(least, 0.01)))

    def _bulk(self) -> tuple[Array, Array, Array]:
        alpha, beta = self.means.alpha, self.means.beta
        normal_part = _REACH * np.sqrt(1 / alpha + 1 / beta)
        return np.log(alpha / beta), normal_part + 10 / alpha, normal_part + 10 / beta

    def _compute_curves(self, arms: Index) -> None:
        alpha, beta = self.means.alpha[*arms, None], self.means.beta[*arms, None]
        odds = self._grid[arms[0]]
        # Chances near 1 round to it, so those are counted from the other end.
        flip = odds > 0
        tail = betainc(np.where(flip, beta, alpha), np.where(flip, alpha, beta), expit(-abs(odds)))
        density = np.exp(alpha * log_expit(odds) + beta * log_expit(-odds) - betaln(alpha, beta))
        self._store(arms, np.where(flip, 1 - tail, tail), density)

    def _learn(self, arms: Index, reward: Array) -> None:
        """Update the curves by a recurrence, which is far cheaper than computing them again."""
        alpha, beta = self.means.alpha[*arms, None], self.means.beta[*arms, None]
        sign = 2 * reward[:, None] - 1
        cdf = self._cdf[arms]
        shift = cdf * self._hazard[arms] / np.where(sign > 0, alpha, beta)
        with np.errstate(over="ignore"):
            density = shift * (alpha + beta) / (1 + np.exp(-sign * self._grid))
        self._store(arms, cdf - sign * shift, density)
        self.means.observe(arms, reward)

    def _stein_scales(self) -> Array:
        scales: Array = 1 / (self.means.alpha + self.means.beta)
        return scales

    def _next_rewards(
        self, rows: slice, wins: Array, covariance: Array, means: Array
    ) -> tuple[Array, Array]:
        odds = np.maximum(np.stack([1 - means, means], axis=-1), _NEVER)
        return odds, covariance[:, :, None] * ([-1, 1] / odds)[..., None]


class _NormalBestArm(BestArm):
    means: Normal

    def __init__(self, means: Normal, form: Form) -> None:
        super().__init__(means, form, _POINTS)
        # The more precise a reward is beside the prior, the more points its integral needs.
        rewards = int(np.clip(_REWARDS[0] / np.sqrt(means.weight.min()), *_REWARDS))
        self._nodes = np.linspace(-5, 5, rewards)
        self._odds = softmax(-(self._nodes**2) / 2)
        self._shifts = np.empty((*means.total.shape, rewards * (form == "entropy"), _POINTS))
        """How each reward would change the arm's CDF, as a share of it."""

    def _bulk(self) -> tuple[Array, Array, Array]:
        reach = _REACH * self.means.sd()
        return self.means.mean(), reach, reach

    def _compute_curves(self, arms: Index) -> None:
        sd = self.means.sd()[*arms, None]
        z = (self._grid[arms[0]] - self.means.mean()[*arms, None]) / sd
        self._store(arms, ndtr(z), np.exp(-z * z / 2) / (sd * math.sqrt(2 * math.pi)))
        if self._form == "entropy":
            gain = 1 / self.means.weight[*arms, None, None]
            after = ndtr(z[..., None, :] * np.sqrt(1 + gain) - self._nodes[:, None] * np.sqrt(gain))
            self._shifts[arms] = after / self._cdf[arms][..., None, :] - 1

    def _learn(self, arms: Index, reward: Array) -> None:
        self.means.observe(arms, reward)
        self._compute_curves(arms)

    def _stein_scales(self) -> Array:
        return self.means.sd() ** 2

    def _next_rewards(
        self, rows: slice, wins: Array, covariance: Array, means: Array
    ) -> tuple[Array, Array]:
        trials, arms, points = wins.shape
        moves = self._shifts[rows].reshape(trials, -1, points) @ wins.mT
        return self._odds, self._balanced(moves.reshape(trials, arms, -1, arms))


def best_arm(means: Beta | Normal, form: Form) -> BestArm:
    """`means` is `(trials, arms)`, and is updated in place by `observe`."""
    return _BetaBestArm(means, form) if isinstance(means, Beta) else _NormalBestArm(means, form)


def _expected_divergence(odds: Array, moves: Array, chances: Array) -> Array:
    """The mean KL divergence of the best arm's posterior from its present one, term by term ≥ 0."""
    change = np.maximum(moves / chances[:, None, None], 1e-15 - 1)
    terms = np.maximum((1 + change) * np.log1p(change) - change, 0)
    divergence: Array = np.vecdot(odds, np.matvec(terms, chances[:, None]))
    return divergence
