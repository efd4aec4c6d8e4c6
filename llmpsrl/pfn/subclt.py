"""The subsampled predictive central limit theorem (Tan et al., arXiv:2605.10137).

A predictive mean is a martingale in the number of rows, so the size of its past moves shows how far
it has yet to go. That is the uncertainty about the true mean.
"""

import math
from collections.abc import Callable

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.pfn.predictor import Predictor

FIRST_POINT = 2
_LAST_POINT = 10**9
GROWTH = 17 / 16
"""A whole history is encoded anew when it has grown this much, so the cost of a row is constant."""
_ROWS_AT_ONCE = 4096

Reader = Callable[[Array, int], tuple[Array, Array]]
"""Gives the first n rows of some histories: `(histories, rows, features)`, `(histories, rows)`."""


def geometric_grid(base: float) -> Array:
    """The prefix lengths t_0 < t_1 < ..."""
    count = math.ceil(math.log(_LAST_POINT, base))
    return np.unique(np.ceil(FIRST_POINT * base ** np.arange(count)).astype(np.int64))


def limit_variance(
    path: Array, grid: Array, points: Array, bernoulli: Array | None = None
) -> Array:
    """V, `(histories, queries)`: after n rows a true mean has the variance V/n. Infinite at first.

    path: `(histories, grid points, queries)`, the predictive mean after each prefix.
    points: `(histories,)`, how many grid points each history has reached.
    bernoulli: the current means, if outcomes are 0 or 1. Their m(1 − m) counts as one more term,
    since equal outcomes would otherwise give no variance and starve an arm for ever.
    """
    earlier, later = grid[: path.shape[1] - 1], grid[1 : path.shape[1]]
    reached = np.arange(1, path.shape[1]) < points[:, None]
    # A move's variance is V (1/earlier − 1/later), so each weighted square estimates V.
    weights = reached * (earlier * later / (later - earlier))
    total = np.einsum("hj,hjq->hq", weights, np.diff(path, axis=1) ** 2)
    terms = points - 1
    if bernoulli is not None:
        total, terms = total + bernoulli * (1 - bernoulli), points
    divisor = terms[:, None]
    variance = np.full(total.shape, np.inf)
    np.divide(total, divisor, out=variance, where=divisor > 0)
    return variance


class Prefixes:
    """Histories whose prefixes are encoded once, when first needed, and kept.

    Slot `h` holds history `h` whole, and slot `(j + 1) × histories + h` its grid point `j`.
    With `current` false, predictions come from the last grid point, as in the paper.
    """

    def __init__(
        self, predictor: Predictor, histories: int, read: Reader, grid: Array, *, current: bool
    ) -> None:
        self.lengths = np.zeros(histories, dtype=np.int64)
        """The rows in each history. The caller increments it."""
        self._predictor, self._read, self._grid, self._current = predictor, read, grid, current
        self._encoded_rows = np.zeros_like(self.lengths)
        self._encoded_points = np.zeros_like(self.lengths)

    def ready(self, histories: Array) -> Array:
        """Which histories are long enough to predict from."""
        return self.lengths[histories] >= FIRST_POINT

    def means(self, histories: Array, x: Array) -> Array:
        """`(histories, queries)`, at x: `(histories, queries, features)`."""
        return self._predictor.means(self._latest(histories), x)

    def forecast(self, histories: Array, x: Array) -> tuple[Array, Array]:
        return self._predictor.forecast(self._latest(histories), x)

    def posterior(self, histories: Array, x: Array, *, binary: bool) -> tuple[Array, Array]:
        """The mean and the variance of each true mean."""
        points = self._reach(histories)
        row, point = np.nonzero(np.arange(points.max()) < points[:, None])
        slots = np.concatenate([self._latest(histories), self._slots(histories[row], point)])
        means = self._predictor.means(slots, np.concatenate([x, x[row]]))
        path, centre = np.zeros((len(x), points.max(), x.shape[1])), means[: len(x)]
        path[row, point] = means[len(x) :]
        rows = self._encoded_rows[histories] if self._current else self._grid[points - 1]
        spread = limit_variance(path, self._grid, points, centre if binary else None)
        return centre, spread / rows[:, None]

    def _slots(self, histories: Array, point: Array | int) -> Array:
        return (point + 1) * len(self.lengths) + histories

    def _latest(self, histories: Array) -> Array:
        if not self._current:
            return self._slots(histories, self._reach(histories) - 1)
        stale = histories[self.lengths[histories] >= GROWTH * self._encoded_rows[histories]]
        self._encode(stale, stale, self.lengths[stale])
        self._encoded_rows[stale] = self.lengths[stale]
        return histories

    def _reach(self, histories: Array) -> Array:
        """Encode the grid points that have been reached, and count them."""
        points = np.searchsorted(self._grid, self.lengths[histories], side="right")
        while len(behind := histories[self._encoded_points[histories] < points]):
            point = self._encoded_points[behind]
            self._encode(behind, self._slots(behind, point), self._grid[point])
            self._encoded_points[behind] += 1
        return points

    def _encode(self, histories: Array, slots: Array, rows: Array) -> None:
        for length in sorted(set(rows.tolist())):
            (alike,), at_once = np.nonzero(rows == length), max(1, _ROWS_AT_ONCE // length)
            for start in range(0, len(alike), at_once):
                some = alike[start : start + at_once]
                self._predictor.encode(slots[some], *self._read(histories[some], length))
