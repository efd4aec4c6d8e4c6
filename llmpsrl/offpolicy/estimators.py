"""Replay, self-normalised (Swaminathan and Joachims 2015) and doubly robust (Dudík et al. 2011)
estimates of the mean reward.
"""

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.offpolicy.bootstrap import Bootstrap, Resampled, effective_count
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import ReplayedChoices

FOLDS = 5
_RIDGE = 10
_CLIP = 5
"""Standard deviations at which the reward model cuts a feature off."""


class Estimators:
    def __init__(self, log: Log, trials: int, keep_rate: float, seed: int) -> None:
        self._log, self._keep_rate = log, keep_rate
        self._ones = np.broadcast_to(1.0, (trials, log.rows))
        self.bootstrap = Bootstrap(log, trials, seed)
        # All of a user's rows are in one fold, so none is predicted from another of them.
        apart = self.bootstrap.group if log.user_count >= FOLDS else np.arange(log.rows)
        self.model = cross_fitted(log, apart % FOLDS)

    def logged(self) -> Resampled:
        return self._weighted_mean(self._ones)

    def weights(self, choices: ReplayedChoices) -> Array:
        """Importance weights, `(trials, rows)`."""
        weights: Array = choices.chances / self._log.propensities
        return weights

    def replay(self, choices: ReplayedChoices) -> Resampled:
        # Rows that are rarer than the keep rate could not be thinned to it, and count for more.
        rarity = np.maximum(1, self._keep_rate / self._log.propensities)
        return self._weighted_mean(choices.kept * rarity)

    def snips(self, choices: ReplayedChoices) -> Resampled:
        return self._weighted_mean(self.weights(choices))

    def doubly_robust(self, choices: ReplayedChoices) -> Resampled:
        log, weights, predicted = self._log, self.weights(choices), choices.predicted
        # The model's differences between actions correct for unequal weights, and with equal ones
        # only add noise. With true propensities they average to 0, so any share of them will do.
        share = 1 - effective_count(weights.mean(axis=0)) / log.rows
        baseline = predicted + share * (self.model[np.arange(log.rows), log.actions] - predicted)
        terms = predicted + weights * (log.rewards - baseline)
        return self.bootstrap.ratio(terms, self._ones, weights)

    def _weighted_mean(self, weights: Array) -> Resampled:
        return self.bootstrap.ratio(weights * self._log.rewards, weights, weights)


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
