"""Retry transient failures a bounded number of times, and report each wait."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass

from llmpsrl.llm.model import Model, ProviderStopped, QuotaSpent, Reply, Request, Transient
from llmpsrl.llm.providers.pace import Pace, Turn

ATTEMPTS = 8
PAUSES = 20
"""A model is given up after so many pauses for its rate limit with no reply between them."""
FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LONGEST_RETRY_AFTER = 600.0

OnWait = Callable[[Request, float, str], None]
"""Called before each sleep with the request, the seconds and the reason."""

# A separate generator, so that waiting never disturbs a seeded one.
_jitter = random.Random()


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
    slots: asyncio.Semaphore
    """Bounds the attempts in flight."""
    pace: Pace
    outage: Outage
    on_wait: OnWait

    async def complete(self, request: Request) -> Reply:
        failures, billed = 0, False
        refused: Turn | None = None
        answered, given_up = False, None
        try:
            while True:
                if billed:
                    await self.outage.await_turn(request)
                try:
                    async with self.slots:
                        turn = await self.pace.turn(refused)
                        reply, answered = await self.model.complete(request), True
                    self.pace.answered(turn)
                    return reply
                except QuotaSpent as spent:
                    self.pace.stop(str(spent))
                    raise
                except Transient as error:
                    failure, billed = error, error.maybe_billed
                # A rate limit is not this call's fault, so it uses up no attempt.
                failures += not failure.rate_limited
                seconds = _wait(failure, failures)
                paused = 0.0
                if failure.rate_limited:
                    paused = self.pace.refused(turn, failure.retry_after or 0.0)
                refused = None if seconds else turn
                if why := self._why_stop(failure, failures):
                    given_up = f"{str(failure).rstrip('.')}. {why}"
                    if failure.rate_limited:
                        self.pace.stop(given_up)
                    raise ProviderStopped(given_up)
                if seconds or paused:
                    self.on_wait(request, max(seconds, paused), str(failure))
                await asyncio.sleep(seconds)
        finally:
            self.outage.ended(request, answered=answered, given_up=given_up)

    def _why_stop(self, failure: Transient, failures: int) -> str | None:
        asked = failure.retry_after or 0.0
        if asked > LONGEST_RETRY_AFTER:
            return f"It asks for a wait of {asked / 60:.0f} minutes."
        if failures >= ATTEMPTS:
            return f"Stopped after {failures} attempts; wait until the provider recovers."
        if failure.rate_limited and self.pace.pauses > PAUSES:
            return f"It admitted no call after {PAUSES} pauses; wait until the provider recovers."
        return None


def _wait(failure: Transient, failures: int) -> float:
    """How long this one call waits. `Pace` has the waits for a rate limit, which calls share."""
    asked = failure.retry_after or 0.0
    # Calls that got the same Retry-After should not all return at once.
    asked += min(asked / 10, FIRST_WAIT) * _jitter.random()
    if failure.rate_limited:
        return asked
    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** (failures - 1))
    return max(asked, backoff * _jitter.uniform(0.5, 1))
