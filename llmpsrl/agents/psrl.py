"""Posterior sampling for reinforcement learning (Strens 2000; Osband, Russo and Van Roy 2013).

Exact roles make this exact PSRL. Prompted roles make it LLM-PSRL (Arumugam and Griffiths,
arXiv:2504.20997).
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from llmpsrl.core.protocols import Array, State, Step

BeliefT = TypeVar("BeliefT")

Policy = Callable[[State], Awaitable[Array]]
Updater = Callable[[BeliefT, Sequence[Step]], Awaitable[BeliefT]]
Sampler = Callable[[BeliefT], Awaitable[Any]]
Planner = Callable[[Any], Awaitable[Policy]]


@dataclass
class PSRL(Generic[BeliefT]):
    belief: BeliefT
    updater: Updater[BeliefT]
    sampler: Sampler[BeliefT]
    planner: Planner
    update_each_step: bool = False
    episodes_left: float = math.inf
    """Nothing reads what is learnt in the last episode, so that is not paid for."""
    unlearnt: list[Step] = field(default_factory=list)

    async def begin_episode(self) -> None:
        self.episodes_left -= 1
        hypothesis = await self.sampler(self.belief)
        self.policy = await self.planner(hypothesis)

    async def act(self, state: State) -> Array:
        return await self.policy(state)

    async def observe(self, step: Step) -> None:
        self.unlearnt.append(step)
        if self.update_each_step and self.episodes_left:
            await self._learn()

    async def end_episode(self) -> None:
        await self._learn()

    async def _learn(self) -> None:
        if self.unlearnt:
            self.belief = await self.updater(self.belief, self.unlearnt)
            self.unlearnt = []


@dataclass(kw_only=True)
class ReadablePSRL(PSRL[BeliefT]):
    """PSRL whose belief a person can read and change."""

    write: Callable[[BeliefT], str]
    read: Callable[[str], BeliefT]

    async def prepare(self) -> None:
        """Complete the belief before it is sampled or updated, where that takes a model call."""

    def include(self, actions: Collection[str], tried: Counter[str]) -> None:
        """Make room in the belief for evidence on `actions`. `tried` counts all so far."""

    def show_belief(self) -> str:
        return self.write(self.belief)

    def edit_belief(self, text: str) -> None:
        self.belief = self.read(text)
