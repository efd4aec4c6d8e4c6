"""The text form: one trial of a problem as a language model reads and answers it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.constraints import Spelling
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.families.problem import Hypothesis, Problem, Solvable
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.replies import match_label


@dataclass(frozen=True)
class Setting:
    """The text that goes with one trial's rules: description, prior, briefing and templates."""

    description: str
    prior: str | None
    """If None, the family states its exact prior."""
    briefing: Briefing
    prompts: Prompts


class TextStep(NamedTuple):
    state: str
    action: str
    observation: str
    reward: float


class Choices(NamedTuple):
    """What an action may be: one of `labels`, a match for `pattern`, or else any text."""

    labels: tuple[str, ...] = ()
    pattern: str | None = None
    in_rules: bool = False
    """The rules list the labels, which are too many to repeat at each step."""


class Truth(BaseModel):
    """A hidden instance, under the names that a belief gives its parts."""

    means: dict[str, float] = {}
    chances: dict[str, dict[str, float]] = {}
    secret: str | None = None
    candidate: str | None = None


class TextForm(ABC):
    problem: Problem
    problem_type: type
    templates: tuple[str, ...]
    """The templates of its wording, the main one first. `families/NAME` is `NAME/wording.jinja`."""
    hypothesis_reply: type[BaseModel]
    """The schema in which a sampler states a hypothesis."""
    spelling: Spelling | None = None
    """The shape of what is hidden, if that is a string of symbols."""

    def __init__(self, problem: Any, setting: Setting) -> None:
        self.problem = problem
        self.labels = setting.briefing.labels
        self.prompts = setting.prompts
        rules = self.say("rules")(problem, self.labels)
        self.description = "\n\n".join(
            filter(None, (setting.description, setting.briefing.text, rules))
        )
        self.prior = setting.prior or self.say("prior")(problem, self.labels)
        self.has_own_prior = bool(setting.prior)
        self.setting = setting
        self.hypothesis_format = self.say("hypothesis_format")(problem)

    @property
    def longest_reply(self) -> int:
        """The tokens that a whole hypothesis or belief may take, where that grows with the task."""
        return 0

    def say(self, macro: str) -> Callable[..., str]:
        return self.prompts.macro(self.templates[0], macro)

    def choices(self, state: State) -> Choices:
        return Choices(self.labels)

    def read_action(self, state: State, text: str) -> Array:
        """Raises `InvalidReply` for an action that the rules do not allow."""
        return np.array([match_label(text, self.labels)])

    def show_action(self, action: Array) -> str:
        return self.labels[int(action[0])]

    def show_step(self, step: Step) -> TextStep:
        state, action = self.show_state(step.state), self.show_action(step.action)
        return TextStep(state, action, self.show_observation(step), rounded(step.reward[0], 6))

    @abstractmethod
    def show_state(self, state: State) -> str: ...

    @abstractmethod
    def show_observation(self, step: Step) -> str: ...

    @abstractmethod
    def read_hypothesis(self, reply: Any) -> Hypothesis:
        """Read a `hypothesis_reply`. Raises `InvalidReply` if it describes no environment."""

    @abstractmethod
    def show_hypothesis(self, hypothesis: Hypothesis) -> str: ...

    def public_belief(self) -> Belief:
        """The family's prior, limited to what its prose shows a model."""
        return Belief()

    def read_candidate(self, name: str) -> str:
        """A candidate's canonical spelling. Raises `InvalidReply` if the rules do not allow it."""
        return " ".join(name.split())

    @abstractmethod
    def draw(self, belief: Belief, rng: np.random.Generator) -> Hypothesis:
        """One hypothesis from `belief` alone, all of whose candidates are taken as possible."""

    def facts(self, step: Step) -> dict[str, bool] | None:
        """The observation as answers to yes-or-no questions, if that is what it is made of."""
        return None

    def failed_guess(self, steps: Sequence[Step]) -> str | None:
        """The candidate that an episode played in full, which would have ended the game."""
        return None

    def scene(self) -> dict[str, Any]:
        """JSON from which a screen can draw the empty board. `board` says which kind."""
        return {"board": "transcript"}

    def sketch(self, step: Step, posterior: Any) -> dict[str, Any]:
        """JSON from which a screen can draw a step. `posterior` has seen it, if there is one."""
        return {}


class ExactForm(TextForm):
    """The text form of a problem with exact roles. The mock and audits use their answers."""

    problem: Solvable
    hides_prior = False
    """The exact prior is a list that a model is not shown."""

    @abstractmethod
    def write_hypothesis(self, hypothesis: Hypothesis) -> dict[str, Any]:
        """The JSON of a `hypothesis_reply`."""

    @abstractmethod
    def to_belief(self, posterior: Any) -> Belief: ...

    @abstractmethod
    def to_posterior(self, belief: Belief) -> Any:
        """The exact posterior that `belief` states. What it leaves out keeps its prior."""

    @abstractmethod
    def truth(self, hypothesis: Hypothesis) -> Truth: ...

    @abstractmethod
    def losses(self, hypothesis: Hypothesis, state: State, actions: Array) -> Array:
        """The value that each of several actions loses in a state, if the hypothesis is true."""

    def after(self, belief: Belief, steps: Sequence[Step]) -> Belief:
        """The belief after feedback that is read by the public rules alone."""
        posterior = self.to_posterior(belief)
        posterior.update(steps)
        return replace(self.to_belief(posterior), notes=belief.notes, learnt=belief.learnt)

    def exact_prior(self, names: Sequence[str]) -> Array:
        """The true weight of each candidate before any feedback. No agent may read it."""
        prior = self.to_belief(self.problem.prior(1)).candidates
        return np.array([prior.get(name, 0.0) for name in names])

    def exact_chances(self, evidence: Sequence[Step] | str, names: Sequence[str]) -> Array:
        """Under each candidate, the chance of steps or of a yes. No agent may read it."""
        assert not isinstance(evidence, str)
        left = ExactForm.after(self, Belief(), evidence).candidates
        return np.array([float(name in left) for name in names])

    def allows(self, belief: Belief, hypothesis: Hypothesis) -> bool:
        """Whether the hypothesis is possible under the belief."""
        return True

    def public_belief(self) -> Belief:
        return self.to_belief(self.problem.prior(1))

    def draw(self, belief: Belief, rng: np.random.Generator) -> Hypothesis:
        return self.to_posterior(belief).sample(rng)


def rounded(number: float, digits: int = 4) -> float:
    """Round to `digits` significant digits. A whole number prints as `1`, not `1.0`."""
    short = float(f"{number:.{digits}g}")
    return int(short) if short.is_integer() and abs(short) < 1e15 else short
