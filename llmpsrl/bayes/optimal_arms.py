"""The Bayes-optimal policy of a Bernoulli bandit, by backward induction over its counts.

A state is the successes and failures of each arm. It is numbered in the combinatorial number
system, from the running totals of all its counts but the last. The states after n pulls are then
the first of those after n + 1, and one table of successors serves every episode.
"""

import math
from dataclasses import dataclass

import numpy as np

from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.planning import Ties
from llmpsrl.core.protocols import Array

MAX_DECISIONS = 150_000_000
"""The limit on states × arms, over all episodes. It bounds the time."""
MAX_COUNTS = 20_000_000
"""The limit on the counts in the last episode's states. It bounds the memory."""


@dataclass(frozen=True)
class ArmPolicy:
    successes: float
    """The expected number of successes in a trial, with means drawn from the prior."""
    best: list[Ties]
    """For each episode, the best arms in each state."""
    successors: Array
    """`(arms, 2, states)`: the state after a failure and after a success. The first state is 0."""


def longest_trial(arms: int) -> int:
    """The most episodes that can be solved for."""
    episodes = 0
    while (
        arms * math.comb(episodes + 2 * arms, episodes) <= MAX_DECISIONS
        and 2 * arms * _states(arms, episodes) <= MAX_COUNTS
    ):
        episodes += 1
    return episodes


def solve_arms(arms: int, prior: Rate, episodes: int) -> ArmPolicy:
    counts, successors = _enumerate(arms, episodes - 1)
    last = counts[-1, -1].copy()
    best: list[Ties] = []
    value = None
    for pulls in reversed(range(episodes)):
        states = _states(arms, pulls)
        counts[-1, -1, :states] = last[:states] - (episodes - 1 - pulls)
        failures, wins = counts[:, 0, :states], counts[:, 1, :states]
        worth = (prior.alpha + wins) / (prior.alpha + prior.beta + (wins + failures))
        if value is not None:
            for chance, (lost, won) in zip(worth, successors[..., :states], strict=True):
                after_failure = value.take(lost)
                chance *= 1 + value.take(won) - after_failure
                chance += after_failure
        value = worth.max(axis=0)
        best.append(Ties.of(worth >= value * (1 - 1e-13)))
    assert value is not None
    return ArmPolicy(float(value[0]), best[::-1], successors)


def _states(arms: int, pulls: int) -> int:
    return math.comb(pulls + 2 * arms - 1, pulls)


def _enumerate(arms: int, pulls: int) -> tuple[Array, Array]:
    """The counts of every state after `pulls` pulls, and its successors: `(arms, 2, states)`."""
    number = np.arange(_states(arms, pulls))
    counts = np.empty((2 * arms, len(number)), dtype=np.int16)
    successors = np.empty(counts.shape, dtype=np.int32)
    successors[-1], total = number, np.full(len(number), pulls)
    for part in range(2 * arms - 1, 0, -1):
        # How many states have a smaller running total of their first `part` counts.
        before = np.array([math.comb(n + part - 1, part) for n in range(pulls + 2)])
        earlier = np.searchsorted(before, number, side="right") - 1
        counts[part], total = total - earlier, earlier
        number = number - before[total]
        successors[part - 1] = successors[part] + np.diff(before)[total]
    counts[0] = total
    return counts.reshape(arms, 2, -1), successors.reshape(arms, 2, -1)
