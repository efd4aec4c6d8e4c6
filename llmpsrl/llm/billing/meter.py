"""Price each attempt: reserve its worst case, send it, then journal what it cost."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from llmpsrl.core.errors import Stopped
from llmpsrl.llm.billing.budget import Budget, Claim, Spend
from llmpsrl.llm.billing.journal import Call, Journal
from llmpsrl.llm.billing.prices import Price
from llmpsrl.llm.model import Model, ProviderStopped, Reply, Request, Transient, Usage

# A token is at least a byte; the rest allows for a chat template and a provider's own preamble.
_FRAMING_TOKENS = 1000
_ASSUMED_PRICE = Price.flat(30, 180)
"""What a model of unknown price is taken to cost, until its first reply."""
_FIRST_OUTPUT = 131_072
"""Some servers let thinking pass the output limit. A first call allows for this many tokens, and
each reply halves that, so a new model starts with few calls in flight if the cap is near."""
_OUTPUT_TO_INPUT = 10
"""An output token costs 1 to this many input tokens. A cached token costs this many times less."""


@dataclass(frozen=True)
class Meter:
    """What a model's tokens cost, and which cap they count against."""

    price: Price | None
    counts_tokens: bool
    states_cost: bool = False
    remote: bool = False
    """It is someone else's server."""
    needs_cost: bool = False
    """The user gave a cap in dollars and none in tokens, so an unknown cost stops the model."""

    def spend(self, cost: float | None, tokens: int) -> Spend:
        return Spend(cost or 0.0, tokens * self.counts_tokens)

    def expected(self, usage: Usage) -> Spend:
        return self.spend(self.price.cost(usage) if self.price else None, usage.total)


class CostBound:
    """Bounds a call's cost by the listed price, or by the provider's past charges if higher."""

    def __init__(self, meter: Meter, earlier: Iterable[tuple[Usage, float | None]] = ()) -> None:
        self.meter = meter
        self.in_doubt = meter.states_cost and meter.price is None
        """No reply has yet shown whether, and what, the provider charges."""
        self.unpriced = meter.price is None and not meter.states_cost
        """It uses tokens whose cost is unknown."""
        self.longest_output, self.feared_output = 0, _FIRST_OUTPUT
        self._per_input = self._per_output = 0.0
        for usage, cost in earlier:
            self.learn(usage, cost)

    def learn(self, usage: Usage, cost: float | None) -> None:
        """Update the rates. A reply states only a total, so take the highest rates that fit it."""
        self.in_doubt = False
        self.longest_output = max(self.longest_output, usage.output)
        self.feared_output //= 2
        listed = self.meter.price
        stated = bool(cost) if self.meter.remote else cost is not None
        self.unpriced = bool(usage.total) and not (listed or stated)
        if not cost or (listed and cost <= 1.001 * listed.worst_case(usage.input, usage.output)):
            return
        read = max(1, usage.input - usage.cache_read + usage.cache_read / _OUTPUT_TO_INPUT)
        self._per_input = max(self._per_input, cost / (read + usage.output))
        self._per_output = max(self._per_output, cost / (read / _OUTPUT_TO_INPUT + usage.output))

    def worst_case(self, read: int, written: int) -> float | None:
        stated = read * self._per_input + written * self._per_output
        listed = self.meter.price
        return max(stated, listed.worst_case(read, written)) if listed else stated or None


@dataclass(frozen=True)
class Metered:
    """A model whose every attempt is reserved against the budget, and then journalled."""

    model: Model
    name: str
    bound: CostBound
    budget: Budget
    journal: Journal

    async def complete(self, request: Request) -> Reply:
        # The schema counts twice: it is in the system message, and some providers add it again.
        sizes = [len(message.text.encode(errors="replace")) for message in request.messages]
        read = sum(sizes) + sizes[0] + _FRAMING_TOKENS
        claim = await self.budget.reserve(partial(self._claim, read, request.max_tokens))
        if not (claim.held or self.bound.meter.remote):
            return await self._attempt(request, claim, read)
        # An attempt that is paid for outlives an interrupt, so that its reply is kept.
        attempt = asyncio.create_task(self._attempt(request, claim, read))
        self.budget.in_flight.add(attempt)
        attempt.add_done_callback(self._landed)
        return await asyncio.shield(attempt)

    def _landed(self, attempt: asyncio.Task[Reply]) -> None:
        self.budget.in_flight.discard(attempt)
        if not attempt.cancelled():
            attempt.exception()  # Marks it as read, in case its caller has gone.

    async def _attempt(self, request: Request, claim: Claim, read: int) -> Reply:
        charge, spent = None, Spend()
        try:
            if claim.worst:
                cost = self.bound.worst_case(
                    read, max(request.max_tokens, self.bound.longest_output)
                )
                charge = self.journal.charge(request.place, self.name, claim.worst, cost)
            spent, started = claim.worst, time.perf_counter()
            reply = await self.model.complete(request)
            self.bound.learn(reply.usage, reply.cost)
            call = self._call(request, reply, time.perf_counter() - started)
            spent = self.bound.meter.spend(call.cost, reply.usage.total)
            self.journal.settle(charge, call, spent)
        except (Transient, ProviderStopped) as failure:
            if charge is not None and not failure.maybe_billed:
                self.journal.refund(charge)
                spent = Spend()
            raise
        finally:
            self.budget.settle(claim, spent)
        return reply

    def _claim(self, read: int, limit: int) -> Claim:
        bound, meter, cap = self.bound, self.bound.meter, self.budget.cap
        if meter.needs_cost and bound.unpriced:
            raise Stopped(
                f"The cap of ${cap.dollars:g} cannot hold {self.name}, whose price is unknown. "
                "Give it a price=IN/OUT, or set a cap on tokens.",
                token_cap=cap.tokens + 1,
            )
        written = max(limit, bound.longest_output)
        worst = meter.spend(bound.worst_case(read, written), read + written)
        caution = _ASSUMED_PRICE.worst_case(read, written) if bound.in_doubt else 0.0
        if bound.in_doubt and meter.remote:
            return Claim(worst, caution)
        # This slows a model but never refuses it: a user's server or function may well be free.
        caution = max(caution, bound.worst_case(0, max(0, bound.feared_output - written)) or 0.0)
        return Claim(worst, min(caution, max(0.0, self.budget.dollars_left - worst.dollars)))

    def _call(self, request: Request, reply: Reply, seconds: float) -> Call:
        cost, price = reply.cost, self.bound.meter.price
        # A gateway states 0 for what it does not bill itself.
        if price and not cost:
            cost = price.cost(reply.usage)
        place, messages = request.place, request.messages
        return Call(place, self.name, messages, request.max_tokens, reply, cost, seconds)
