"""Bayesian linear regression of each arm's reward on the context, for a block of trials.

The prior is stated in the data's own units, so that no result depends on the scale or offset of a
feature or of the rewards. With standardised features, and rewards of mean m and variance v, an
intercept is N(m, v) and each of p slopes is N(0, v / p). The noise is estimated from the residuals.

Those units are measured again whenever the rows have grown by a tenth. In between, a row costs one
rank-one update.
"""

import numpy as np

from llmpsrl.core.protocols import Array

_GROWTH = 1.1
_LEAST_NOISE = 1e-6
"""The least noise, as a share of the rewards' variance. It keeps the fit well conditioned."""
_WIDEST = 6
"""A feature's range is at most this many units, or a rare value would count as a huge one."""


class Regressions:
    def __init__(self, trials: int, arms: int, features: int) -> None:
        self._trial = np.arange(trials)
        self._rows = self._rows_measured = 0
        # A row is (1, context, reward), less the first row's values, which keeps the sums precise.
        self._origin = np.zeros((trials, features + 2))
        self._moments = np.zeros((trials, arms, features + 2, features + 2))
        self._low, self._high = np.zeros((2, trials, features + 2))
        self._noise = np.ones(trials)
        """The variance of the noise, as a share of the rewards'."""
        self._measure()

    def predict(self, contexts: Array) -> tuple[Array, Array]:
        """The posterior mean and standard deviation of each mean reward, `(trials, arms)`."""
        x = self._standardised(_joined(contexts, self._origin[:, -1]))[:, None, :-1]
        variance = np.vecdot(np.matvec(self._covariance, x), x)
        unit, centre = self._unit[:, -1:], self._origin[:, -1:] + self._centre[:, -1:]
        return centre + unit * np.vecdot(self._weights, x), unit * np.sqrt(np.maximum(variance, 0))

    def observe(self, contexts: Array, actions: Array, rewards: Array) -> None:
        row, pulled = _joined(contexts, rewards), (self._trial, actions)
        if not self._rows:
            self._origin[:, 1:] = row[:, 1:]
        shifted = row - self._origin
        self._moments[pulled] += shifted[:, :, None] * shifted[:, None, :]
        np.minimum(self._low, shifted, out=self._low)
        np.maximum(self._high, shifted, out=self._high)
        self._rows += 1
        if self._rows >= self._rows_measured * _GROWTH:
            self._measure()
        else:
            self._update(pulled, self._standardised(row))

    def _update(self, pulled: tuple[Array, Array], row: Array) -> None:
        x, covariance = row[:, :-1], self._covariance[pulled]
        spread = np.matvec(covariance, x)
        gain = spread / (self._noise + np.vecdot(spread, x))[:, None]
        self._weights[pulled] += gain * (row[:, -1] - np.vecdot(self._weights[pulled], x))[:, None]
        self._covariance[pulled] = covariance - gain[:, :, None] * spread[:, None, :]

    def _standardised(self, row: Array) -> Array:
        standard: Array = (row - self._origin - self._centre) * self._per_unit
        return standard

    def _measure(self) -> None:
        """Take new units from all rows, and fit again in them."""
        self._rows_measured = self._rows
        pooled = self._moments.sum(axis=1) / max(1, self._rows)
        self._centre = pooled[:, 0].copy()
        variance = np.maximum(pooled.diagonal(axis1=1, axis2=2) - self._centre**2, 0)
        sd = np.maximum(np.sqrt(variance), (self._high - self._low) / _WIDEST)
        self._centre[:, 0], sd[:, 0] = 0, 1
        self._unit = np.where(sd > 0, sd, 1)
        # A feature that has never varied is ignored, since its scale is unknown.
        self._per_unit = (sd > 0) / self._unit
        change = self._per_unit[:, :, None] * np.eye(sd.shape[1])
        change[:, :, 0] -= self._centre * self._per_unit
        moments = change[:, None] @ self._moments @ change[:, None].mT
        precision = np.ones_like(sd[:, :-1])
        precision[:, 1:] = np.maximum(1, (sd[:, 1:-1] > 0).sum(axis=1, keepdims=True))
        self._fit(moments, precision)
        self._noise = self._residual_variance(moments, precision)
        self._fit(moments, precision)

    def _fit(self, moments: Array, precision: Array) -> None:
        data = moments[..., :-1, :] / self._noise[:, None, None, None]
        prior = precision[:, None, :, None] * np.eye(precision.shape[1])
        self._covariance: Array = np.linalg.inv(data[..., :-1] + prior)
        self._weights: Array = np.matvec(self._covariance, data[..., -1])

    def _residual_variance(self, moments: Array, precision: Array) -> Array:
        """MacKay's (1992) estimate, with one more row that says that all variance is noise."""
        error = np.concatenate([self._weights, -np.ones_like(self._weights[..., :1])], axis=-1)
        squares = np.vecdot(error, np.matvec(moments, error)).sum(axis=1)
        undecided = self._covariance.diagonal(axis1=2, axis2=3) * precision[:, None]
        free = np.maximum(0, self._rows - (1 - undecided).sum(axis=(1, 2)))
        noise: Array = np.clip((squares + 1) / (free + 1), _LEAST_NOISE, 1)
        return noise


def _joined(contexts: Array, rewards: Array) -> Array:
    row = np.ones((len(rewards), contexts.shape[1] + 2))
    row[:, 1:-1], row[:, -1] = contexts, rewards
    return row
