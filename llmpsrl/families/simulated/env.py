"""Open-ended diagnosis, where one model plays the person and another judges each suggestion.

After the customer-service task of Arumugam and Griffiths (arXiv:2504.20997).
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import SHIPPED_TASKS
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.families.family import Family, LoadedTask, Parameters, Services, Traits
from llmpsrl.families.open.problem import Open, Situation, boxed
from llmpsrl.families.open.text import OpenForm
from llmpsrl.families.tables.reader import read_table
from llmpsrl.llm.question import Question, Role, Template

Cell = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Scenario(Options):
    complaint: Cell
    fault: Cell
    fix: Cell


_COLUMNS = tuple(Scenario.model_fields)


def distinct(scenarios: list[Scenario]) -> list[Scenario]:
    """The distinct scenarios, sorted so that the order of the rows changes no draw."""
    found: dict[tuple[str, ...], Scenario] = {}
    for scenario in scenarios:
        found.setdefault(tuple(text.casefold() for _, text in scenario), scenario)
    return [found[key] for key in sorted(found)]


def read_scenarios(path: Path) -> list[Scenario]:
    """The rows under the header `complaint, fault, fix`."""
    table = read_table(path, _COLUMNS)
    columns = table.find(*_COLUMNS)
    if len(columns) != len(_COLUMNS):
        raise BadInput(f"{path} has no header row with the columns {', '.join(_COLUMNS)}.")
    cells = table.cells[:, columns]
    for row, column in np.argwhere(cells == "")[:1]:
        empty = f"{table.place(row)}: the {_COLUMNS[column]} is empty."
        raise BadInput(f"{empty} Fill it in, or remove the row.")
    return [Scenario(**dict(zip(_COLUMNS, row, strict=True))) for row in cells.tolist()]


_WORLD = Role("world", templates=("simulated/world",))
_JUDGE = Role("judge", templates=("simulated/judge",))
_CAVEAT = "Models play the world and judge success, so results depend on those models too."
_SHIPPED_ORIGIN = "The shipped scenarios are model-written."


class Said(BaseModel):
    reply: str


class Verdict(BaseModel):
    model_config = ConfigDict(json_schema_extra={"required": ["reason", "solved"]})

    reason: str = Field(default_factory=str)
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

    def load(self) -> LoadedTask:
        def environment(seed: int, trials: range, services: Services | None) -> "Conversation":
            assert services is not None
            # Every scenario is played once before any is played twice.
            lap, place = divmod(trials.start, len(self.scenarios))
            order = generator(seed, "scenarios", lap).permutation(len(self.scenarios))
            return Conversation(self.scenarios[order[place]], services)

        caveats = (_CAVEAT, self.origin) if self.origin else (_CAVEAT,)
        traits = Traits(horizon=1, reference=None, beside=(), game=True, caveats=caveats)
        return LoadedTask(Open(horizon=1, free_text=True), traits, environment, (_WORLD, _JUDGE))


class Conversation:
    episode_over = True

    def __init__(self, scenario: Scenario, services: Services) -> None:
        self.truth = scenario.fault
        self.solved = False
        self._ask = services.ask
        self._values = {**scenario.model_dump(), "description": services.description}
        self._complaint = scenario.complaint
        self._state = State(0, boxed(Situation("")))

    async def briefing(self) -> Briefing:
        return Briefing(text=f'"{self._complaint}"')

    async def reset(self, episode: int) -> State:
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        values = {**self._values, "action": str(action[0])}
        prompt = Template(_JUDGE.templates[0], **values)
        self.solved = await self._ask(Question(_JUDGE.name, prompt, Verdict, lambda v: v.solved))
        said = ""
        if not self.solved:
            # The simulated person never sees the fix, and so cannot reveal it.
            del values["fix"]
            prompt = Template(_WORLD.templates[0], **values)
            said = await self._ask(Question(_WORLD.name, prompt, Said, lambda s: s.reply))
        reward = np.array([float(self.solved)])
        return Step(self._state, action, boxed(said), reward, self._state), 1 - reward

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        return np.ones(1), np.zeros(1)


SIMULATED = Family(SimulatedParameters, (OpenForm,), templates=_WORLD.templates + _JUDGE.templates)
