"""Prompted baselines, none of which keeps a posterior."""

from pydantic import BaseModel

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.prompted.llm_psrl import not_empty
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.text import TextStep


class _Actor:
    """Asks for each action, showing this episode's steps and whatever it remembers."""

    def __init__(self, context: AgentContext, method: str) -> None:
        assert context.voice is not None
        self.voice = context.voice
        self.memory: dict[str, object] = {}
        self.steps: list[TextStep] = []
        self._template = f"{method}/actor"

    async def begin_episode(self) -> None:
        self.steps = []

    async def act(self, state: State) -> Array:
        prior = self.voice.form.prior
        return await self.voice.choose(
            self._template, state, prior=prior, steps=self.steps, **self.memory
        )

    async def observe(self, step: Step) -> None:
        self.steps.append(self.voice.form.show_step(step))


class InContext(_Actor):
    """Shows each past episode with chance `keep`, drawn afresh every episode.

    This is ICRL (Monea et al. 2024). Keeping every episode gives the naive agent.
    """

    def __init__(self, context: AgentContext, method: str, keep: float) -> None:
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

    def __init__(self, context: AgentContext, remembered: int | None) -> None:
        super().__init__(context, "reflexion")
        self._remembered = remembered
        self._advice: list[str] = []
        self.memory["advice"] = self._advice

    async def end_episode(self) -> None:
        if not self.steps:
            return
        try:
            advice = await self.voice.consult(
                "reflexion/reflector",
                Advice,
                lambda reply: not_empty(reply.advice),
                steps=self.steps,
                advice=self._advice,
            )
        except NoAnswer as failure:
            self.voice.note("warning", f"{failure} This episode leaves no advice.")
            return
        self.voice.note("advice", advice)
        self._advice.append(advice)
        if self._remembered:
            del self._advice[: -self._remembered]
