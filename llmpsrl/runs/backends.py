"""Put a model behind a role: connected, metered, journalled and retried."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache

from llmpsrl.agents.mock import Mock
from llmpsrl.agents.own import OwnModel
from llmpsrl.llm.ask import Backend
from llmpsrl.llm.budget import Budget, Spend
from llmpsrl.llm.journal import Journal, Meter, Metered
from llmpsrl.llm.limiter import Limiter
from llmpsrl.llm.model import Model, Place, Reply, Request
from llmpsrl.llm.prices import price_of
from llmpsrl.llm.providers import Connections, check_ready
from llmpsrl.llm.retry import Retrying
from llmpsrl.llm.spec import ModelSpec, parse_model
from llmpsrl.runs.events import Listener, Notice, Waiting
from llmpsrl.runs.plan import Limits
from llmpsrl.runs.stored import StoredRun

_IN_PROCESS: dict[str, Callable[[ModelSpec], Model]] = {
    "mock": lambda spec: Mock(spec.settings.fault, spec.settings.delay or 0.0),
    "python": lambda spec: OwnModel(spec.id),
}


@cache
def meter_of(model: str) -> Meter:
    spec = parse_model(model)
    return Meter(price_of(spec), spec.self_hosted)


def check_model(model: str) -> None:
    """Raise `BadInput` for a missing key, extra or file. Uses no network."""
    spec = parse_model(model)
    _IN_PROCESS.get(spec.provider, check_ready)(spec)


@dataclass(frozen=True)
class _InTurn:
    model: Model
    await_turn: Callable[[Place], Awaitable[None]]

    async def complete(self, request: Request) -> Reply:
        await self.await_turn(request.place)
        return await self.model.complete(request)


@dataclass
class Backends:
    """The models of one run, which share its budget. Close it with `aclose`."""

    budget: Budget
    limits: Limits
    listener: Listener
    stand_in: Model | None = None
    """Answers in place of every model, free of charge."""
    await_turn: Callable[[Place], Awaitable[None]] | None = None
    """Awaited before each new call."""
    _connections: Connections = field(init=False)
    _models: dict[str, tuple[ModelSpec, Model, Limiter]] = field(default_factory=dict)
    _limiters: dict[str, Limiter] = field(init=False)

    def __post_init__(self) -> None:
        self._connections = Connections(lambda news: self.listener(Notice(news)))
        self._limiters = defaultdict(lambda: Limiter(self.limits.concurrency))

    @classmethod
    def of(cls, run: StoredRun, limits: Limits, listener: Listener) -> "Backends":
        return cls(Budget(Spend(limits.max_cost, limits.token_cap), run.spent()), limits, listener)

    def backend(self, model: str, journal: Journal, stream: str, *, scored: bool = True) -> Backend:
        spec, connected, limiter = self._connect(model)
        meter = meter_of("mock" if self.stand_in else model)
        wrapped: Model = Metered(connected, model, meter, self.budget, journal)
        if spec.provider != "mock":
            wrapped = Retrying(
                wrapped,
                limiter,
                lambda request, *wait: self.listener(Waiting(request.place, *wait)),
            )
        if self.await_turn:
            wrapped = _InTurn(wrapped, self.await_turn)
        last_limit = self.limits.max_tokens or 0
        return Backend(wrapped, spec.name, spec.output_limits, last_limit, stream, scored)

    def _connect(self, model: str) -> tuple[ModelSpec, Model, Limiter]:
        if model not in self._models:
            spec = parse_model(model)
            connect = _IN_PROCESS.get(spec.provider, self._connections.model)
            self._models[model] = (
                spec,
                self.stand_in or connect(spec),
                self._limiters[spec.endpoint],
            )
        return self._models[model]

    async def aclose(self) -> None:
        await self._connections.aclose()
