"""Bound the calls in flight to one endpoint, halving when it limits the rate and growing back."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from llmpsrl.llm.model import Transient

REPLIES_TO_GROW = 4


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
