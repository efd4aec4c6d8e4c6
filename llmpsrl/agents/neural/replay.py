"""A bounded memory of transitions for each trial, in which repeats are merged.

A move is an action in one state at one step, and a transition is a move with one of its outcomes.
Every move counts the same in the loss, however often it was made, so a move that was tried once
is not outweighed by a frequent one. Its outcomes count by their frequencies, so Q-learning still
converges to the same values.
"""

import math
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from llmpsrl.core.protocols import Array

_Key = tuple[int, bytes, int]


class Transitions(NamedTuple):
    """Each is `(trials, transitions, ...)`."""

    step: Array
    state: Array
    action: Array
    outcome: Array
    """The number of the next state."""
    reward: Array
    """Averaged over repeats."""
    signature: Array
    """Standard normal draws, made once for each visit. Averaged over repeats."""


@dataclass(slots=True)
class _Move:
    key: _Key
    visits: float = 0
    slots: dict[int, int] = field(default_factory=dict)
    """Where each of its outcomes is kept."""


class _Directory:
    """Finds one trial's transitions in a ring of slots."""

    def __init__(self, capacity: int) -> None:
        self.owners: list[_Move] = []
        """The move in each slot."""
        self._moves: dict[_Key, _Move] = {}
        self._capacity = capacity
        self._next = 0

    def visit(self, key: _Key, outcome: int) -> tuple[int, bool]:
        """The transition's slot, and whether it was there before."""
        move = self._moves.get(key)
        if move and outcome in move.slots:
            move.visits += 1
            return move.slots[outcome], True
        slot, self._next = self._next, (self._next + 1) % self._capacity
        if slot < len(self.owners):
            self._forget(self.owners[slot])
        move = self._moves.setdefault(key, _Move(key))
        move.visits += 1
        move.slots[outcome] = slot
        self.owners[slot : slot + 1] = [move]
        return slot, False

    def _forget(self, move: _Move) -> None:
        """Drop the whole move, or its other outcomes would seem likelier than they are."""
        if self._moves.get(move.key) is move:
            del self._moves[move.key]
        move.visits = math.inf  # So its other slots have no weight until they are reused.


class Replay:
    """The replay memory. When it is full, a new transition replaces the oldest."""

    def __init__(self, trials: int, capacity: int) -> None:
        self._directories = [_Directory(capacity) for _ in range(trials)]
        self._capacity = capacity
        self._visits = np.zeros((trials, 0))
        self._columns: list[Array] = []

    def __len__(self) -> int:
        """The most transitions that any trial holds."""
        return max(len(directory.owners) for directory in self._directories)

    def add(self, episode: Transitions, played: Array) -> None:
        """played: `(trials, steps)`, false where a trial's episode was over already."""
        trials = played.nonzero()[0]
        new = Transitions(*(values[played] for values in episode))
        states = (state.tobytes() for state in new.state)
        digests = (blake2b(state, digest_size=16).digest() for state in states)
        keys = zip(new.step.tolist(), digests, new.action.tolist(), strict=True)
        visits_made = zip(trials.tolist(), keys, new.outcome.tolist(), strict=True)
        found = [self._directories[t].visit(key, outcome) for t, key, outcome in visits_made]
        slots, repeated = np.array(found, dtype=np.intp).reshape(-1, 2).T
        self._make_room(episode)
        places = trials, slots
        self._visits[places] = visits = self._visits[places] * repeated + 1
        *labels, rewards, signatures = self._columns
        for column, values in zip(labels, new, strict=False):
            column[places] = values
        for column, values in ((rewards, new.reward), (signatures, new.signature)):
            mean = column[places].T * repeated
            column[places] = (mean + (values.T - mean) / visits).T

    def sample(self, most: int, rng: np.random.Generator) -> tuple[Transitions, Array]:
        """Transitions and their weights. A trial that holds no more than `most` gives them all."""
        held = np.array([[len(directory.owners)] for directory in self._directories])
        rows = np.arange(min(most, len(self)))
        drawn = rng.integers(held, size=(len(held), len(rows)))
        slots = np.where(held > most, drawn, rows % held)
        places = np.arange(len(held))[:, None], slots
        visits_of_move = [
            [directory.owners[slot].visits for slot in row]
            for directory, row in zip(self._directories, slots.tolist(), strict=True)
        ]
        weights = (rows < held) * self._visits[places] / visits_of_move
        return Transitions(*(column[places] for column in self._columns)), weights

    def _make_room(self, like: Transitions) -> None:
        room = self._visits.shape[1]
        if len(self) <= room:
            return
        if not self._columns:
            like = like._replace(reward=like.reward.astype(float))
            self._columns = [values[:, :0] for values in like]
        more = min(2 * len(self), self._capacity) - room
        self._visits, *self._columns = (
            np.concatenate([kept, np.zeros((len(kept), more, *kept.shape[2:]), kept.dtype)], 1)
            for kept in (self._visits, *self._columns)
        )
