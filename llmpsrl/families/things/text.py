"""Guessing an item from facts, as text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, create_model

from llmpsrl.bayes.belief import Belief
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.text import Choices, ExactForm, Setting, Truth
from llmpsrl.families.things.problem import ItemWeights, Things
from llmpsrl.llm.question import one_of
from llmpsrl.llm.replies import match_label


@lru_cache(maxsize=16)
def _secret_reply(items: tuple[str, ...]) -> type[BaseModel]:
    return create_model("Hypothesis", secret=(str, Field(json_schema_extra=one_of(items))))


class ThingsForm(ExactForm):
    problem: Things
    problem_type = Things
    templates = ("families/things",)

    def __init__(self, problem: Things, setting: Setting) -> None:
        super().__init__(problem, setting)
        self.hypothesis_reply = _secret_reply(problem.items)

    @property
    def longest_reply(self) -> int:
        return 12 * len(self.labels)

    def choices(self, state: State) -> Choices:
        return Choices(self.labels, in_rules=True)

    def show_state(self, state: State) -> str:
        return self.say("state")()

    def show_observation(self, step: Step) -> str:
        guess = self.show_action(step.action)
        return self.say("observation")(guess, bool(step.reward[0]), self.facts(step))

    def facts(self, step: Step) -> dict[str, bool]:
        asked = np.flatnonzero(self.problem.facts[step.action[0]])
        return {self.problem.questions[at]: bool(step.observation[0, at]) for at in asked}

    def failed_guess(self, steps: Sequence[Step]) -> str | None:
        return None if steps[-1].reward[0] else self.show_action(steps[-1].action)

    def read_candidate(self, name: str) -> str:
        return self.labels[match_label(name, self.labels)]

    def read_hypothesis(self, reply: Any) -> Array:
        return np.array([match_label(reply.secret, self.labels)])

    def write_hypothesis(self, hypothesis: Array) -> dict[str, Any]:
        return {"secret": self.show_action(hypothesis)}

    def show_hypothesis(self, hypothesis: Array) -> str:
        return self.say("hypothesis")(self.show_action(hypothesis))

    def to_belief(self, posterior: ItemWeights) -> Belief:
        weights = zip(self.labels, posterior.weights[0].tolist(), strict=True)
        return Belief(candidates={item: weight for item, weight in weights if weight})

    def to_posterior(self, belief: Belief) -> ItemWeights:
        """The candidates that it lists, or all items if it lists none."""
        weights = np.array([[belief.candidates.get(item, 0.0) for item in self.labels]])
        return ItemWeights(self.problem, weights if weights.any() else weights + 1)

    def after(self, belief: Belief, steps: Sequence[Step]) -> Belief:
        """The rules alone do not say which items a fact fits."""
        return belief

    def exact_chances(self, evidence: Sequence[Step] | str, names: Sequence[str]) -> Array:
        assert isinstance(evidence, str)
        column = self.problem.facts[:, self.problem.questions.index(evidence)]
        return np.array([float(column[self.labels.index(name)]) for name in names])

    def truth(self, hypothesis: Array) -> Truth:
        return Truth(candidate=self.show_action(hypothesis))

    def losses(self, hypothesis: Array, state: State, actions: Array) -> Array:
        return np.asarray(actions != hypothesis[0], dtype=float)

    def allows(self, belief: Belief, hypothesis: Array) -> bool:
        return self.show_action(hypothesis) in belief.candidates
