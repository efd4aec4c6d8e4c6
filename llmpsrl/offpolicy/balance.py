"""Check that a log can be what it claims to be.

With true propensities, the rows of any one action, each weighted by 1 / propensity, stand for the
whole log: they add up to as many rows, and have the same mean of anything that was known before the
action was chosen.
"""

from collections.abc import Iterator

import numpy as np

from llmpsrl.core.text import shorten
from llmpsrl.families.tables.features import listed
from llmpsrl.offpolicy.log import Log

_BEYOND_CHANCE = 5
"""Standard errors."""
_ROUNDING = 0.02
"""A gap this small may come from propensities that were rounded."""


def imbalances(log: Log) -> Iterator[str]:
    x = np.column_stack([np.ones(log.rows), log.contexts - log.contexts.mean(axis=0)])
    totals, squares = x.sum(axis=0), np.vecdot(x.T, x.T)
    shares, suspects = {}, np.zeros(x.shape[1], dtype=bool)
    for arm, name in enumerate(log.arms):
        rows = log.actions == arm
        seen, weights = x[rows], 1 / log.propensities[rows]
        gap = weights @ seen - totals
        # Rows where the action was not taken hide its propensity, so its least stands for them.
        variance = squares * (weights.max() - 1)
        allowed = _BEYOND_CHANCE * np.sqrt(variance) + _ROUNDING * np.sqrt(squares * log.rows)
        if abs(gap[0]) > allowed[0]:
            shares[name] = weights.sum() / log.rows
        suspects |= abs(gap) > allowed
    if shares:
        name, share = max(shares.items(), key=lambda pair: abs(np.log(pair[1])))
        yield (
            f"The propensities do not fit the actions: weighted by them, '{shorten(name, 40)}' "
            f"stands for {share:.0%} of the log, not 100%. The estimates hold only if every action "
            "was possible in every row, and each propensity is that of the action taken."
        )
    elif suspects.any():
        owners = np.repeat([c.name for c in log.columns], [c.width for c in log.columns])
        names = listed(list(dict.fromkeys(owners[suspects[1:]].tolist())))
        yield (
            f"These columns depend on the action more than the propensities allow: {names}. The "
            "estimates are wrong if the propensities are, or if a column was recorded after the "
            "action: leave such a one out with --ignore."
        )
