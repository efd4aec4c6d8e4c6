"""The spending cap. Each attempt's worst case is reserved before it is sent."""

import asyncio
from dataclasses import dataclass

from llmpsrl.core.errors import Stopped


@dataclass(frozen=True)
class Spend:
    dollars: float = 0.0
    tokens: float = 0
    """Only those of hosted models with no known price."""

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.dollars + other.dollars, self.tokens + other.tokens)

    def __mul__(self, times: float) -> "Spend":
        return Spend(self.dollars * times, self.tokens * times)

    def __bool__(self) -> bool:
        return bool(self.dollars or self.tokens)


class CapReached(Stopped):
    pass


class Budget:
    def __init__(self, cap: Spend, spent: Spend) -> None:
        self.cap = cap
        self.spent = spent
        self._held = self._largest = Spend()
        self._holders = 0
        self._settled = asyncio.Event()

    @property
    def room(self) -> Spend:
        """What can still be spent, given that the last call must be able to reserve its worst."""
        return self.cap + (self.spent + self._largest) * -1

    async def reserve(self, worst: Spend) -> None:
        """Waits while calls in flight may yet leave room. Raises `CapReached` if they cannot."""
        if not worst:
            return
        while self._shortfall(self._held + worst, worst):
            if reached := self._shortfall(worst, worst):
                raise reached
            await self._settled.wait()
        self._held += worst
        self._holders += 1
        largest = self._largest
        self._largest = Spend(
            max(largest.dollars, worst.dollars), max(largest.tokens, worst.tokens)
        )

    def settle(self, reserved: Spend, spent: Spend) -> None:
        self.spent += spent
        if reserved:
            self._holders -= 1
            self._held = self._held + reserved * -1 if self._holders else Spend()
            self._settled.set()
            self._settled = asyncio.Event()

    def _shortfall(self, more: Spend, call: Spend) -> CapReached | None:
        spent, needed = self.spent, self.spent + more
        # With no known price, a call still counts whatever its provider says that it cost.
        if needed.dollars > self.cap.dollars:
            could = f", and the next call could cost ${call.dollars:.4f}" if call.dollars else ""
            return CapReached(
                f"The cap of ${self.cap.dollars:g} is reached: ${spent.dollars:.4f} is spent"
                f"{could}. Raise it with --max-cost.",
                max_cost=needed.dollars,
            )
        if call.tokens and needed.tokens > self.cap.tokens:
            return CapReached(
                f"The cap of {self.cap.tokens:,.0f} tokens for models with no known price is "
                "reached. Raise it with --token-cap.",
                token_cap=needed.tokens,
            )
        return None
