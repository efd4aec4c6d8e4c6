"""Add up calls, tokens, dollars and time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from llmpsrl.runs.store.reader import Spending


@dataclass(frozen=True)
class Bill:
    lines: tuple[Spending, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, bills: Iterable["Bill"]) -> "Bill":
        return cls(tuple(line for bill in bills for line in bill.lines))

    def __repr__(self) -> str:
        return f"Bill(calls={self.calls}, tokens={self.tokens}, cost={self.cost})"

    @property
    def calls(self) -> int:
        return sum(line.calls for line in self.lines)

    @property
    def tokens(self) -> int:
        return sum(line.usage.total for line in self.lines)

    @property
    def invalid(self) -> int:
        """The number of replies that could not be used."""
        return sum(line.invalid for line in self.lines)

    @property
    def cost(self) -> float | None:
        """US dollars, or None if any price is unknown."""
        return None if any(line.cost is None for line in self.lines) else self.known_cost

    @property
    def known_cost(self) -> float:
        """The dollars of those calls whose price is known."""
        return sum((line.cost or 0.0 for line in self.lines), 0.0)

    @property
    def latency(self) -> float | None:
        """The mean seconds of a call."""
        calls = self.calls
        return sum(line.seconds for line in self.lines) / calls if calls else None

    @property
    def served_models(self) -> list[str]:
        return sorted({line.served_model for line in self.lines if line.served_model})

    @property
    def unanswered(self) -> "Bill":
        """Attempts that got no reply and may have been billed, counted at their worst."""
        return Bill(tuple(line for line in self.lines if line.served_model is None))

    @property
    def by_role(self) -> dict[str, "Bill"]:
        roles = defaultdict(list)
        for line in self.lines:
            roles[line.role].append(line)
        return {role: Bill(tuple(roles[role])) for role in sorted(roles)}

    def to_json(self) -> dict[str, Any]:
        parts = {
            f"{part}_tokens": sum(getattr(line.usage, part) for line in self.lines)
            for part in ("input", "output", "cache_read", "cache_write", "thinking")
        }
        return {
            "calls": self.calls,
            "tokens": self.tokens,
            "cost_usd": self.cost,
            "invalid_replies": self.invalid,
            **parts,
            "known_cost_usd": self.known_cost,
            "unanswered_cost_usd": self.unanswered.cost,
            "latency_seconds": self.latency,
            "served_models": self.served_models,
        }
