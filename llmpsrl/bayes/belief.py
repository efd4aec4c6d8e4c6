"""A belief with structure, in one small vocabulary for all tasks."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from llmpsrl.bayes.constraints import Constraints


class Rate(NamedTuple):
    """A chance with a Beta posterior."""

    alpha: float
    beta: float


class Quantity(NamedTuple):
    """A mean with a normal posterior, observed under noise of standard deviation `noise`."""

    mean: float
    sd: float
    noise: float

    def after(self, value: float) -> "Quantity":
        """The posterior after one observation."""
        spread = math.hypot(self.sd, self.noise)
        gain = (self.sd / spread) ** 2
        mean = (1 - gain) * self.mean + gain * value
        return Quantity(mean, self.sd / spread * self.noise, self.noise)


@dataclass
class Belief:
    rates: dict[str, Rate] = field(default_factory=dict)
    frequencies: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each name, the Dirichlet count of each outcome."""
    quantities: dict[str, Quantity] = field(default_factory=dict)
    candidates: dict[str, float] = field(default_factory=dict)
    """Weights, which need not sum to 1."""
    anything_else: float = 0.0
    """The weight of all explanations that are not among the candidates. 0 if it is not stated."""
    ruled_out: list[str] = field(default_factory=list)
    """Former candidates, the latest last."""
    constraints: Constraints = field(default_factory=Constraints)
    facts: dict[str, bool] = field(default_factory=dict)
    """The answers to yes-or-no questions, which the candidates' weights already reflect."""
    notes: list[str] = field(default_factory=list)
    learnt: list[str] = field(default_factory=list)
    """Notes that the updater wrote, kept apart so that limiting them drops no user's note."""

    @property
    def has_numbers(self) -> bool:
        return bool(self.rates or self.frequencies or self.quantities)

    def draw_candidate(self, rng: np.random.Generator) -> str:
        weights = np.array(list(self.candidates.values()), dtype=float)
        weights /= weights.max()
        return list(self.candidates)[rng.choice(len(weights), p=weights / weights.sum())]
