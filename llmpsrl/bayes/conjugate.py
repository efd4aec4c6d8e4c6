"""Conjugate posteriors over arrays of unknowns. `index` picks one unknown for each observation."""

from dataclasses import dataclass

import numpy as np

from llmpsrl.core.protocols import Array

Index = tuple[Array, ...]


@dataclass(frozen=True)
class Beta:
    """Unknown chances of a 1."""

    alpha: Array
    beta: Array

    def observe(self, index: Index, outcome: Array) -> None:
        np.add.at(self.alpha, index, outcome)
        np.add.at(self.beta, index, 1 - outcome)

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
        np.add.at(self.total, index, value)
        np.add.at(self.weight, index, 1.0)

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
        np.add.at(self.counts, (*index, outcome), 1.0)

    def sample(self, rng: np.random.Generator) -> Array:
        # Gamma(a) is Gamma(a + 1) times U^(1/a). In logarithms it cannot underflow for tiny a.
        logs = np.log(rng.standard_gamma(self.counts + 1))
        logs -= rng.standard_exponential(self.counts.shape) / self.counts
        return _normalised(np.exp(logs - logs.max(axis=-1, keepdims=True)))

    def mean(self) -> Array:
        return _normalised(self.counts)


def _normalised(weights: Array) -> Array:
    rows: Array = weights / weights.sum(axis=-1, keepdims=True)
    return rows
