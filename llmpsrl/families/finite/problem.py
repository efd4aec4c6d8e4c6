"""A table of rewards, of which one hidden row is true, and the exact posterior over rows.

A hypothesis is `(trials, rows)`: 1 for one row, or the chances of each for the posterior's mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.bayes.planning import best, draw, levelled
from llmpsrl.core.protocols import Array, State, Step

MAX_NAMES_IN_PROMPT = 300
"""The most hypotheses, and the most actions, that a prompt lists."""


@dataclass(frozen=True, eq=False)
class Finite:
    names: tuple[str, ...]
    actions: tuple[str, ...]
    rewards: Array
    """`(hypotheses, actions)`."""
    chances: Array
    """`(hypotheses,)`: the prior."""
    show_rewards: bool
    """The rules list the table. Otherwise the task's description must say how to work it out."""
    horizon = 1
    lists_every_plan = True

    @property
    def hypotheses(self) -> int:
        return len(self.names)

    @property
    def size(self) -> int:
        return len(self.names) + len(self.actions)

    @property
    def fits_in_prompt(self) -> bool:
        return max(len(self.names), len(self.actions)) <= MAX_NAMES_IN_PROMPT

    @cached_property
    def answers(self) -> Array:
        return np.array(self.names)

    @property
    def public(self) -> "Finite":
        return self

    def certain(self, rows: Array) -> Array:
        """The hypothesis that these rows, `(trials,)`, are true."""
        return np.equal.outer(rows, np.arange(self.hypotheses)).astype(float)

    def prior(self, trials: int) -> "RowWeights":
        return RowWeights(self, np.tile(self.chances, (trials, 1)))

    def solve(self, hypothesis: Array, rng: np.random.Generator) -> Callable[[State], Array]:
        means = levelled(hypothesis @ self.rewards)
        return lambda state: best(means, rng)

    def situations(self) -> list[State]:
        return [State(0, np.zeros(1, dtype=np.intp))]

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        return rng.integers(len(self.actions), size=len(state.value))

    def plans(self) -> Array:
        return np.arange(len(self.actions))[:, None]

    def table(self) -> OutcomeTable:
        return self._table

    @cached_property
    def _table(self) -> OutcomeTable:
        values, outcomes = np.unique(self.rewards, return_inverse=True)
        return OutcomeTable(
            self.chances, self.rewards, outcomes.astype(np.min_scalar_type(len(values)))
        )


@dataclass(frozen=True)
class RowWeights:
    problem: Finite
    weights: Array
    """`(trials, hypotheses)`. They need not sum to 1."""

    def update(self, steps: Sequence[Step]) -> None:
        for step in steps:
            fits = self.problem.rewards.T[step.action] == step.reward[:, None]
            self.weights[~fits] = 0
            # Only a belief that a person wrote can have left out the truth.
            refuted = ~self.weights.any(axis=1)
            self.weights[refuted] = self.problem.chances * fits[refuted]

    def sample(self, rng: np.random.Generator) -> Array:
        return self.problem.certain(draw(self.weights, rng.random(len(self.weights))))

    def mean(self) -> Array:
        chances: Array = self.weights / self.weights.sum(axis=1, keepdims=True)
        return chances

    def possible(self) -> Array:
        return self.weights > 0
