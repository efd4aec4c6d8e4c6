"""The mix of actions with the least information ratio (Russo and Van Roy 2014)."""

from typing import Literal, NamedTuple

import numpy as np

from llmpsrl.bayes.planning import levelled
from llmpsrl.core.protocols import Array

Form = Literal["entropy", "variance"]
"""How information about the best action is measured."""


class Appraisal(NamedTuple):
    """Each action's expected regret and information gain. Both are `(..., actions)`, and ≥ 0."""

    regret: Array
    information: Array


def least_ratio(regret: Array, information: Array) -> Array:
    """For each row, the chances that minimise (expected regret)² / (expected information).

    Actions that are alike share their chance evenly. Where no action informs, or one has no
    regret, those with the least regret are played. All three arrays are `(rows, actions)`.
    """
    regret, information = levelled(regret), levelled(information)
    # The optimum lies on the lower convex hull of the points (information, regret), along which
    # the ratio falls and then rises. Each row walks it from the least regret, an edge at a time.
    cheapest = regret == regret.min(axis=1, keepdims=True)
    here = np.where(cheapest, information, -1).argmax(axis=1)
    there, share = here.copy(), np.zeros(len(here))
    rows = np.arange(len(here))
    while len(rows):
        there[rows], share[rows] = _next_edge(regret[rows], information[rows], here[rows])
        rows = rows[share[rows] == 1]
        here[rows] = there[rows]

    def alike(action: Array) -> Array:
        at = (np.arange(len(action)), action, None)
        same: Array = (regret == regret[at]) & (information == information[at])
        evenly: Array = same / same.sum(axis=1, keepdims=True)
        return evenly

    chances: Array = (1 - share[:, None]) * alike(here) + share[:, None] * alike(there)
    return chances


def _next_edge(regret: Array, information: Array, here: Array) -> tuple[Array, Array]:
    """The hull's next corner, and the best chance of playing it instead of `here`."""
    rows = np.arange(len(here))
    cost, gain = regret[rows, here], information[rows, here]
    d_cost, d_gain = regret - cost[:, None], information - gain[:, None]
    with np.errstate(all="ignore"):
        there = np.where(d_gain > 0, d_cost / d_gain, np.inf).argmin(axis=1)
        d_cost, d_gain = d_cost[rows, there], d_gain[rows, there]
        # Where the derivative of (cost + share × d_cost)² / (gain + share × d_gain) is 0.
        share = np.where(d_cost > 0, cost / d_cost - 2 * gain / d_gain, 1)
    return there, np.where((d_gain > 0) & (share > 0), np.minimum(share, 1), 0)
