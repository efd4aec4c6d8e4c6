"""What can be known about a hidden string of symbols."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from llmpsrl.core.protocols import Array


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

    def allows_at(self, symbol: str, position: int) -> bool:
        excluded = symbol in self.not_at.get(position, ()) or self.at_most.get(symbol) == 0
        return not excluded and self.at.get(position, symbol) == symbol

    def allows(self, words: Array) -> Array:
        """Which of `words`, a NumPy array of strings, meet every constraint."""
        symbols = np.ascontiguousarray(words[:, None].view(np.uint32).T)
        nowhere = np.zeros(len(words), dtype=bool)

        def has(symbol: str, position: int) -> Array:
            return symbols[position] == ord(symbol) if position < len(symbols) else nowhere

        def count(symbol: str) -> Array:
            return np.add.reduce(symbols == ord(symbol), axis=0, dtype=np.int32)  # type: ignore[no-any-return]

        tests = [~nowhere]
        tests += [has(symbol, position) for position, symbol in self.at.items()]
        tests += [~has(s, position) for position, ruled in self.not_at.items() for s in ruled]
        tests += [count(symbol) >= times for symbol, times in self.at_least.items()]
        tests += [count(symbol) <= times for symbol, times in self.at_most.items()]
        for other, (in_place, elsewhere) in self.overlaps.items():
            placed = np.sum([has(s, position) for position, s in enumerate(other)], axis=0)
            shared = np.sum([np.minimum(count(s), n) for s, n in Counter(other).items()], axis=0)
            tests += [placed == in_place, shared == in_place + elsewhere]
        allowed: Array = np.logical_and.reduce(tests)
        return allowed
