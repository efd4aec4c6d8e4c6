"""Open-ended diagnosis, where one model plays the person and another judges each suggestion.

After the customer-service task of Arumugam and Griffiths (arXiv:2504.20997).
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, Field

from llmpsrl.core.files import SHIPPED_TASKS
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.envs.family import Parameters, Services, Traits, World
from llmpsrl.envs.scenarios import Scenario, distinct, read_scenarios
from llmpsrl.problems.open import Open, Situation, boxed

_TEMPLATES = {"world": "simulated/world", "judge": "simulated/judge"}
_CAVEAT = "Models play the world and judge success, so results depend on those models too."
_SHIPPED_ORIGIN = "The shipped scenarios are model-written."


class Said(BaseModel):
    reply: str


class Verdict(BaseModel):
    reason: str
    solved: bool


class SimulatedParameters(Parameters):
    scenarios: Annotated[list[Scenario], Field(min_length=1), AfterValidator(distinct)]
    origin: str | None = None
    """Who wrote the scenarios. Reports repeat it."""

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        if not isinstance(given.get("scenarios"), str):
            return given
        path = path_of("scenarios")
        origin = {"origin": _SHIPPED_ORIGIN} if path.resolve().parent == SHIPPED_TASKS else {}
        return {**origin, **given, "scenarios": read_scenarios(path)}

    def world(self) -> World:
        def environment(seed: int, trials: range, services: Services | None) -> "Conversation":
            assert services is not None
            # Every scenario is played once before any is played twice.
            lap, place = divmod(trials.start, len(self.scenarios))
            order = generator(seed, "scenarios", lap).permutation(len(self.scenarios))
            return Conversation(self.scenarios[order[place]], services)

        caveats = (_CAVEAT, self.origin) if self.origin else (_CAVEAT,)
        traits = Traits(horizon=1, reference=None, beside=(), game=True, caveats=caveats)
        return World(Open(horizon=1, free_text=True), traits, environment, _TEMPLATES)


class Conversation:
    episode_over = True

    def __init__(self, scenario: Scenario, services: Services) -> None:
        self.truth = scenario.fault
        self.solved = False
        self._ask = services.ask
        self._values = {**scenario.model_dump(), "description": services.story}
        self._complaint = scenario.complaint
        self._state = State(0, boxed(Situation("")))

    async def briefing(self) -> Briefing:
        return Briefing(text=f'"{self._complaint}"')

    async def reset(self, episode: int) -> State:
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        values = {**self._values, "action": str(action[0])}
        self.solved = await self._ask(_TEMPLATES["judge"], Verdict, lambda v: v.solved, **values)
        said = ""
        if not self.solved:
            # The person never sees the fix, and so cannot let it slip.
            del values["fix"]
            said = await self._ask(_TEMPLATES["world"], Said, lambda s: s.reply, **values)
        reward = np.array([float(self.solved)])
        return Step(self._state, action, boxed(said), reward, self._state), 1 - reward

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        return np.ones(1), np.zeros(1)
