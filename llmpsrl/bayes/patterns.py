"""Constraints on a string as a regular expression, which a provider can enforce while it writes.

Expressions use only classes, groups and alternation, on which grammar compilers agree.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from llmpsrl.bayes.constraints import Constraints, Spelling
from llmpsrl.core.protocols import Array

LONGEST_PATTERN = 6000
_MOST_SKELETONS = 20_000
_OTHER = "?"
"""In a skeleton, any symbol that is not followed on its own."""


def fitting(words: Array, known: Constraints, spelling: Spelling | None) -> Array:
    """Which of `words`, a NumPy array of strings, meet the constraints and repeat nothing."""
    fits = known.allows(words)
    if spelling and spelling.distinct:
        symbols = np.sort(words[:, None].view(np.uint32), axis=1)
        repeated = (symbols[:, 1:] == symbols[:, :-1]) & (symbols[:, 1:] != ord(_OTHER))
        fits &= ~repeated.any(axis=1)
    return fits


def pattern(known: Constraints, spelling: Spelling) -> str | None:
    """An unanchored expression that every fitting string matches, and few others.

    It is exact if that stays short. None means that no string fits.
    """
    allowed = [
        {symbol for symbol in spelling.alphabet if known.allows_at(symbol, position)}
        for position in range(spelling.length)
    ]
    if not all(allowed):
        return None
    for followed in _symbols_to_follow(known, spelling):
        options = [sorted({s if s in followed else _OTHER for s in here}) for here in allowed]
        if math.prod(map(len, options)) > _MOST_SKELETONS:
            continue
        skeletons = np.array(list(map("".join, itertools.product(*options))))
        kept = skeletons[fitting(skeletons, known, spelling)].tolist()
        if not kept:
            return None
        expression = _alternatives(kept, [here - followed for here in allowed])
        if len(expression) <= LONGEST_PATTERN:
            return expression
    return "".join(map(one_symbol_of, allowed))


def without_repeats(known: Constraints, spelling: Spelling) -> Constraints:
    """Tighter constraints, whose pattern is short and yet lets no symbol repeat.

    The symbols that nothing requires are dealt out among the open positions.
    """
    open_positions = [at for at in range(spelling.length) if at not in known.at]
    if not spelling.distinct or len(open_positions) < 2:
        return known
    required = {*known.at.values(), *known.at_least}
    free = [s for s in spelling.alphabet if s not in required and known.at_most.get(s) != 0]
    turns = len(open_positions)
    dealt = {at: set(free) - set(free[turn::turns]) for turn, at in enumerate(open_positions)}
    return known | Constraints(not_at=dealt)


def _symbols_to_follow(known: Constraints, spelling: Spelling) -> Iterator[set[str]]:
    """Every symbol, and failing that only those that the constraints count."""
    if spelling.distinct:
        yield set(spelling.alphabet)
    yield {*known.at.values(), *known.at_least, *known.at_most, *"".join(known.overlaps)}


def _alternatives(skeletons: Sequence[str], others: Sequence[set[str]]) -> str:
    """A trie of sorted skeletons, in which branches with the same rest share a class."""
    if not others:
        return ""
    firsts: dict[str, set[str]] = defaultdict(set)
    for first, group in itertools.groupby(skeletons, key=lambda skeleton: skeleton[0]):
        rest = _alternatives([skeleton[1:] for skeleton in group], others[1:])
        firsts[rest] |= others[0] if first == _OTHER else {first}
    branches = [one_symbol_of(symbols) + rest for rest, symbols in firsts.items()]
    return branches[0] if len(branches) == 1 else f"({'|'.join(branches)})"


def one_symbol_of(symbols: Iterable[str]) -> str:
    """Symbols are letters and digits, so none needs an escape."""
    ranked = enumerate(sorted(symbols))
    parts = []
    for _, pairs in itertools.groupby(ranked, key=lambda pair: ord(pair[1]) - pair[0]):
        run = "".join(symbol for _, symbol in pairs)
        parts.append(f"{run[0]}-{run[-1]}" if len(run) > 3 else run)
    listed = "".join(parts)
    return listed if len(listed) == 1 else f"[{listed}]"
