"""Text forms whose hypotheses are prose."""

import numpy as np
from pydantic import BaseModel

from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.conjugate import Dirichlet
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.open.problem import Open, boxed
from llmpsrl.families.text import Choices, TextForm, rounded
from llmpsrl.llm.replies import match_label

_PROSE = "families/open"


class Hypothesis(BaseModel):
    hypothesis: str


class ProseForm(TextForm):
    """A text form whose hypotheses are prose."""

    hypothesis_reply = Hypothesis

    def read_hypothesis(self, reply: Hypothesis) -> str:
        return self._said(reply.hypothesis)

    def draw(self, belief: Belief, rng: np.random.Generator) -> str:
        candidate = belief.draw_candidate(rng) if belief.candidates else ""
        chances = {name: rounded(rng.beta(*rate), 3) for name, rate in belief.rates.items()}
        means = {name: rounded(rng.normal(q.mean, q.sd)) for name, q in belief.quantities.items()}
        shares = {}
        for name, counts in belief.frequencies.items():
            drawn = Dirichlet(np.array(list(counts.values()), dtype=float)).sample(rng)
            shares[name] = dict(zip(counts, drawn.round(3).tolist(), strict=True))
        say = self.prompts.macro(_PROSE, "drawn")
        return say(candidate, chances, shares, means, belief.notes + belief.learnt)

    def _said(self, text: str) -> str:
        if not text.strip():
            raise InvalidReply(self.prompts.macro(_PROSE, "empty")())
        return text.strip()


class OpenForm(ProseForm):
    problem: Open
    problem_type = Open
    templates = (_PROSE,)

    def choices(self, state: State) -> Choices:
        return Choices(state.value[0].actions)

    def read_action(self, state: State, text: str) -> Array:
        actions = state.value[0].actions
        return boxed(actions[match_label(text, actions)] if actions else self._said(text))

    def show_action(self, action: Array) -> str:
        return str(action[0])

    def show_state(self, state: State) -> str:
        return str(state.value[0].text)

    def show_observation(self, step: Step) -> str:
        return str(step.observation[0])

    def show_hypothesis(self, hypothesis: str) -> str:
        return hypothesis
