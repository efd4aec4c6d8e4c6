"""Whether a log supports an estimate: checks of its propensities and of an agent's weights."""

import math
from typing import NamedTuple

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.offpolicy.bootstrap import effective_count
from llmpsrl.offpolicy.log import Log

LEAST_ROWS = 30
LEAST_USERS = 5
"""An interval takes so many effective rows, and so many effective users."""
_BEYOND_CHANCE = 5
"""The standard errors beyond which an imbalance is reported."""
_WEIGHTS_BEYOND_CHANCE = 3
"""The same for the sum of an agent's weights, which is one check and not one for each column."""
_ROUNDING = 0.02
"""A gap this small may come from propensities that were rounded."""


class Support(NamedTuple):
    rows: float
    """The effective number of rows."""
    lack: str | None
    """Why the estimate gets no interval, if it gets none."""


def support(log: Log, weights: Array) -> Support:
    """What an estimate with these `(rows,)` importance weights rests on.

    True weights average to 1. Where they fall short, the agent often takes actions that the log
    all but never took. That share counts as one row, since one such row would have supplied it.
    """
    gaps = np.bincount(log.users, weights - 1)
    allowed = _WEIGHTS_BEYOND_CHANCE * math.sqrt(gaps @ gaps) + _ROUNDING * log.rows
    fits = abs(gaps.sum()) <= allowed
    rows = effective_count(np.append(weights, 0 if fits else max(0, -gaps.sum())))
    if not fits:
        return Support(rows, f"the weighted rows make {weights.mean():.0%} of the log, not 100%")
    if round(rows) < LEAST_ROWS:
        return Support(rows, f"the effective rows are fewer than {LEAST_ROWS}")
    if round(effective_count(np.bincount(log.users, weights))) < LEAST_USERS:
        return Support(rows, f"the effective users are fewer than {LEAST_USERS}")
    return Support(rows, None)


class Imbalances(NamedTuple):
    shares: dict[str, float]
    """The actions whose weighted rows do not add up to the log, and the share that they make."""
    columns: list[str]
    """The columns that depend on the action. They are looked for only if all actions add up."""


def imbalances(log: Log) -> Imbalances:
    """Where the propensities do not fit the log.

    With true propensities, any one action's rows, weighted by 1 / propensity, add up to as many
    rows as the log, and have the same mean of anything that was known before the action.
    """
    x = np.column_stack([np.ones(log.rows), log.contexts - log.contexts.mean(axis=0)])
    totals, rounding = x.sum(axis=0), _ROUNDING * np.sqrt(np.vecdot(x.T, x.T) * log.rows)
    units = _randomised_units(log, x)
    squares, largest = np.vecdot(units.T, units.T), abs(units).max(axis=0)
    shares, suspects = {}, np.zeros(x.shape[1], dtype=bool)
    for arm, name in enumerate(log.arms):
        rows = log.actions == arm
        seen, weights = x[rows], 1 / log.propensities[rows]
        gap = weights @ seen - totals
        # Rows where the action was not taken hide its propensity, so its least is used for them.
        variance = squares * (weights.max() - 1)
        allowed = _by_chance(variance, largest * weights.max()) + rounding
        if abs(gap[0]) > allowed[0]:
            shares[name] = float(weights.sum() / log.rows)
        suspects |= abs(gap) > allowed
    owners = np.array([column.name for column in log.columns for _ in range(column.width)])
    return Imbalances(shares, [] if shares else list(dict.fromkeys(owners[suspects[1:]].tolist())))


def _randomised_units(log: Log, x: Array) -> Array:
    """The rows of `x`, or each user's sum if every user kept one action, as in an A/B test."""
    kept = np.empty(log.user_count, log.actions.dtype)
    kept[log.users] = log.actions
    if (kept[log.users] != log.actions).any():
        return x
    return np.column_stack([np.bincount(log.users, column) for column in x.T])


def _by_chance(variance: Array, largest_term: Array) -> Array:
    """Bernstein's bound on a sum. Unlike a normal one, it holds for a sum of a few rare terms."""
    jump = _BEYOND_CHANCE**2 / 6 * largest_term
    bound: Array = jump + np.sqrt(jump**2 + _BEYOND_CHANCE**2 * variance)
    return bound
