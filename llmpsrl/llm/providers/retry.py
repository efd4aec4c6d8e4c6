"""Retry transient failures a bounded number of times, and report each wait."""

import asyncio
import random
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from llmpsrl.llm.model import Model, ProviderStopped, Reply, Request, Transient

ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 20
REPLIES_TO_GROW = 4
FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LONGEST_RETRY_AFTER = 600.0

OnWait = Callable[[Request, float, str], None]
"""Called before each sleep with the request, the seconds and the reason."""

# A separate generator, so that waiting never disturbs a seeded one.
_jitter = random.Random()


class Limiter:
    """An adaptive limit on concurrent calls. Waiting calls start in the order they arrived."""

    def __init__(self, limit: int) -> None:
        self._ceiling = limit
        self._window = float(limit)
        self._shrinks = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self.in_flight = 0

    @property
    def limit(self) -> int:
        """How many calls may be in flight now."""
        return int(self._window)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Hold a place for one attempt, and learn from how it ends."""
        await self._acquire()
        shrinks = self._shrinks
        try:
            yield
        except Transient as failure:
            # Calls that were sent together are refused together, which is one signal.
            if failure.rate_limited and shrinks == self._shrinks:
                self._shrinks += 1
                self._window = max(1.0, min(self._window, self.in_flight) / 2)
            raise
        else:
            self._window = min(self._ceiling, self._window + 1 / REPLIES_TO_GROW)
        finally:
            self._release()

    async def _acquire(self) -> None:
        if self.in_flight < self.limit:
            self.in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release()
            raise

    def _release(self) -> None:
        self.in_flight -= 1
        while self._waiting and self.in_flight < self.limit:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self.in_flight += 1
                turn.set_result(None)


class Outage:
    """While a model answers nothing, one call tries it again and the others wait on that one.

    An attempt that may have been billed stays charged. If every call used all of its attempts, a
    provider that is down would use up the cap that the other models share.
    """

    def __init__(self) -> None:
        self._probe: tuple[Request, asyncio.Future[str | None]] | None = None

    async def await_turn(self, request: Request) -> None:
        if self._probe is None:
            self._probe = (request, asyncio.get_running_loop().create_future())
        probe, verdict = self._probe
        if probe is not request and (given_up := await asyncio.shield(verdict)):
            raise ProviderStopped(given_up)

    def ended(self, request: Request, *, answered: bool, given_up: str | None) -> None:
        if self._probe and (answered or self._probe[0] is request):
            self._probe[1].set_result(given_up)
            self._probe = None


@dataclass(frozen=True)
class Retrying:
    """A model whose transient failures are retried. Every other exception passes through."""

    model: Model
    limiter: Limiter
    outage: Outage
    on_wait: OnWait

    async def complete(self, request: Request) -> Reply:
        failures: list[Transient] = []
        answered, given_up = False, None
        try:
            while True:
                if failures and failures[-1].maybe_billed:
                    await self.outage.await_turn(request)
                try:
                    async with self.limiter.slot():
                        reply, answered = await self.model.complete(request), True
                    return reply
                except Transient as failure:
                    failures.append(failure)
                if why := _why_stop(failures):
                    given_up = f"{str(failures[-1]).rstrip('.')}. {why}"
                    raise ProviderStopped(given_up)
                self.on_wait(request, seconds := _wait(failures), str(failures[-1]))
                await asyncio.sleep(seconds)
        finally:
            self.outage.ended(request, answered=answered, given_up=given_up)


def _wait(failures: list[Transient]) -> float:
    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** (len(failures) - 1))
    jittered = backoff * _jitter.uniform(0.5, 1)
    asked = failures[-1].retry_after or 0.0
    # Calls that got the same Retry-After should not all return at once.
    return max(jittered, asked + min(asked / 10, FIRST_WAIT) * _jitter.random())


def _why_stop(failures: list[Transient]) -> str | None:
    asked = failures[-1].retry_after or 0.0
    if asked > LONGEST_RETRY_AFTER:
        return f"It asks for a wait of {asked / 60:.0f} minutes."
    outages = sum(not failure.rate_limited for failure in failures)
    if outages < ATTEMPTS and len(failures) < RATE_LIMITED_ATTEMPTS:
        return None
    return f"Stopped after {len(failures)} attempts; wait until the provider recovers."
