"""Finite sets of hypotheses as text."""

from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, create_model

from llmpsrl.bayes.belief import Belief
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.finite.problem import Finite, RowWeights
from llmpsrl.families.text import ExactForm, Setting, Truth, rounded
from llmpsrl.llm.replies import match_label


@lru_cache(maxsize=16)
def _named_reply(names: tuple[str, ...]) -> type[BaseModel]:
    enum: dict[str, Any] = {"enum": list(names)}
    return create_model("Hypothesis", hypothesis=(str, Field(json_schema_extra=enum)))


class FiniteForm(ExactForm):
    problem: Finite
    problem_type = Finite
    templates = ("families/finite",)

    def __init__(self, problem: Finite, setting: Setting) -> None:
        super().__init__(problem, setting)
        self.hypothesis_reply = _named_reply(problem.names)

    @property
    def longest_reply(self) -> int:
        return 20 * self.problem.hypotheses

    def show_state(self, state: State) -> str:
        return self.say("state")()

    def show_observation(self, step: Step) -> str:
        return self.say("observation")(self.show_action(step.action), rounded(step.reward[0], 6))

    def read_hypothesis(self, reply: Any) -> Array:
        return self.problem.certain(np.array([match_label(reply.hypothesis, self.problem.names)]))

    def write_hypothesis(self, hypothesis: Array) -> dict[str, Any]:
        return {"hypothesis": self.problem.names[hypothesis[0].argmax()]}

    def show_hypothesis(self, hypothesis: Array) -> str:
        return self.say("hypothesis")(self.problem.names[hypothesis[0].argmax()])

    def read_candidate(self, name: str) -> str:
        return self.problem.names[match_label(name, self.problem.names)]

    def to_belief(self, posterior: RowWeights) -> Belief:
        chances = zip(self.problem.names, posterior.mean()[0].tolist(), strict=True)
        return Belief(candidates={name: chance for name, chance in chances if chance})

    def to_posterior(self, belief: Belief) -> RowWeights:
        """The candidates that it lists, or failing those all that it has not ruled out."""
        names, prior = self.problem.names, self.problem.chances
        left = np.array([name not in belief.ruled_out for name in names])
        listed = np.array([belief.candidates.get(name, 0.0) for name in names])
        weights = next(each for each in (listed * left, prior * left, prior) if each.any())
        return RowWeights(self.problem, weights[None] / weights.max())

    def truth(self, hypothesis: Array) -> Truth:
        return Truth(candidate=self.problem.names[hypothesis[0].argmax()])

    def losses(self, hypothesis: Array, state: State, actions: Array) -> Array:
        rewards = hypothesis[0] @ self.problem.rewards
        return np.asarray(rewards.max() - rewards[actions])

    def allows(self, belief: Belief, hypothesis: Array) -> bool:
        return self.truth(hypothesis).candidate in belief.candidates

    def scene(self) -> dict[str, Any]:
        return {"board": "bandit", "arms": list(self.labels)}

    def sketch(self, step: Step, posterior: RowWeights) -> dict[str, Any]:
        means = posterior.mean()[0] @ self.problem.rewards
        return {"arm": int(step.action[0]), "means": list(map(rounded, means.tolist()))}
