"""Conjugate posteriors over arrays of unknowns. `index` picks one unknown for each observation."""

from dataclasses import dataclass

import numpy as np

from llmpsrl.bayes.planning import fold
from llmpsrl.core.protocols import Array

Index = tuple[Array, ...]

_MANY_OUTCOMES = 64
_PIECES = 40
"""The pieces in stick-breaking. About 1e-17 of the stick is left then, and goes to the last."""


@dataclass(frozen=True)
class Beta:
    """Unknown chances of a 1."""

    alpha: Array
    beta: Array

    def observe(self, index: Index, outcome: Array) -> None:
        _add(self.alpha, index, outcome)
        _add(self.beta, index, 1 - outcome)

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.beta(self.alpha, self.beta)

    def mean(self) -> Array:
        mean: Array = self.alpha / (self.alpha + self.beta)
        return mean


@dataclass(frozen=True)
class Normal:
    """Unknown means, observed under normal noise of a known size.

    The prior counts as `weight` observations that add up to `total`.
    """

    total: Array
    weight: Array
    noise: float

    @classmethod
    def of(cls, mean: Array, sd: Array | float, noise: float) -> "Normal":
        weight = np.ones_like(mean) * (noise / sd) ** 2
        return cls(mean * weight, weight, noise)

    def assume(self, unknown: tuple[int, ...], mean: float, sd: float) -> None:
        """Replace what is believed of one unknown."""
        self.weight[unknown] = (self.noise / sd) ** 2
        self.total[unknown] = mean * self.weight[unknown]

    def observe(self, index: Index, value: Array) -> None:
        _add(self.total, index, value)
        _add(self.weight, index, 1.0)

    def sample(self, rng: np.random.Generator) -> Array:
        sample: Array = self.mean() + self.sd() * rng.standard_normal(self.total.shape)
        return sample

    def mean(self) -> Array:
        mean: Array = self.total / self.weight
        return mean

    def sd(self) -> Array:
        sd: Array = self.noise / np.sqrt(self.weight)
        return sd


@dataclass(frozen=True)
class Dirichlet:
    """Unknown frequencies of the outcomes on the last axis."""

    counts: Array

    def observe(self, index: Index, outcome: Array) -> None:
        _add(self.counts, (*index, outcome), 1.0)

    def sample(self, rng: np.random.Generator) -> Array:
        outcomes = self.counts.shape[-1]
        if outcomes > _MANY_OUTCOMES and self.counts.min() == 1 / outcomes:
            return _normalised(self._sparse_gammas(rng))
        # Gamma(a) is Gamma(a + 1) times U^(1/a). Scaling each row so that its largest such factor
        # is 1 keeps it from underflowing for tiny a.
        weights = rng.standard_gamma(self.counts + 1)
        falls = rng.standard_exponential(self.counts.shape) / self.counts
        weights *= np.exp(fold(np.minimum, falls, axis=-1) - falls)
        return _normalised(weights)

    def _sparse_gammas(self, rng: np.random.Generator) -> Array:
        """Gamma(counts), where most counts are still 1/outcomes, in few draws.

        Gammas add. Those of the prior's counts are a Gamma(1) stick, broken at uniform points into
        pieces that go to uniform outcomes: a Dirichlet process. Those of the evidence are few.
        """
        outcomes, counts = self.counts.shape[-1], self.counts.ravel()
        rows = len(counts) // outcomes
        left = rng.random((_PIECES, rows))
        left[0] = rng.standard_exponential(rows)
        pieces = left.cumprod(axis=0)
        pieces[:-1] -= pieces[1:]
        places = rng.integers(outcomes, size=pieces.shape) + outcomes * np.arange(rows)
        weights = np.bincount(places.T.ravel(), pieces.T.ravel(), len(counts))
        seen = np.flatnonzero(counts > 1 / outcomes)
        weights[seen] += rng.standard_gamma(counts[seen] - 1 / outcomes)
        return weights.reshape(self.counts.shape)

    def mean(self) -> Array:
        return _normalised(self.counts)


def _add(totals: Array, index: Index, amounts: Array | float) -> None:
    """`np.add.at`, which is several times faster on flat arrays."""
    places = np.ravel_multi_index(index, totals.shape).ravel()
    np.add.at(totals.reshape(-1, copy=False), places, np.ravel(amounts))


def _normalised(weights: Array) -> Array:
    rows: Array = weights / fold(np.add, weights, axis=-1)
    return rows
