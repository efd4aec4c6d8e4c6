"""Play a finite-horizon MDP that is given as a table, and score it by its optimal values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from llmpsrl.bayes.planning import backward_induction
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.families.family import LoadedTask, Traits
from llmpsrl.families.labels import labels, shuffles
from llmpsrl.families.tabular.problem import Mdp, Tabular

MAX_TRANSITIONS = 2_000_000
"""The limit on states × actions × states."""
MAX_PLANNING = 500_000_000
"""The limit on that product times the horizon."""
MAX_HORIZON = 10_000
NOISE_SHARE = 0.1
"""The reward noise that agents assume, as a share of the largest reward."""

Horizon = Annotated[int, Field(ge=1, le=MAX_HORIZON)]


class Transition(NamedTuple):
    state: int
    action: int
    probability: float
    next_state: int
    reward: float = 0.0


def check_size(states: int, actions: int, horizon: int) -> None:
    transitions = states * actions * states
    if transitions > MAX_TRANSITIONS or transitions * horizon > MAX_PLANNING:
        raise BadInput(
            f"{states:,} states with {actions:,} actions over {horizon:,} steps are too many to "
            f"solve exactly. States × actions × states may be at most {MAX_TRANSITIONS:,}, and "
            f"{MAX_PLANNING:,} when multiplied by the horizon."
        )


@dataclass(frozen=True, eq=False)
class TrueMdp:
    """The true MDP. The outcomes of a move are the last axis of `(actions, states, outcomes)`."""

    problem: Tabular
    chance: Array
    next_state: Array
    reward: Array
    start: Array
    """`(states,)` probabilities."""
    action_names: Sequence[str] | None
    shuffle_each_state: bool

    @cached_property
    def mdp(self) -> Mdp:
        actions, states, _ = self.chance.shape
        transitions = np.zeros((actions, states, states))
        moves = np.indices(self.chance.shape)[:2]
        np.add.at(transitions, (*moves, self.next_state), self.chance)
        return Mdp(transitions[None], (self.chance * self.reward).sum(axis=-1)[None])

    @cached_property
    def values(self) -> Array:
        """Optimal action values, `(horizon, actions, states)`."""
        return backward_induction(*self.mdp, self.problem.horizon, self.problem.terminal)[:, 0]

    @cached_property
    def gaps(self) -> Array:
        gaps: Array = self.values.max(axis=1, keepdims=True) - self.values
        return gaps

    @cached_property
    def worst(self) -> Array:
        """The value of the worst play, `(horizon, states)`."""
        horizon, terminal = self.problem.horizon, self.problem.terminal
        values = backward_induction(*self.mdp, horizon, terminal, np.minimum)
        worst: Array = values[:, 0].min(axis=1)
        return worst

    @cached_property
    def edges(self) -> Array:
        """Where each outcome ends on one line, on which move m has the interval from 2m to 2m + 1.

        One search then draws the outcomes of any moves.
        """
        cumulative = self.chance.cumsum(axis=-1).reshape(-1, self.chance.shape[-1])
        # The last edge lies in the gap, so that no rounding carries a draw into the next move.
        within = np.where(cumulative < cumulative[:, -1:], cumulative, 1.5)
        return (2 * np.arange(len(within))[:, None] + within).ravel()


def tabular_task(
    states: Sequence[str],
    actions: Sequence[str] | int,
    horizon: int,
    outcomes: Iterable[Transition],
    *,
    start: int | Array = 0,
    terminal: Iterable[int] = (),
    layout: Sequence[tuple[int, int]] | None = None,
    shuffle_each_state: bool = False,
) -> LoadedTask:
    """`actions` is their names, or their number if they should mean nothing."""
    count = actions if isinstance(actions, int) else len(actions)
    check_size(len(states), count, horizon)
    ends = np.isin(np.arange(len(states)), list(terminal))
    moves: dict[tuple[int, int], list[Transition]] = {}
    for outcome in outcomes:
        if outcome.probability > 0 and not ends[outcome.state]:
            moves.setdefault((outcome.action, outcome.state), []).append(outcome)
    # A move that is left out, as in a terminal state, stays where it is and pays nothing.
    chance = np.zeros((count, len(states), max(map(len, moves.values()), default=1)))
    chance[..., 0] = 1
    next_state = np.indices(chance.shape)[1]
    reward = np.zeros_like(chance)
    for move, listed in moves.items():
        slots = (*move, slice(len(listed)))
        _, _, chance[slots], next_state[slots], reward[slots] = zip(*listed, strict=True)
    scale = float(np.abs(reward).max()) or 1.0
    cells = tuple(layout or (divmod(state, 8) for state in range(len(states))))
    problem = Tabular(tuple(states), count, horizon, ends, scale, NOISE_SHARE * scale, cells)
    table = TrueMdp(
        problem,
        chance / chance.sum(axis=-1, keepdims=True),
        next_state,
        reward,
        np.arange(len(states)) == start if isinstance(start, int) else start,
        None if isinstance(actions, int) else actions,
        shuffle_each_state,
    )
    traits = Traits(horizon=horizon, beside=("psrl", "greedy"))
    return LoadedTask(
        problem, traits, lambda seed, trials, _: TabularEnvironment(table, seed, trials)
    )


class TabularEnvironment:
    solved = None

    def __init__(self, table: TrueMdp, seed: int, trials: range) -> None:
        problem = table.problem
        states = len(problem.states)
        shuffle = shuffles(seed, trials, problem.actions, states if table.shuffle_each_state else 1)
        self.episode_over = False
        self._table = table
        self._labels = labels(seed, table.action_names, shuffle[0, 0])
        self._moves = shuffle * states + np.arange(states)[:, None]
        """`(trials, states, actions)`: each move's index in the flattened (actions, states)."""
        self._trial = np.arange(len(trials))
        self._noise = Noise(seed, "transitions", trials)
        self._starts = Noise(seed, "start", trials)
        self._first_states = table.start.cumsum() / table.start.sum()
        self._gaps = table.gaps.reshape(problem.horizon, -1)
        self._next_states, self._rewards = table.next_state.ravel(), table.reward.ravel()
        self._can_end = bool(problem.terminal.any())
        self._draw = 0

    @property
    def truth(self) -> Mdp:
        transitions, rewards = self._table.mdp
        moves = self._moves.transpose(0, 2, 1)
        return Mdp(transitions.reshape(rewards.size, -1)[moves], rewards.ravel()[moves])

    async def briefing(self) -> Briefing:
        return Briefing(self._labels)

    async def reset(self, episode: int) -> State:
        self._draw = episode * self._table.problem.horizon
        self._state = State(0, self._first_states.searchsorted(self._starts[episode], "right"))
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        table, state = self._table, self._state
        move = self._moves[self._trial, state.value, action]
        noise = self._noise[self._draw + state.step]
        outcome = table.edges.searchsorted(move + move + noise, "right")
        reached = self._next_states[outcome]
        self._state = State(state.step + 1, reached)
        self.episode_over = self._state.step == table.problem.horizon or (
            self._can_end and bool(table.problem.terminal[reached].all())
        )
        step = Step(state, action, reached, self._rewards[outcome], self._state)
        return step, self._gaps[state.step][move]

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        step, state = self._state
        worst = self._table.worst[step, state]
        return self._table.values[step].max(axis=0)[state] - worst, np.minimum(worst, 0)
