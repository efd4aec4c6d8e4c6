"""Random streams that are seeded by their purpose, so the order of work never changes them."""

import hashlib

import numpy as np

from llmpsrl.core.protocols import Array

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_DRAWS_AT_ONCE = 1 << 14


def derive(*parts: int | str) -> int:
    """A 64-bit seed that is a function of its parts alone."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def generator(*parts: int | str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(derive(*parts)))


class Noise:
    """Numbered draws for each trial: the same whatever block the trial is in.

    Each trial has a SplitMix64 sequence (Steele, Lea and Flood 2014), which can be read at any
    index without reading what comes before.
    """

    def __init__(self, seed: int, purpose: str, trials: range, *, normal: bool = False) -> None:
        numbers = np.arange(trials.start, trials.stop, dtype=np.uint64)
        self._keys = _mix(np.uint64(derive(seed, purpose)) + numbers * _GAMMA)
        self._normal = normal
        self._first = 0
        self._rows: Array = np.empty((0, len(trials)))

    def __getitem__(self, index: int) -> Array:
        """Draw number `index` of every trial, `(trials,)`."""
        if not 0 <= index - self._first < len(self._rows):
            count = min(1024, max(1, _DRAWS_AT_ONCE // len(self._keys)))
            self._first, self._rows = index, self.span(index, count)
        row: Array = self._rows[index - self._first]
        return row

    def first(self, count: int) -> Array:
        """The first draws of every trial, `(trials, count)`."""
        return np.ascontiguousarray(self.span(0, count).T)

    def span(self, first: int, count: int) -> Array:
        """The draws from number `first` on, `(count, trials)`."""
        if not self._normal:
            return self._uniform(first, count)
        pairs = self._uniform(2 * first, 2 * count)
        normal: Array = np.sqrt(-2 * np.log1p(-pairs[0::2])) * np.cos(2 * np.pi * pairs[1::2])
        return normal

    def _uniform(self, first: int, count: int) -> Array:
        indices = np.arange(first + 1, first + count + 1, dtype=np.uint64)
        bits = _mix(self._keys + indices[:, None] * _GAMMA)
        return (bits >> np.uint64(11)) * 2.0**-53


def _mix(bits: Array) -> Array:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> np.uint64(31))
    return mixed
