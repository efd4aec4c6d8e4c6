"""Each plan's regret and information gain, when the truth is one of finitely many hypotheses.

A plan is the actions of one episode. Given the hypothesis, what it shows is certain, so a
posterior is the prior over the hypotheses that are still `possible`, an array of indices.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llmpsrl.bayes.ratio import Appraisal, Form
from llmpsrl.core.protocols import Array

_CELLS_AT_ONCE = 1 << 17
_FEW = 16
"""Up to this many hypotheses, comparing every pair is faster than sorting."""


@dataclass(frozen=True, eq=False)
class OutcomeTable:
    prior: Array
    """`(hypotheses,)`."""
    rewards: Array
    """`(hypotheses, plans)`."""
    outcomes: Array
    """`(hypotheses, plans)`: a whole number for all that the episode shows, its reward included."""
    divisors: tuple[int, ...] = (1,)
    """For each step, what to divide an outcome by to keep only what has been shown by then."""

    @cached_property
    def best_plan(self) -> Array:
        """`(hypotheses,)`."""
        first: Array = self.rewards.argmax(axis=1)
        return first

    @cached_property
    def best_reward(self) -> Array:
        """`(hypotheses, 1)`."""
        most: Array = self.rewards.max(axis=1, keepdims=True).astype(float)
        return most


def appraise(table: OutcomeTable, possible: Array, form: Form) -> Appraisal:
    measure = _entropy_drop if form == "entropy" else _variance
    return Appraisal(expected_regret(table, possible), measure(table, possible))


def expected_regret(table: OutcomeTable, possible: Array) -> Array:
    """`(plans,)`."""
    best, weights = table.best_reward[possible], _posterior(table, possible)
    return _by_plan(lambda rewards: weights @ (best - rewards), table.rewards, possible)


def outcome_entropy(table: OutcomeTable, possible: Array) -> Array:
    """`(plans,)`, in nats. It is also the information that a plan gives about the hypothesis."""
    weights = _posterior(table, possible)
    measure = _entropy_by_pairs if len(possible) <= _FEW else _entropy_by_sorting
    entropy = _by_plan(lambda outcomes: measure(outcomes, weights), table.outcomes, possible)
    return np.maximum(entropy, 0, out=entropy)


def _entropy_drop(table: OutcomeTable, possible: Array) -> Array:
    """The outcome's entropy, less what would remain of it if the best plan were known."""
    information, weights = outcome_entropy(table, possible), _posterior(table, possible)
    best = table.best_plan[possible]
    for plan in np.flatnonzero(np.bincount(best) > 1):
        agree = best == plan
        information -= weights[agree].sum() * outcome_entropy(table, possible[agree])
    return np.maximum(information, 0, out=information)


def _variance(table: OutcomeTable, possible: Array) -> Array:
    """The variance, over which plan is best, of each plan's conditional mean reward."""
    possible = possible[table.best_plan[possible].argsort(kind="stable")]
    weights = _posterior(table, possible)
    starts = np.flatnonzero(np.diff(table.best_plan[possible], prepend=-1))
    chances = np.add.reduceat(weights, starts)

    def variance(rewards: Array) -> Array:
        surprises = (rewards - weights @ rewards) * weights[:, None]
        spread: Array = (1 / chances) @ np.add.reduceat(surprises, starts) ** 2
        return spread

    return _by_plan(variance, table.rewards, possible)


def _entropy_by_pairs(outcomes: Array, weights: Array) -> Array:
    chances = np.array([weights @ (outcomes == shown) for shown in outcomes])
    entropy: Array = -weights @ np.log(chances)
    return entropy


def _entropy_by_sorting(outcomes: Array, weights: Array) -> Array:
    rows, count = np.ascontiguousarray(outcomes.T), len(weights)
    order = rows.argsort(axis=1, kind="stable")
    ordered = rows.take(order + count * np.arange(len(rows))[:, None])
    is_first = np.ones(rows.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    chances = np.add.reduceat(weights.take(order).ravel(), starts)
    return np.bincount(starts // count, -chances * np.log(chances))


def _posterior(table: OutcomeTable, possible: Array) -> Array:
    weights: Array = table.prior[possible]
    weights /= weights.sum()
    return weights


def _by_plan(measure: Callable[[Array], Array], cells: Array, possible: Array) -> Array:
    """`measure` of the possible hypotheses' cells, some plans at a time to bound memory."""
    plans = max(1, _CELLS_AT_ONCE // len(possible))
    firsts = range(0, cells.shape[1], plans)
    return np.concatenate([measure(cells[possible, first : first + plans]) for first in firsts])
