"""The rules of guessing an item from facts, and the exact posterior over items.

An action and a hypothesis are an item's index, `(trials,)`. An observation is `(trials, facts)`:
true for the facts that hold for both the guess and the secret.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.bayes.planning import draw
from llmpsrl.core.protocols import Array, State, Step


@dataclass(frozen=True, eq=False)
class Things:
    items: tuple[str, ...]
    questions: tuple[str, ...]
    facts: Array
    """`(items, questions)`. Only exact agents read them."""

    horizon = 1
    fits_in_prompt = True
    lists_every_plan = True
    public = None

    @property
    def size(self) -> int:
        return self.facts.size

    @property
    def hypotheses(self) -> int:
        return len(self.items)

    @cached_property
    def answers(self) -> Array:
        return np.array(self.items)

    def feedback(self, secret: Array, guess: Array) -> Array:
        return np.asarray(self.facts[secret] & self.facts[guess])

    def prior(self, trials: int) -> "ItemWeights":
        return ItemWeights(self, np.ones((trials, len(self.items))))

    def solve(self, hypothesis: Array, rng: np.random.Generator) -> Callable[[State], Array]:
        return lambda state: hypothesis

    def situations(self) -> list[State]:
        return [State(0, np.zeros(1, dtype=np.intp))]

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        return rng.integers(len(self.items), size=len(state.value))

    def plans(self) -> Array:
        return np.arange(len(self.items))[:, None]

    def table(self) -> OutcomeTable:
        return self._table

    @cached_property
    def _table(self) -> OutcomeTable:
        count, right = len(self.items), np.eye(len(self.items), dtype=bool)
        shown = (np.unique(self.facts & row, axis=0, return_inverse=True)[1] for row in self.facts)
        outcomes = np.where(right, count, np.column_stack(list(shown))).astype(np.uint16)
        return OutcomeTable(np.full(count, 1 / count), right, outcomes)


@dataclass(frozen=True)
class ItemWeights:
    problem: Things
    weights: Array
    """`(trials, items)`. They need not sum to 1."""

    def update(self, steps: Sequence[Step]) -> None:
        facts = self.problem.facts
        for step in steps:
            fits = ((facts & facts[step.action, None]) == step.observation[:, None]).all(axis=2)
            fits &= (np.arange(len(facts)) == step.action[:, None]) == (step.reward[:, None] > 0)
            # A solved trial is paid only once, and an edited belief may have left out the truth.
            kept = self.weights * fits
            known = np.where(fits.any(axis=1, keepdims=True), fits, self.weights)
            self.weights[:] = np.where(kept.any(axis=1, keepdims=True), kept, known)

    def sample(self, rng: np.random.Generator) -> Array:
        return draw(self.weights, rng.random(len(self.weights)))

    def possible(self) -> Array:
        return self.weights > 0
