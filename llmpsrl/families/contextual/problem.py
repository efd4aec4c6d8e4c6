"""The contextual problem. A state's value is the contexts, `(trials, features)`.

Contexts are finite floats on the task's own scales. No exact prior is public.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from llmpsrl.bayes.planning import best
from llmpsrl.core.protocols import Array, State

MAX_ARMS = 200
MAX_COLUMNS_IN_PROMPT = 200


class Column(NamedTuple):
    """One named part of a context, and the features that stand for it."""

    name: str
    levels: tuple[str, ...] = ()
    """A text column has a 0/1 feature for each of these. Any other text sets none of them."""
    otherwise: str | None = None
    """The text that sets none of them, if only one does."""
    gaps: bool = False
    """A number that can be missing is followed by a feature that is 1 where it was filled in."""

    @property
    def width(self) -> int:
        return len(self.levels) or 1 + self.gaps


class MeanRewards(Protocol):
    """The hidden instances of a block of trials."""

    def __call__(self, contexts: Array) -> Array:
        """From `(..., trials, features)` to `(..., trials, arms)`."""

    def formulas(self) -> list[str]:
        """Each arm's mean in the first trial, for a person. Empty if there is no short form."""


@dataclass(frozen=True)
class Contextual:
    arms: int
    features: int
    binary: bool = False
    """Rewards are 0 or 1."""
    columns: tuple[Column, ...] = ()
    """Left out, the features are x1, x2 and so on."""
    label: str | None = None
    """In classification, the name of the column that the arms predict."""
    horizon = 1

    @property
    def size(self) -> int:
        return self.arms * (self.features + 1) ** 2

    @property
    def named_columns(self) -> tuple[Column, ...]:
        return self.columns or tuple(Column(f"x{n + 1}") for n in range(self.features))

    @property
    def fits_in_prompt(self) -> bool:
        return len(self.named_columns) <= MAX_COLUMNS_IN_PROMPT

    def solve(self, hypothesis: MeanRewards, rng: np.random.Generator) -> Callable[[State], Array]:
        return lambda state: best(hypothesis(state.value), rng)

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        return rng.integers(self.arms, size=len(state.value))
