"""What can be known about a hidden string of symbols."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from llmpsrl.core.protocols import Array

ABSENT, ELSEWHERE, IN_PLACE = 0, 1, 2
"""The marks that a symbol of a guess can get."""


class Spelling(NamedTuple):
    """What the rules say of the hidden string."""

    alphabet: str
    length: int
    distinct: bool = False
    counts_only: bool = False
    """Feedback says how many symbols have each mark, and not which."""
    word: bool = False
    """It is a word, and not just any string."""


@dataclass
class Constraints:
    """Positions count from 0."""

    at: dict[int, str] = field(default_factory=dict)
    not_at: dict[int, set[str]] = field(default_factory=dict)
    at_least: dict[str, int] = field(default_factory=dict)
    at_most: dict[str, int] = field(default_factory=dict)
    overlaps: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For a string, how many of its symbols are in place, and how many belong elsewhere."""

    def require(self, symbol: str, times: int = 1) -> None:
        self.at_least[symbol] = max(times, self.at_least.get(symbol, 0))

    def limit(self, symbol: str, times: int = 0) -> None:
        self.at_most[symbol] = min(times, self.at_most.get(symbol, times))

    def exclude(self, symbol: str, position: int) -> None:
        self.not_at.setdefault(position, set()).add(symbol)

    def learn(self, guess: str, marks: Sequence[int], first_position: int = 0) -> None:
        """Add what Wordle's marks show, for symbols that were entered together."""
        marked = list(zip(guess, marks, strict=True))
        found = Counter(symbol for symbol, mark in marked if mark != ABSENT)
        for position, (symbol, mark) in enumerate(marked, first_position):
            if mark == IN_PLACE:
                self.at[position] = symbol
            elif found[symbol]:
                self.exclude(symbol, position)
            if mark == ABSENT:
                self.limit(symbol, found[symbol])
            else:
                self.require(symbol, found[symbol])

    def __or__(self, other: "Constraints") -> "Constraints":
        """Both sets of constraints. Where they fill one position differently, `other` wins."""
        both = Constraints(at=self.at | other.at, overlaps=self.overlaps | other.overlaps)
        for part in (self, other):
            for position, symbols in part.not_at.items():
                both.not_at.setdefault(position, set()).update(symbols)
            for symbol, times in part.at_least.items():
                both.require(symbol, times)
            for symbol, times in part.at_most.items():
                both.limit(symbol, times)
        return both

    def allows_at(self, symbol: str, position: int) -> bool:
        excluded = symbol in self.not_at.get(position, ()) or self.at_most.get(symbol) == 0
        return not excluded and self.at.get(position, symbol) == symbol

    def is_contradictory(self, spelling: Spelling) -> bool:
        """Whether it is plain that no string meets them all."""
        unfillable = (
            not any(self.allows_at(symbol, position) for symbol in spelling.alphabet)
            for position in range(spelling.length)
        )
        clashing = (self.at_most.get(symbol, n) < n for symbol, n in self.at_least.items())
        return any(unfillable) or any(clashing) or sum(self.at_least.values()) > spelling.length

    def allows(self, words: Array) -> Array:
        return np.asarray(self.broken(words) == 0)

    def broken(self, words: Array) -> Array:
        """How many constraints each of `words`, a NumPy array of strings, breaks."""
        symbols = np.ascontiguousarray(words[:, None].view(np.uint32).T)
        nowhere = np.zeros(len(words), dtype=bool)

        def has(symbol: str, position: int) -> Array:
            return symbols[position] == ord(symbol) if position < len(symbols) else nowhere

        def count(symbol: str) -> Array:
            times: Array = (symbols == ord(symbol)).sum(axis=0)
            return times

        tests = [~nowhere]
        tests += [has(symbol, position) for position, symbol in self.at.items()]
        tests += [~has(s, position) for position, ruled in self.not_at.items() for s in ruled]
        tests += [count(symbol) >= times for symbol, times in self.at_least.items()]
        tests += [count(symbol) <= times for symbol, times in self.at_most.items()]
        for other, (in_place, elsewhere) in self.overlaps.items():
            placed = np.sum([has(s, position) for position, s in enumerate(other)], axis=0)
            shared = np.sum([np.minimum(count(s), n) for s, n in Counter(other).items()], axis=0)
            tests.append((placed == in_place) & (shared == in_place + elsewhere))
        return np.asarray(len(tests) - np.sum(tests, axis=0, dtype=np.int16))
