"""The warm-up that contextual agents share: a few pulls of every arm before any choice."""

from typing import Annotated

import numpy as np
from pydantic import Field

from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent, Array, State, Step


class WarmupOptions(Options):
    warmup: Annotated[int, Field(ge=0, le=1_000_000)] = 5
    """How many times each arm is pulled before the agent chooses."""


class WarmedUp:
    """`agent` learns from every step, and acts once it has observed `pulls` pulls of each arm.

    The arms take turns in index order. Environments shuffle them for each trial, so every agent
    starts a trial from the very same observations.
    """

    def __init__(self, agent: Agent, trials: int, arms: int, pulls: int) -> None:
        self._agent = agent
        self._pulls_left = np.full((trials, arms), pulls)
        self._trial = np.arange(trials)
        self._warm = not pulls

    async def begin_episode(self) -> None:
        await self._agent.begin_episode()

    async def act(self, state: State) -> Array:
        if self._warm:
            return await self._agent.act(state)
        turn: Array = self._pulls_left.argmax(axis=1)
        cold = self._pulls_left.max(axis=1) > 0
        return turn if cold.all() else np.where(cold, turn, await self._agent.act(state))

    async def observe(self, step: Step) -> None:
        if not self._warm:
            self._pulls_left[self._trial, step.action] -= 1
            self._warm = self._pulls_left.max() <= 0
        await self._agent.observe(step)

    async def end_episode(self) -> None:
        await self._agent.end_episode()
