"""The Bayes-optimal policy over a small set of hypotheses, by backward induction.

A state is the set that is still possible, as the bits of one integer, with the actions that this
episode has taken. Regret is weighted by the prior and not normalised, so that the regret of a set
is the sum over the parts into which an outcome splits it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.bayes.planning import Ties
from llmpsrl.core.protocols import Array

MAX_HYPOTHESES = 64
MAX_TRANSITIONS = 10_000_000
"""The limit on reachable sets × outcomes of all actions."""
_MAX_WORK = 50 * MAX_TRANSITIONS
_LEAST_WORK = 10_000
"""What an episode's induction costs, however few its transitions."""


class TooLarge(Exception):
    """The problem is too large to solve. The message names the limit that it exceeds."""


class _Splits(NamedTuple):
    """Every outcome of one step, for each way to have played the episode up to and with it."""

    play: Array
    """`(outcomes,)`, sorted: the actions so far, as the digits of one number."""
    members: Array
    """`(outcomes,)`: the set of hypotheses under which it is seen."""


@dataclass(frozen=True)
class SetPolicy:
    regret: float
    """The expected regret of a trial."""
    sets: Array
    """The reachable sets, sorted."""
    branches: int
    """How many actions a step has."""
    best: list[list[Ties]]
    """By episodes still to come and by step, the best actions for each (play so far, set)."""

    def best_actions(self, possible: Array, later: int, step: int, play: Array) -> Array:
        """`(trials, branches)`. `play` numbers this episode's actions so far, as digits."""
        state = play * len(self.sets) + np.searchsorted(self.sets, _as_sets(possible))
        return self.best[min(later, len(self.best) - 1)][step].at(state)


def solve_sets(table: OutcomeTable, episodes: int) -> SetPolicy:
    """The table must list every sequence of actions, in order. Raises `TooLarge`."""
    (hypotheses, plans), horizon = table.rewards.shape, len(table.divisors)
    branches = round(plans ** (1 / horizon))
    steps = [
        _splits(table.outcomes.T[:: branches ** (horizon - 1 - step)] // divisor)
        for step, divisor in enumerate(table.divisors)
    ]
    members = np.concatenate([step.members for step in steps])
    sets = _reachable(np.unique(members), hypotheses, MAX_TRANSITIONS // len(members))
    successors = [
        (step.play[:, None] * len(sets) + np.searchsorted(sets, step.members[:, None] & sets))
        for step in steps
    ]
    within = (sets >> np.arange(hypotheses, dtype=np.uint64)[:, None]) & np.uint64(1)
    regret = (table.best_reward - table.rewards).T @ (table.prior[:, None] * within)
    value = np.zeros(len(sets))
    best: list[list[Ties]] = []
    while len(best) < episodes:
        if len(best) * max(_LEAST_WORK, len(members) * len(sets)) > _MAX_WORK:
            raise TooLarge(f"more than {len(best):,} episodes to plan for")
        before, worth, choices = value, regret + value, []
        for step, following in zip(steps[::-1], successors[::-1], strict=True):
            starts = np.flatnonzero(np.diff(step.play, prepend=-1))
            options = np.add.reduceat(worth.take(following), starts)
            options = options.reshape(-1, branches, len(sets)).swapaxes(0, 1)
            worth = options.min(axis=0)
            choices.append(Ties.of(options <= worth * (1 + 1e-13)))
        value = worth[0]
        best.append(choices[::-1])
        # Once one more episode adds no regret, the same policy is best for any longer trial.
        if (value <= before * (1 + 1e-14)).all():
            break
    return SetPolicy(float(value[-1]), sets, branches, best)


def _as_sets(possible: Array) -> Array:
    bits = np.uint64(1) << np.arange(possible.shape[-1], dtype=np.uint64)
    sets: Array = (possible * bits).sum(axis=-1)
    return sets


def _splits(outcomes: Array) -> _Splits:
    members = np.zeros(outcomes.shape, dtype=np.uint64)
    for hypothesis, shown in enumerate(outcomes.T):
        members |= (outcomes == shown[:, None]) * np.uint64(1 << hypothesis)
    members.sort(axis=1)
    is_first = np.diff(members, axis=1, prepend=np.uint64(0)) != 0
    return _Splits(np.nonzero(is_first)[0], members[is_first])


def _reachable(members: Array, hypotheses: int, most: int) -> Array:
    """Every intersection of some of `members`, in order. The last is the set of all."""
    sets = np.array([2**hypotheses - 1], dtype=np.uint64)
    for member in members:
        # Sorting is several times faster here than `np.unique`, which hashes.
        sets = np.sort(np.concatenate([sets, sets & member]))
        sets = sets[np.append(True, sets[1:] != sets[:-1])]
        if len(sets) > most:
            raise TooLarge(f"more than {MAX_TRANSITIONS:,} pairs of a belief and an outcome")
    return sets
