"""The record of calls: each is written down before its reply is used, and never made twice."""

from dataclasses import dataclass
from typing import Protocol

from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.model import Message, Place, Reply, Request


@dataclass(frozen=True)
class Call:
    place: Place
    model: str
    """The model as it was asked for, with its settings."""
    messages: tuple[Message, ...]
    max_tokens: int
    reply: Reply
    cost: float | None
    """US dollars, or None if the price is unknown."""
    seconds: float
    fault: str | None = None
    """Why the reply could not be used."""


class Journal(Protocol):
    def next_place(self, role: str) -> Place:
        """The place of the role's next call in the current episode and step."""

    def find(self, request: Request) -> Call | None:
        """The call already made in this place. Raises `Diverged` if it asked something else."""

    def charge(self, place: Place, model: str, worst: Spend, cost: float | None) -> int:
        """Record an attempt's worst case before it is sent. It counts until settled or refunded."""

    def refund(self, charge: int) -> None: ...

    def settle(self, charge: int | None, call: Call, spend: Spend) -> None: ...

    def reject(self, place: Place, fault: str) -> None: ...
