"""Mean rewards as functions of a context in the unit cube, for a block of trials."""

from dataclasses import dataclass

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import Noise

LINEAR_TERMS = 2
TREES, DEPTH, TREES_SD = 20, 3, 3.0


def _friedman1(x: Array) -> Array:
    mean: Array = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return mean


def _circuit(x: Array) -> tuple[Array, Array]:
    """The resistance and reactance of a series circuit."""
    frequency = 40 * np.pi + 520 * np.pi * x[1]
    return 100 * x[0], frequency * x[2] - 1 / (frequency * (1 + 10 * x[3]))


def _friedman2(x: Array) -> Array:
    impedance: Array = np.hypot(*_circuit(x))
    return impedance / 125


def _friedman3(x: Array) -> Array:
    resistance, reactance = _circuit(x)
    phase: Array = np.arctan2(reactance, resistance)
    return 10 * phase


_REACTANCE = ", where g = w {2} − 1 / (w (1 + 10 {3})) and w = 40π + 520π {1}"
FRIEDMAN = {
    "friedman1": (_friedman1, "10 sin(π {0} {1}) + 20 ({2} − 0.5)² + 10 {3} + 5 {4}"),
    "friedman2": (_friedman2, "√((100 {0})² + g²) / 125" + _REACTANCE),
    "friedman3": (_friedman3, "10 arctan(g / (100 {0}))" + _REACTANCE),
}


@dataclass(frozen=True)
class Friedman:
    """Two arms with means f(x) and f(x reversed), for one of Friedman's (1991) functions."""

    name: str
    features: int
    reverses: Array
    """Which arm reads the context backwards, `(trials, 2)`."""

    def __call__(self, contexts: Array) -> Array:
        function, x = FRIEDMAN[self.name][0], np.moveaxis(contexts, -1, 0)
        return np.where(self.reverses, function(x[::-1])[..., None], function(x)[..., None])

    def formulas(self) -> list[str]:
        names = [f"x{n + 1}" for n in range(self.features)]
        orders = (names[::-1] if reverses else names for reverses in self.reverses[0])
        return [FRIEDMAN[self.name][1].format(*order) for order in orders]


class Linear:
    """Each arm has standard normal coefficients on two features, drawn for that arm."""

    def __init__(self, seed: int, trials: range, arms: int, features: int) -> None:
        ranks = _draws(seed, "terms", trials, (arms, features))
        self._read = ranks.argsort(axis=-1)[..., :LINEAR_TERMS]
        self._weights = _draws(seed, "weights", trials, self._read.shape[1:], normal=True)

    def __call__(self, contexts: Array) -> Array:
        trial = np.arange(len(self._read))[:, None, None]
        means: Array = (contexts[..., trial, self._read] * self._weights).sum(axis=-1)
        return means

    def formulas(self) -> list[str]:
        return [
            " ".join(f"{weight:+.3f} x{n + 1}" for weight, n in zip(weights, read, strict=True))
            for weights, read in zip(self._weights[0], self._read[0], strict=True)
        ]


class Trees:
    """Each arm is a sum of small random trees, after BART's prior (Chipman et al. 2010).

    A node at depth d splits with chance 0.95 / (1 + d)². Nodes are numbered as in a heap.
    """

    def __init__(self, seed: int, trials: range, arms: int, features: int) -> None:
        shape = (arms, TREES, 2 ** (DEPTH + 1) - 1)
        depth = np.log2(np.arange(shape[-1]) + 1).astype(int)
        self._splits = _draws(seed, "splits", trials, shape) < 0.95 / (1 + depth) ** 2
        self._read = (_draws(seed, "features", trials, shape) * features).astype(np.intp)
        self._cuts = _draws(seed, "cuts", trials, shape)
        self._values = _draws(seed, "leaves", trials, shape, normal=True) * TREES_SD / TREES**0.5

    def __call__(self, contexts: Array) -> Array:
        trials, *_, nodes = self._cuts.shape
        trial = np.arange(trials)[:, None, None]
        root = np.arange(0, self._cuts.size, nodes).reshape(self._cuts.shape[:-1])
        flat = contexts.reshape(-1, *contexts.shape[-2:])
        episode, node = np.arange(len(flat))[:, None, None, None], np.zeros_like(root)
        for _ in range(DEPTH):
            at = root + node
            right = flat[episode, trial, self._read.take(at)] > self._cuts.take(at)
            node = np.where(self._splits.take(at), 2 * node + 1 + right, node)
        means: Array = self._values.take(root + node).sum(axis=-1)
        return means.reshape(*contexts.shape[:-1], -1)

    def formulas(self) -> list[str]:
        return []


def _draws(
    seed: int, purpose: str, trials: range, shape: tuple[int, ...], *, normal: bool = False
) -> Array:
    draws = Noise(seed, purpose, trials, normal=normal).first(int(np.prod(shape)))
    return draws.reshape(len(trials), *shape)
