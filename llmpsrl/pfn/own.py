"""The shipped network as a predictor, for data of any scale and width."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.pfn.network import MAX_COLUMNS, Memory, Network
from llmpsrl.pfn.predictor import Shape, with_room

WEIGHTS = Path(__file__).with_name("weights.npz")
_FARTHEST = 6


class Scale(NamedTuple):
    """Standardises by the labelled rows: `(sets, 1, columns)`. A constant column's unit is 0."""

    centre: Array
    unit: Array

    @classmethod
    def of(cls, values: Array) -> "Scale":
        varies = values.max(1, keepdims=True) > values.min(1, keepdims=True)
        return cls(values.mean(1, keepdims=True), values.std(1, keepdims=True) * varies)

    @classmethod
    def of_outcomes(cls, y: Array, binary: Array | bool) -> "Scale":
        """Outcomes of 0 and 1 become −1 and 1, since their scale is known beforehand."""
        return cls(*(np.where(binary, 0.5, part) for part in cls.of(y)))

    def apply(self, values: Array) -> Array:
        scaled: Array = (values - self.centre) / np.where(self.unit > 0, self.unit, np.inf)
        return scaled.astype(np.float32)

    def bounded(self, values: Array) -> Array:
        return self.apply(values).clip(-_FARTHEST, _FARTHEST)


@cache
def _threads() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Run BLAS on one thread, so that rounding does not depend on the number of workers."""
    with _threads().limit(limits=1, user_api="blas"):
        yield


@cache
def load_network(path: Path = WEIGHTS) -> Network:
    with np.load(path) as arrays:
        return Network(dict(arrays))


@cache
def weights_digest() -> str:
    return hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:8]


class OwnPredictor:
    def __init__(self, shape: Shape, network: Network | None = None) -> None:
        self._shape, self._network = shape, network or load_network()
        self._for_means, self._for_spreads = _SlotStore(), _SlotStore()

    @_one_thread()
    def encode(self, slots: Array, x: Array, y: Array) -> None:
        outcomes = Scale.of_outcomes(y[..., None], self._shape.binary)
        columns = _relevant_columns(x, y, self._shape.pinned)
        x = self._narrowed(x, columns)
        inputs = Scale.of(x)
        binary = np.full((len(x), 1, 1), self._shape.binary, dtype=np.float32)
        memory = self._network.encode(inputs.bounded(x), outcomes.apply(y[..., None]), binary)
        rows = np.full((len(x), 1), y.shape[1])
        self._for_means.put(slots, (columns, inputs, outcomes, rows, memory.blocks))
        self._for_spreads.put(slots, (memory.inverse, memory.summary))

    @_one_thread()
    def means(self, slots: Array, x: Array) -> Array:
        return self._decode(slots, x)[0]

    @_one_thread()
    def forecast(self, slots: Array, x: Array) -> tuple[Array, Array]:
        means, unit, tokens, keys = self._decode(slots, x)
        memory = Memory((), *self._for_spreads.take(slots))
        return means, unit * np.exp(self._network.spreads(memory, tokens, keys)[..., 1])

    def _decode(self, slots: Array, x: Array) -> tuple[Array, Array, Array, Array]:
        columns, inputs, outcomes, rows, blocks = self._for_means.take(slots)
        fit, tokens, keys = self._network.decode(blocks, inputs.bounded(self._narrowed(x, columns)))
        means = (outcomes.centre + outcomes.unit * fit)[..., 0]
        if self._shape.binary:
            # Keep each chance within the bounds of Laplace's rule of succession.
            means = means.clip(1 / (rows + 2), (rows + 1) / (rows + 2))
        return means, outcomes.unit[..., 0], tokens, keys

    def _narrowed(self, x: Array, columns: Array) -> Array:
        return x if x.shape[2] <= MAX_COLUMNS else np.take_along_axis(x, columns[:, None], axis=2)


def _relevant_columns(x: Array, y: Array, pinned: int) -> Array:
    """The `MAX_COLUMNS` whose values or squares correlate most with y, `(sets, columns)`."""
    if x.shape[2] <= MAX_COLUMNS:
        return np.zeros((len(x), 0), dtype=np.intp)
    values, moves = Scale.of(x).bounded(x), (y - y.mean(1, keepdims=True))[:, None]
    squares = Scale.of(values**2).bounded(values**2)
    scores = np.maximum(abs(moves @ values), 0.8 * abs(moves @ squares))[:, 0]
    scores[:, :pinned] = np.inf
    return np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :MAX_COLUMNS], axis=1)


class _SlotStore:
    """Nested tuples of arrays, stored by slot along each array's first axis."""

    def __init__(self) -> None:
        self._stored: Any = None

    def put(self, slots: Array, parts: Any) -> None:
        def store(stored: Array, part: Array) -> Array:
            stored = with_room(stored, size)
            stored[slots] = part
            return stored

        size = int(slots.max()) + 1
        self._stored = _each(store, self._stored or _each(lambda part: part[:0], parts), parts)

    def take(self, slots: Array) -> Any:
        return _each(lambda stored: stored[slots], self._stored)


def _each(function: Any, *nests: Any) -> Any:
    if not isinstance(nests[0], tuple):
        return function(*nests)
    results = [_each(function, *parts) for parts in zip(*nests, strict=True)]
    return getattr(nests[0], "_make", tuple)(results)
