"""Retry transient failures a bounded number of times, and report each wait."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from llmpsrl.llm.model import Model, ProviderStopped, Reply, Request, Transient
from llmpsrl.llm.providers.limiter import Limiter

ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 20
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
    limiter: Limiter
    outage: Outage
    on_wait: OnWait

    async def complete(self, request: Request) -> Reply:
        failures: list[Transient] = []

        async def attempt() -> Reply:
            if failures and failures[-1].maybe_billed:
                await self.outage.await_turn(request)
            try:
                async with self.limiter.slot():
                    return await self.model.complete(request)
            except Transient as failure:
                failures.append(failure)
                raise

        def announce(state: RetryCallState) -> None:
            self.on_wait(request, state.upcoming_sleep, str(failures[-1]))

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Transient),
            wait=lambda _: _wait(failures),
            stop=lambda _: _why_stop(failures) is not None,
            before_sleep=announce,
            reraise=True,
        )
        answered, given_up = False, None
        try:
            reply: Reply = await retrying(attempt)
            answered = True
        except Transient as failure:
            given_up = f"{str(failure).rstrip('.')}. {_why_stop(failures)}"
            raise ProviderStopped(given_up) from None
        finally:
            self.outage.ended(request, answered=answered, given_up=given_up)
        return reply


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
