"""Replay, self-normalised (Swaminathan and Joachims 2015) and doubly robust (Dudík et al. 2011)
estimates of the mean reward, with one bootstrap over users and trials that all of them share.
"""

import math
from dataclasses import dataclass

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import generator
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import ReplayedChoices
from llmpsrl.reports.statistics import Estimate, t_interval

RESAMPLES = 1000
FOLDS = 5
_MOST_GROUPS = 2000
"""More users than this are resampled in random groups, which estimates the same variance."""
_RIDGE = 10
_CLIP = 5
"""Standard deviations at which the reward model cuts a feature off."""


@dataclass(frozen=True)
class Resampled:
    value: float
    resampled: Array
    """Its value in each resample."""

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(self.value - other.value, self.resampled - other.resampled)


class Estimators:
    def __init__(self, log: Log, trials: int, keep_rate: float, seed: int) -> None:
        self._log, self._keep_rate = log, keep_rate
        rng, users = generator(seed, "bootstrap"), log.user_count
        self._groups = min(users, _MOST_GROUPS)
        self._group = rng.permutation(users)[log.users] % self._groups
        self._group_weights = _resamples(rng, self._groups)
        self._trial_weights = _resamples(rng, trials)
        # All of a user's rows are in one fold, so none is predicted from another of them.
        fold = self._group % FOLDS if users >= FOLDS else np.arange(log.rows) % FOLDS
        self._predicted = cross_fitted(log, fold)

    def logged(self) -> Resampled:
        rewards = np.broadcast_to(self._log.rewards, (self._trial_weights.shape[1], self._log.rows))
        return self._mean(rewards)

    def weights(self, choices: ReplayedChoices) -> Array:
        """Importance weights, `(trials, rows)`."""
        weights: Array = (choices.actions == self._log.actions) / self._log.propensities
        return weights

    def replay(self, choices: ReplayedChoices) -> Resampled:
        # Rows that are rarer than the keep rate could not be thinned to it, and count for more.
        weights = choices.kept * np.maximum(1, self._keep_rate / self._log.propensities)
        return self._ratio(weights * self._log.rewards, weights)

    def snips(self, choices: ReplayedChoices) -> Resampled:
        weights = self.weights(choices)
        return self._ratio(weights * self._log.rewards, weights)

    def doubly_robust(self, choices: ReplayedChoices) -> Resampled:
        predicted = self._predicted[np.arange(self._log.rows), choices.actions]
        return self._mean(predicted + self.weights(choices) * (self._log.rewards - predicted))

    def estimate(self, found: Resampled, *, chance: bool = False) -> Estimate:
        """Student's t interval from the bootstrap's standard error. A `chance` stays in [0, 1]."""
        if math.isnan(found.value):
            return Estimate(None)
        resampled = found.resampled[~np.isnan(found.resampled)]
        error = float(resampled.std()) if self._groups > 1 and len(resampled) else 0.0
        least, most = (0.0, 1.0) if chance else (-math.inf, math.inf)
        value = min(most, max(least, found.value))
        if error <= 1e-12 * abs(self._log.rewards).max():
            return Estimate(value)
        freedom = self._groups - 1
        low, high = t_interval(value, error * math.sqrt(1 + 1 / freedom), freedom, least, most)
        return Estimate(value, (float(low), float(high)))

    def _mean(self, terms: Array) -> Resampled:
        return self._ratio(terms, np.broadcast_to(1.0, terms.shape))

    def _ratio(self, above: Array, below: Array) -> Resampled:
        """The ratio of the sums of two `(trials, rows)` arrays."""
        with np.errstate(invalid="ignore"):
            value = float(above.sum() / below.sum())
            return Resampled(value, self._sums(above) / self._sums(below))

    def _sums(self, terms: Array) -> Array:
        by_group = np.array([np.bincount(self._group, trial, self._groups) for trial in terms])
        sums: Array = np.vecdot(self._group_weights @ by_group.T, self._trial_weights)
        return sums


def _resamples(rng: np.random.Generator, count: int) -> Array:
    """How often each of so many things is drawn, `(resamples, count)`."""
    return rng.multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)


def effective_rows(weights: Array) -> float:
    """Kish's effective sample size of `(trials, rows)` weights, averaged over the trials."""
    mean = weights.mean(axis=0)
    return float(mean.sum() ** 2 / (mean @ mean)) if mean.any() else 0.0


def cross_fitted(log: Log, fold: Array) -> Array:
    """Each action's reward in each row, `(rows, arms)`, by ridge regression on the other folds."""
    spread = log.contexts.std(axis=0)
    standard = (log.contexts - log.contexts.mean(axis=0)) / np.where(spread > 0, spread, 1)
    x = np.column_stack([np.ones(log.rows), standard.clip(-_CLIP, _CLIP)])
    penalty = np.diag([1.0] + [_RIDGE + x.shape[1]] * (x.shape[1] - 1))
    predicted = np.empty((log.rows, len(log.arms)))
    for held_out in (fold == number for number in np.unique(fold)):
        centre = log.rewards[~held_out].mean()
        weights = np.empty((x.shape[1], len(log.arms)))
        for arm in range(len(log.arms)):
            rows = np.flatnonzero(~held_out & (log.actions == arm))
            seen, paid = x[rows], log.rewards[rows] - centre
            weights[:, arm] = np.linalg.solve(seen.T @ seen + penalty, seen.T @ paid)
        predicted[held_out] = centre + x[held_out] @ weights
    return predicted.clip(log.rewards.min(), log.rewards.max(), out=predicted)
