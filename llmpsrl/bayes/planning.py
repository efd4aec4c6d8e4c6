"""Backward induction for many finite-horizon MDPs at once, and choosing among actions."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from llmpsrl.core.protocols import Array

_SHORT = 12
_ROWS_WORTH_A_CALL = 30


def fold(combine: np.ufunc, values: Array, axis: int) -> Array:
    """A faster `combine.reduce(values, axis, keepdims=True)`, which is slow on many short rows."""
    length = values.shape[axis]
    if length > _SHORT or values.size < (length - 2) * length * _ROWS_WORTH_A_CALL:
        folded: Array = combine.reduce(values, axis, keepdims=True)
        return folded
    before = (slice(None),) * (axis % values.ndim)
    return reduce(combine, [values[*before, at : at + 1] for at in range(length)])


def backward_induction(
    transitions: Array,
    rewards: Array,
    horizon: int,
    terminal: Array,
    prefer: np.ufunc = np.maximum,
) -> Array:
    """Action values `(horizon, mdps, actions, states)`, under the play that `prefer` picks.

    transitions: `(mdps, actions, states, states)`. rewards: `(mdps, actions, states)`.
    terminal: `(states,)`, true where an episode ends, so that nothing more is earned.
    """
    mdps, actions, states = rewards.shape
    if terminal.any():
        transitions, rewards = transitions * ~terminal[:, None], rewards * ~terminal
    rows = transitions.reshape(mdps, actions * states, states)
    values = np.empty((horizon, mdps, actions, states))
    values[-1] = rewards
    flat, paid = values.reshape(horizon, mdps, -1), rewards.reshape(mdps, -1)
    for step in range(horizon - 2, -1, -1):
        later = fold(prefer, values[step + 1], axis=1)[:, 0]
        np.add(paid, np.matvec(rows, later), out=flat[step])
    return values


def best(values: Array, rng: np.random.Generator, axis: int = -1) -> Array:
    """The index of the greatest value along `axis`, with ties broken at random."""
    if values.shape[axis] == 2:
        first, second = values.take(0, axis), values.take(1, axis)
        if not (first == second).any():
            return np.asarray(second > first, dtype=np.intp)
    is_best = values == fold(np.maximum, values, axis)
    if np.count_nonzero(is_best) * values.shape[axis] > values.size:
        is_best = is_best + rng.random(values.shape)
    index: Array = is_best.argmax(axis=axis)
    return index


def draw(weights: Array, uniform: Array) -> Array:
    """An index into each row of `weights`, by inverting its CDF at `uniform`, `(rows,)`."""
    totals = weights.cumsum(axis=1)
    index: Array = (totals > uniform[:, None] * totals[:, -1:]).argmax(axis=1)
    return index


def levelled(values: Array) -> Array:
    """Round to about 11 significant digits, so that values which differ only by rounding tie."""
    bits = np.asarray(values, dtype=np.float64).view(np.int64)
    level: Array = ((bits + 2**15) & -(2**16)).view(np.float64)
    return level


@dataclass(frozen=True)
class Ties:
    """Which actions are best in each of many states, at one bit each."""

    bits: Array

    @classmethod
    def of(cls, is_best: Array) -> "Ties":
        """`is_best` is `(actions, ...)`, and states are numbered as its other axes flatten."""
        return cls(np.packbits(is_best.reshape(len(is_best), -1), axis=1, bitorder="little"))

    def at(self, states: Array) -> Array:
        """`(states, actions)`, true where the action is best."""
        is_best: Array = (self.bits[:, states >> 3] >> (states & 7) & 1).T == 1
        return is_best
