"""Prompted baselines, none of which keeps a posterior."""

from typing import Any

from pydantic import BaseModel, PositiveInt

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.kind import AgentKind, Chance
from llmpsrl.agents.prompted.llm_psrl import not_empty
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.text import TextStep
from llmpsrl.llm.question import Question, Role


class _Actor:
    """Asks for each action, showing this episode's steps and whatever it remembers."""

    def __init__(self, context: PromptedContext, method: str) -> None:
        self.context = context
        self.memory: dict[str, Any] = {}
        self.steps: list[TextStep] = []
        self._template = f"{method}/actor"

    async def begin_episode(self) -> None:
        self.steps = []

    async def act(self, state: State) -> Array:
        prior = self.context.form.prior
        return await self.context.choose(
            "actor", self._template, state, prior=prior, steps=self.steps, **self.memory
        )

    async def observe(self, step: Step) -> None:
        self.steps.append(self.context.form.show_step(step))


class InContext(_Actor):
    """Shows each past episode with chance `keep`, drawn afresh every episode.

    This is ICRL (Monea et al. 2024). Keeping every episode gives the naive agent.
    """

    def __init__(self, context: PromptedContext, method: str, keep: float) -> None:
        super().__init__(context, method)
        self._rng, self._keep = context.rng, keep
        self._episodes: list[list[TextStep]] = []

    async def begin_episode(self) -> None:
        await super().begin_episode()
        kept = self._rng.random(len(self._episodes)) < self._keep
        self.memory["history"] = [past for past, k in zip(self._episodes, kept, strict=True) if k]

    async def end_episode(self) -> None:
        if self.steps:
            self._episodes.append(self.steps)


class Advice(BaseModel):
    advice: str


class Reflexion(_Actor):
    """Turns each episode into advice that later ones see (Shinn et al. 2023)."""

    def __init__(self, context: PromptedContext, remembered: int | None) -> None:
        super().__init__(context, "reflexion")
        self._remembered = remembered
        self._advice: list[str] = []
        self.memory["advice"] = self._advice

    async def end_episode(self) -> None:
        if not self.steps:
            return
        prompt = self.context.template("reflexion/reflector", steps=self.steps, advice=self._advice)
        question = Question("reflector", prompt, Advice, lambda reply: not_empty(reply.advice))
        try:
            advice = await self.context.ask(question)
        except NoAnswer as failure:
            self.context.note("warning", f"{failure} This episode leaves no advice.")
            return
        self.context.note("advice", advice)
        self._advice.append(advice)
        if self._remembered:
            del self._advice[: -self._remembered]


class ICRLOptions(Options):
    keep: Chance = 0.5


class ReflexionOptions(Options):
    memory: PositiveInt | None = None
    """How many pieces of advice are kept; all, if left out."""


def _actor(method: str) -> Role:
    return Role("actor", "act", "chooses an action", templates=(f"{method}/actor",))


_REFLECTOR = Role("reflector", "learn", "writes advice", templates=("reflexion/reflector",))

NAIVE = AgentKind(
    "A model sees its whole history and picks an action",
    lambda context, _: InContext(context, "naive", keep=1),
    roles=lambda *_: [_actor("naive")],
    textual=True,
)
REFLEXION = AgentKind(
    "A model turns each episode into advice for later ones",
    lambda context, options: Reflexion(context, options.memory),
    options=ReflexionOptions,
    roles=lambda *_: [_actor("reflexion"), _REFLECTOR],
    textual=True,
)
ICRL = AgentKind(
    "A model sees a random subset of past episodes",
    lambda context, options: InContext(context, "icrl", options.keep),
    options=ICRLOptions,
    roles=lambda *_: [_actor("icrl")],
    textual=True,
)
