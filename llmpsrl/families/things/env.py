"""Guess an item of a table from its facts. An episode is one guess, and costs 1 if it is wrong."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.families.family import Family, LoadedTask, Parameters, Traits
from llmpsrl.families.labels import check_names
from llmpsrl.families.tables.cells import describe
from llmpsrl.families.tables.reader import read_table
from llmpsrl.families.things.problem import Things
from llmpsrl.families.things.text import ThingsForm

MAX_ITEMS, MAX_QUESTIONS = 2000, 200
_YES, _NO = ("yes", "y", "true", "1", "1.0", "x", "✓"), ("no", "n", "false", "0", "0.0")
_CAVEAT = "Exact agents and the mock know the table of facts; language models and no-model do not."


class FactTable(Options):
    questions: Annotated[list[str], Field(min_length=1, max_length=MAX_QUESTIONS)]
    items: Annotated[dict[str, list[int]], Field(min_length=2, max_length=MAX_ITEMS)]
    """For each item, the numbers of the questions whose answer is yes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_names(self.items, "item")
        check_names(self.questions, "question")
        if any(not 0 <= n < len(self.questions) for yes in self.items.values() for n in yes):
            raise ValueError("an item names a question that the table does not have")
        return self


def read_facts(path: Path) -> dict[str, Any]:
    """The column with the fewest answers names the items. Other headings are questions."""
    table = read_table(path, ("thing", "item", "name"))
    lowered = np.strings.lower(table.cells)
    naming = int(np.isin(lowered, (*_YES, *_NO, "")).mean(axis=0).argmin())
    asked = [column for column in range(len(table.names)) if column != naming]
    names, cells = table.cells[:, naming].tolist(), lowered[:, asked]
    yes, no = np.isin(cells, _YES), np.isin(cells, _NO)
    # An empty cell means no only in a table that marks nothing but the yeses.
    for row, column in np.argwhere(~(yes | no | ((cells == "") & ~no.any())))[:1]:
        place = describe(table, row, asked[column])
        raise BadInput(f"{place}. Write yes or no, or remove the column if it is no question.")
    if len(set(names) - {"", *_YES, *_NO}) < 2 or "" in names:
        raise BadInput(f"{path} needs a column with a name in every row, and two items or more.")
    headings = [table.names[column] for column in asked]
    questions = [name if name.endswith(("?", "？")) else f"{name}?" for name in headings]  # noqa: RUF001
    order, items = np.argsort(questions), dict[str, list[int]]()
    for row, name in enumerate(" ".join(name.split()) for name in names):
        facts = np.flatnonzero(yes[row, order]).tolist()
        if items.setdefault(name, facts) != facts:
            raise BadInput(f"{table.place(row)} gives '{name}' other facts than before. Keep one.")
    return {"questions": sorted(questions), "items": dict(sorted(items.items()))}


class ThingsParameters(Parameters):
    table: FactTable

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        named = isinstance(given.get("table"), str)
        return {**given, "table": read_facts(path_of("table"))} if named else given

    def load(self) -> LoadedTask:
        questions, items = self.table.questions, self.table.items
        facts = np.array([np.isin(np.arange(len(questions)), yes) for yes in items.values()])
        problem = Things(tuple(items), tuple(questions), facts)

        def environment(seed: int, trials: range, _: object) -> ThingsEnvironment:
            uniform = Noise(seed, "secret", trials).first(1)[:, 0]
            return ThingsEnvironment(problem, (uniform * len(items)).astype(np.intp))

        return LoadedTask(problem, Traits(horizon=1, game=True, caveats=(_CAVEAT,)), environment)


class ThingsEnvironment:
    episode_over = True

    def __init__(self, problem: Things, secrets: Array) -> None:
        self.truth, self._problem = secrets, problem
        self._unsolved = np.ones(len(secrets), dtype=bool)
        self._state = State(0, np.zeros(len(secrets), dtype=np.intp))

    @property
    def solved(self) -> bool:
        return not self._unsolved.any()

    async def briefing(self) -> Briefing:
        return Briefing(self._problem.items)

    async def reset(self, episode: int) -> State:
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        won = self._unsolved & (action == self.truth)
        self._unsolved &= ~won
        seen = self._problem.feedback(self.truth, action)
        return Step(self._state, action, seen, won * 1.0, self._state), self._unsolved * 1.0

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        return self._unsolved * 1.0, np.zeros(len(self.truth))


THINGS = Family(ThingsParameters, (ThingsForm,))
