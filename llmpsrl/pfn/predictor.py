"""What PFN-TS needs of a predictor, and the exact one for bandits without contexts."""

from typing import NamedTuple, Protocol

import numpy as np

from llmpsrl.core.protocols import Array


class Shape(NamedTuple):
    """What a predictor's data sets have in common."""

    features: int
    binary: bool
    """Outcomes are 0 or 1."""
    pinned: int = 0
    """The number of leading features that must never be left out."""


class Predictor(Protocol):
    """Keeps encoded data sets in numbered slots, and predicts from many at once."""

    def encode(self, slots: Array, x: Array, y: Array) -> None:
        """Replace what `slots` hold. x: `(slots, rows, features)`. y: `(slots, rows)`."""

    def means(self, slots: Array, x: Array) -> Array:
        """The predictive means `(slots, queries)` at x: `(slots, queries, features)`."""

    def forecast(self, slots: Array, x: Array) -> tuple[Array, Array]:
        """The means, and the standard deviations of the outcomes."""


def with_room(store: Array, size: int) -> Array:
    """`store`, or a copy of it whose first axis is at least `size` long."""
    if size <= len(store):
        return store
    larger = np.zeros((max(size, 2 * len(store)), *store.shape[1:]), store.dtype)
    larger[: len(store)] = store
    return larger


class ExactPredictor:
    """The conjugate posterior of one mean, whose prior is worth `weight` observations.

    `noise` is the outcomes' standard deviation, or None if they are 0 or 1.
    """

    def __init__(self, mean: float, weight: float, noise: float | None) -> None:
        self._total, self._weight, self._noise = mean * weight, weight, noise
        self._slots = np.zeros((0, 2))

    def encode(self, slots: Array, x: Array, y: Array) -> None:
        self._slots = with_room(self._slots, slots.max() + 1)
        weight = self._weight + y.shape[1]
        self._slots[slots, 0], self._slots[slots, 1] = (self._total + y.sum(1)) / weight, weight

    def means(self, slots: Array, x: Array) -> Array:
        return self._slots[slots, :1].repeat(x.shape[1], axis=1)

    def forecast(self, slots: Array, x: Array) -> tuple[Array, Array]:
        means = self.means(slots, x)
        if self._noise is None:
            return means, np.sqrt(means * (1 - means))
        return means, self._noise * np.sqrt(np.ones_like(means) + 1 / self._slots[slots, 1:])
