"""Try a call again while waiting may mend it: bounded, visible, and within the endpoint's limit."""

import random
from collections.abc import Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from llmpsrl.llm.limiter import Limiter
from llmpsrl.llm.model import Model, ProviderStopped, Reply, Request, Transient

ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 20
FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LONGEST_RETRY_AFTER = 600.0

OnWait = Callable[[Request, float, str], None]
"""Called before each sleep with the request, the seconds and the reason."""

# Its own generator, so that waiting never disturbs a seeded one.
_jitter = random.Random()


class Retrying:
    """A model whose transient failures are retried. Every other exception passes through."""

    def __init__(self, model: Model, limiter: Limiter, on_wait: OnWait) -> None:
        self._model = model
        self._limiter = limiter
        self._on_wait = on_wait

    async def complete(self, request: Request) -> Reply:
        failures: list[Transient] = []

        async def attempt() -> Reply:
            try:
                async with self._limiter.slot():
                    return await self._model.complete(request)
            except Transient as failure:
                failures.append(failure)
                raise

        def announce(state: RetryCallState) -> None:
            self._on_wait(request, state.upcoming_sleep, str(failures[-1]))

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Transient),
            wait=lambda _: _wait(failures),
            stop=lambda _: _why_stop(failures) is not None,
            before_sleep=announce,
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except Transient as failure:
            raise ProviderStopped(f"{str(failure).rstrip('.')}. {_why_stop(failures)}") from None


def _wait(failures: list[Transient]) -> float:
    backoff = min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** (len(failures) - 1))
    jittered = backoff * _jitter.uniform(0.5, 1)
    asked = failures[-1].retry_after or 0.0
    # Calls that were told the same time should not all return at once.
    return max(jittered, asked + min(asked / 10, FIRST_WAIT) * _jitter.random())


def _why_stop(failures: list[Transient]) -> str | None:
    asked = failures[-1].retry_after or 0.0
    if asked > LONGEST_RETRY_AFTER:
        return f"It asks for a wait of {asked / 60:.0f} minutes; resume the run after that."
    outages = sum(not failure.rate_limited for failure in failures)
    if outages < ATTEMPTS and len(failures) < RATE_LIMITED_ATTEMPTS:
        return None
    return f"Stopped after {len(failures)} attempts; resume the run when the provider recovers."
