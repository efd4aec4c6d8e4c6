"""The spending cap. Each attempt's worst case is reserved before it is sent."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llmpsrl.core.errors import Stopped


@dataclass(frozen=True)
class Spend:
    dollars: float = 0.0
    tokens: float = 0
    """Only those that count against the cap on tokens."""

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.dollars + other.dollars, self.tokens + other.tokens)

    def __mul__(self, times: float) -> "Spend":
        return Spend(self.dollars * times, self.tokens * times)

    def __bool__(self) -> bool:
        return bool(self.dollars or self.tokens)


@dataclass(frozen=True)
class Claim:
    """What one attempt holds of the budget."""

    worst: Spend
    caution: float = 0.0
    """Dollars that are held but never charged, until replies show what the model costs."""

    @property
    def held(self) -> Spend:
        return self.worst + Spend(self.caution)


class CapReached(Stopped):
    """The next call could exceed the cap on dollars or on tokens."""


class Budget:
    def __init__(self, cap: Spend, spent: Spend) -> None:
        self.cap = cap
        self.spent = spent
        self.in_flight: set[asyncio.Task[Any]] = set()
        """The attempts that are sent and may be billed."""
        self._held = self._largest = Spend()
        self._holders = 0
        self._settled = asyncio.Event()

    @property
    def room(self) -> Spend:
        """What can still be spent, given that the last call must be able to reserve its worst."""
        return self.cap + (self.spent + self._largest) * -1

    @property
    def dollars_left(self) -> float:
        """Slightly under the remaining budget, to allow for rounding."""
        return max(0.0, self.cap.dollars * (1 - 1e-12) - self.spent.dollars)

    async def reserve(self, claim_now: Callable[[], Claim]) -> Claim:
        """Waits while calls in flight may yet leave room. Raises `CapReached` if they cannot.

        Their replies may show a price, so the claim is made anew after each.
        """
        while (claim := claim_now()).held and self._shortfall(claim, self._held):
            if reached := self._shortfall(claim, Spend()):
                raise reached
            await self._settled.wait()
        self._held += claim.held
        self._holders += 1
        largest, worst = self._largest, claim.worst
        self._largest = Spend(
            max(largest.dollars, worst.dollars), max(largest.tokens, worst.tokens)
        )
        return claim

    def settle(self, claim: Claim, spent: Spend) -> None:
        self.spent += spent
        self._holders -= 1
        self._held = self._held + claim.held * -1 if self._holders else Spend()
        self._settled.set()
        self._settled = asyncio.Event()

    def _shortfall(self, claim: Claim, others: Spend) -> CapReached | None:
        call = claim.held
        needed = self.spent + others + call
        if needed.dollars > self.cap.dollars:
            could = f", and the next call could cost ${call.dollars:.4f}" if call.dollars else ""
            unless = " unless its model is given a price=IN/OUT" if claim.caution else ""
            return CapReached(
                f"The cap of ${self.cap.dollars:g} is reached: ${self.spent.dollars:.4f} is spent"
                f"{could}{unless}.",
                max_cost=needed.dollars,
            )
        if call.tokens and needed.tokens > self.cap.tokens:
            return CapReached(
                f"The cap of {self.cap.tokens:,.0f} tokens is reached.",
                token_cap=needed.tokens,
            )
        return None
