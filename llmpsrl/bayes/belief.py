"""A belief with structure, in one small vocabulary for all tasks."""

from dataclasses import dataclass, field
from typing import NamedTuple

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


@dataclass
class Belief:
    rates: dict[str, Rate] = field(default_factory=dict)
    frequencies: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each name, the Dirichlet count of each outcome."""
    quantities: dict[str, Quantity] = field(default_factory=dict)
    candidates: dict[str, float] = field(default_factory=dict)
    """Weights, which need not sum to 1."""
    constraints: Constraints = field(default_factory=Constraints)
    notes: list[str] = field(default_factory=list)
