"""The record of calls: each is written down before its reply is used, and never made twice."""

import time
from dataclasses import dataclass
from typing import Protocol

from llmpsrl.llm.budget import Budget, Spend
from llmpsrl.llm.model import (
    Message,
    Model,
    Place,
    ProviderStopped,
    Reply,
    Request,
    Transient,
    Usage,
)
from llmpsrl.llm.prices import Price

# A token is at least a byte; the rest allows for a chat template and a provider's own preamble.
_FRAMING_TOKENS = 1000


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
    def find(self, request: Request) -> Call | None:
        """The call already made in this place. Raises `Diverged` if it asked something else."""

    def charge(self, place: Place, model: str, worst: Spend, cost: float | None) -> int:
        """Note an attempt's worst case before it is sent. It stands unless settled or refunded."""

    def refund(self, charge: int) -> None: ...

    def settle(self, charge: int | None, call: Call, spend: Spend) -> None: ...

    def reject(self, place: Place, fault: str) -> None: ...


@dataclass(frozen=True)
class Meter:
    """What a model's tokens cost, and which cap they count against."""

    price: Price | None
    self_hosted: bool

    def spend(self, cost: float | None, tokens: int) -> Spend:
        if self.price is None and not self.self_hosted:
            return Spend(cost or 0.0, tokens)
        return Spend(cost or 0.0, 0)

    def expected(self, usage: Usage) -> Spend:
        return self.spend(self.price.cost(usage) if self.price else None, usage.total)


@dataclass(frozen=True)
class Metered:
    """A model whose every attempt is reserved against the budget, and then journalled."""

    model: Model
    name: str
    meter: Meter
    budget: Budget
    journal: Journal

    async def complete(self, request: Request) -> Reply:
        cost, worst = self._worst_case(request)
        await self.budget.reserve(worst)
        charge, spent = None, Spend()
        try:
            if worst:
                charge = self.journal.charge(request.place, self.name, worst, cost)
            spent, started = worst, time.perf_counter()
            reply = await self.model.complete(request)
            call = self._call(request, reply, time.perf_counter() - started)
            spent = self.meter.spend(call.cost, reply.usage.total)
            self.journal.settle(charge, call, spent)
        except (Transient, ProviderStopped) as failure:
            if charge is not None and not failure.maybe_billed:
                self.journal.refund(charge)
                spent = Spend()
            raise
        finally:
            self.budget.settle(worst, spent)
        return reply

    def _worst_case(self, request: Request) -> tuple[float | None, Spend]:
        # The schema counts twice: it is in the system message, and some providers add it again.
        sizes = [len(message.text.encode(errors="replace")) for message in request.messages]
        tokens = sum(sizes) + sizes[0] + _FRAMING_TOKENS
        price = self.meter.price
        cost = price.worst_case(tokens, request.max_tokens) if price else None
        return cost, self.meter.spend(cost, tokens + request.max_tokens)

    def _call(self, request: Request, reply: Reply, seconds: float) -> Call:
        cost = reply.cost
        if cost is None and self.meter.price:
            cost = self.meter.price.cost(reply.usage)
        place, messages = request.place, request.messages
        return Call(place, self.name, messages, request.max_tokens, reply, cost, seconds)
