"""Connect each role to its model, with metering, journalling and retries."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache

from llmpsrl.llm.ask import Backend
from llmpsrl.llm.billing.budget import Budget, Spend
from llmpsrl.llm.billing.journal import Journal
from llmpsrl.llm.billing.meter import CostBound, Meter, Metered
from llmpsrl.llm.billing.prices import price_of
from llmpsrl.llm.connections import Connections, check_ready
from llmpsrl.llm.mock import Mock
from llmpsrl.llm.model import Model, Place, Reply, Request
from llmpsrl.llm.providers.pace import Pace
from llmpsrl.llm.providers.retry import Outage, Retrying
from llmpsrl.llm.providers.spec import ModelSpec, parse_model
from llmpsrl.llm.providers.wire.served import ServedModel
from llmpsrl.llm.user_model import UserModel
from llmpsrl.runs.config.run_config import Limits
from llmpsrl.runs.events import Listener, Notice, Waiting, ignore
from llmpsrl.runs.play.shared_scores import SharedScores
from llmpsrl.runs.store.writer import RunWriter

_LONGEST_CLOSING_SECONDS = 600
_IN_PROCESS: dict[str, Callable[[ModelSpec], Model]] = {
    "mock": lambda spec: Mock(spec.settings.fault, spec.settings.delay or 0.0),
    "python": lambda spec: UserModel(spec.id),
}


def meter_of(model: str, limits: Limits | None = None) -> Meter:
    limits = limits or Limits()
    return _meter(model, limits.has_own("max_cost"), limits.has_own("token_cap"))


@cache
def _meter(model: str, own_dollar_cap: bool, own_token_cap: bool) -> Meter:
    spec = parse_model(model)
    price = price_of(spec)
    return Meter(
        price,
        counts_tokens=own_token_cap or (price is None and not spec.self_hosted),
        states_cost=spec.row.states_cost,
        remote=spec.row.wire is not None and not spec.self_hosted,
        needs_cost=own_dollar_cap and not own_token_cap,
    )


def check_model(model: str) -> None:
    """Raise `BadInput` for a missing key, extra or file. Uses no network."""
    spec = parse_model(model)
    _IN_PROCESS.get(spec.provider, check_ready)(spec)


@dataclass(frozen=True)
class _Delayed:
    """A model that awaits `before` ahead of each call."""

    before: Callable[[Place], Awaitable[object]]
    model: Model

    async def complete(self, request: Request) -> Reply:
        await self.before(request.place)
        return await self.model.complete(request)


@dataclass(frozen=True)
class _Connected:
    """What the trials of one model share."""

    spec: ModelSpec
    model: Model
    scores: SharedScores
    bound: CostBound
    slots: asyncio.Semaphore
    pace: Pace
    outage: Outage = field(default_factory=Outage)


class Backends:
    """The models of one run, which share its budget. Close it with `aclose`."""

    def __init__(
        self,
        run: RunWriter,
        limits: Limits,
        listener: Listener = ignore,
        *,
        stand_in: Model | None = None,
        await_turn: Callable[[Place], Awaitable[None]] | None = None,
    ) -> None:
        """`stand_in` answers for every model, for free. `await_turn` comes before each new call."""
        self.budget = Budget(Spend(limits.max_cost, limits.token_cap), run.spent())
        self._stand_in, self._await_turn = stand_in, await_turn
        self._run, self._limits, self._listener = run, limits, listener
        self._connections = Connections(lambda text: listener(Notice(text)))
        self._models: dict[str, _Connected] = {}
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(limits.concurrency)
        )
        self._paces: dict[tuple[str, str], Pace] = defaultdict(Pace)

    def backend(
        self, model: str, journal: Journal, stream: str, *, plays_world: bool = False
    ) -> Backend:
        if model not in self._models:
            self._models[model] = self._connect(model)
        shared = self._models[model]
        spec = shared.spec
        wrapped: Model = Metered(shared.scores, model, shared.bound, self.budget, journal)
        if spec.provider != "mock":
            wrapped = Retrying(
                wrapped, shared.slots, shared.pace, shared.outage, self._announce_wait
            )
        if isinstance(served := shared.model, ServedModel):
            # An SDK takes a second to load, and a call that is interrupted then was never sent.
            wrapped = _Delayed(lambda _: served.client.open(), wrapped)
        if self._await_turn:
            wrapped = _Delayed(self._await_turn, wrapped)
        last_limit = self._limits.max_tokens or 0
        return Backend(
            wrapped,
            spec.name,
            spec.output_limits,
            last_limit,
            stream,
            plays_world,
            shared.scores.scores,
        )

    def _connect(self, model: str) -> _Connected:
        spec, meter = parse_model(model), meter_of("mock")
        if not self._stand_in:
            meter = meter_of(model, self._limits)
        connected = self._stand_in or _IN_PROCESS.get(spec.provider, self._connections.model)(spec)
        bound = CostBound(meter, self._run.latest_costs(model))
        return _Connected(
            spec,
            connected,
            SharedScores(connected, model, self._run),
            bound,
            self._slots[spec.endpoint],
            self._paces[spec.endpoint, spec.id],
        )

    def _announce_wait(self, request: Request, seconds: float, reason: str) -> None:
        self._listener(Waiting(request.place, seconds, reason))

    async def aclose(self) -> None:
        """Wait for the calls that are paid for. Cancelling this abandons them."""
        try:
            if sent := self.budget.in_flight:
                waiting = f"Waiting for replies that are paid for ({len(sent):,})."
                self._listener(Notice(f"{waiting} Another interrupt abandons them."))
                await asyncio.wait(sent, timeout=_LONGEST_CLOSING_SECONDS)
        finally:
            for attempt in self.budget.in_flight:
                attempt.cancel()
            await asyncio.gather(*self.budget.in_flight, return_exceptions=True)
            await self._connections.aclose()
