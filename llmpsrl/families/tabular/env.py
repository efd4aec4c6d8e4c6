"""The tabular tasks: a user's own table, and three classic tests of deep exploration."""

import math
from collections.abc import Iterator
from itertools import chain, product
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from llmpsrl.core.errors import suggest
from llmpsrl.core.options import Options
from llmpsrl.families.family import Family, LoadedTask, Parameters, Reward
from llmpsrl.families.tabular.mdp import Horizon, Transition, check_size, tabular_task
from llmpsrl.families.tabular.text import TabularForm

_SUM_TOLERANCE = 0.0011  # Three thirds written as 0.333 are meant to sum to 1.


def _numbered(count: int) -> list[str]:
    return [str(state + 1) for state in range(count)]


class RiverSwim(Parameters):
    """Swim against the current to a large reward, or drift to a tiny one (Strehl, Littman 2008)."""

    states: Annotated[int, Field(ge=2, le=1000)] = 3
    horizon: Horizon = 6

    def completed(self) -> Self:
        # The swim gains a state in about three steps, so five a state leave time at the far end.
        grown = {"horizon": max(6, 5 * self.states - 10)}
        return self.model_copy(update=grown | self.model_dump(exclude_unset=True))

    def load(self) -> LoadedTask:
        return tabular_task(_numbered(self.states), 2, self.horizon, self._outcomes())

    def _outcomes(self) -> Iterator[Transition]:
        left, right, last = 0, 1, self.states - 1
        for state in range(self.states):
            yield Transition(state, left, 1, max(state - 1, 0), 0.005 * (state == 0))
            current = {1: 0.35, 0: 0.6, -1: 0.05}
            if state in (0, last):
                current = {1: 0.6, 0: 0.4} if state == 0 else {0: 0.6, -1: 0.4}
            for shift, probability in current.items():
                yield Transition(state, right, probability, state + shift, float(state == last))


class Chain(Parameters):
    """Go forward to a large reward, or return for a small one; actions slip (Strens 2000)."""

    states: Annotated[int, Field(ge=2, le=1000)] = 5
    horizon: Horizon = 12
    slip: Annotated[float, Field(ge=0, le=1)] = 0.2

    def completed(self) -> Self:
        # At a fixed slip, a long chain is crossed too seldom for any horizon to repay the attempt.
        grown = {"horizon": max(12, 3 * self.states - 3), "slip": min(0.2, 1 / self.states)}
        return self.model_copy(update=grown | self.model_dump(exclude_unset=True))

    def load(self) -> LoadedTask:
        return tabular_task(_numbered(self.states), 2, self.horizon, self._outcomes())

    def _outcomes(self) -> Iterator[Transition]:
        last = self.states - 1
        for state in range(self.states):
            ahead = min(state + 1, last)
            for action, forward in enumerate((1 - self.slip, self.slip)):
                yield Transition(state, action, forward, ahead, 10.0 * (state == last))
                yield Transition(state, action, 1 - forward, 0, 2.0)


class DeepSea(Parameters):
    """Only going right at every step, at a small cost, finds the reward (Osband et al. 2019).

    The states are the cells that can be reached: row r has r of them.
    """

    size: Annotated[int, Field(ge=2, le=44)] = 4

    def load(self) -> LoadedTask:
        cells = [(row, column) for row in range(self.size) for column in range(row + 1)]
        index = {cell: state for state, cell in enumerate(cells)}
        outcomes = []
        for state, (row, column) in enumerate(cells):
            treasure = float(column == self.size - 1)
            left = index.get((row + 1, max(column - 1, 0)), 0)
            right = index.get((row + 1, column + 1), 0)
            outcomes.append(Transition(state, 0, 1, left))
            outcomes.append(Transition(state, 1, 1, right, treasure - 0.01 / self.size))
        names = [f"r{row + 1}c{column + 1}" for row, column in cells]
        return tabular_task(names, 2, self.size, outcomes, layout=cells, shuffle_each_state=True)


class MoveRow(Options):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    state: str
    action: str
    to: dict[str, Annotated[float, Field(ge=0, le=1)]]
    """The probability of each next state. One name alone has probability 1."""
    reward: Reward = 0
    reward_on: dict[str, Reward] = Field(default_factory=dict)
    """Paid as well, on reaching a state."""

    @field_validator("to", mode="before")
    @classmethod
    def _certain(cls, to: Any) -> Any:
        return {str(to): 1} if isinstance(to, str | int) else to


class TabularParameters(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    states: Annotated[list[str], Field(min_length=1)]
    actions: Annotated[list[str], Field(min_length=2)]
    horizon: Horizon
    start: str | None = None
    """The first of `states` if left out."""
    terminal: list[str] = Field(default_factory=list)
    moves: list[MoveRow]

    @field_validator("terminal", mode="before")
    @classmethod
    def _several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str | int) else names

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.load()
        return self

    def load(self) -> LoadedTask:
        states, actions = _Names(self.states, "state"), _Names(self.actions, "action")
        check_size(len(states.names), len(actions.names), self.horizon)
        start = states.find(self.start or self.states[0], "start")
        terminal = {states.find(name, "terminal") for name in self.terminal}
        if start in terminal:
            raise ValueError("an episode cannot start in a terminal state")
        table: dict[tuple[int, int], list[Transition]] = {}
        for number, move in enumerate(self.moves, start=1):
            where = f"move {number} (state '{move.state}', action '{move.action}')"
            pair = states.find(move.state, where), actions.find(move.action, where)
            outcomes = _outcomes(move, pair, states, where)
            if pair[0] in terminal:
                raise ValueError(f"{where} leaves a terminal state. Remove it")
            if table.setdefault(pair, outcomes) != outcomes:
                raise ValueError(f"{where} contradicts an earlier move. Keep one")
        pairs = product(enumerate(states.names), enumerate(actions.names))
        for (state, name), (action, label) in pairs:
            if state not in terminal and (state, action) not in table:
                raise ValueError(
                    f"no move says what '{label}' does in state '{name}'. "
                    "Add one, or list the state under `terminal`"
                )
        every = chain.from_iterable(table.values())
        return tabular_task(
            states.names, actions.names, self.horizon, every, start=start, terminal=terminal
        )


class _Names:
    """A list of distinct names, looked up without regard to case."""

    def __init__(self, names: list[str], what: str) -> None:
        spellings: dict[str, str] = {}
        for name in map(str.strip, names):
            spellings.setdefault(name.casefold(), name)
        if "" in spellings:
            raise ValueError(f"every {what} needs a name")
        self.names, self._what = list(spellings.values()), what
        self._index = {folded: index for index, folded in enumerate(spellings)}

    def find(self, name: str, where: str) -> int:
        index = self._index.get(name.strip().casefold())
        if index is None:
            hint = suggest(name, self.names)
            raise ValueError(f"{where}: '{name}' is not among the {self._what}s. {hint}")
        return index


def _outcomes(move: MoveRow, pair: tuple[int, int], states: _Names, where: str) -> list[Transition]:
    """A move's transitions, sorted by state so that the order of a table's keys changes no draw."""
    chances = sorted((states.find(name, where), chance) for name, chance in move.to.items())
    if abs((total := math.fsum(move.to.values())) - 1) > _SUM_TOLERANCE:
        raise ValueError(f"{where}: the probabilities sum to {total:g}, not 1")
    bonus = {states.find(name, where): paid for name, paid in move.reward_on.items()}
    if unreached := bonus.keys() - dict(chances).keys():
        name = states.names[min(unreached)]
        raise ValueError(f"{where}: `reward_on` names '{name}', which is not in `to`")
    return [Transition(*pair, chance, to, move.reward + bonus.get(to, 0)) for to, chance in chances]


TABULAR = Family(
    TabularParameters, (TabularForm,), {"riverswim": RiverSwim, "chain": Chain, "deepsea": DeepSea}
)
