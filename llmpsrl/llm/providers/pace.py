"""Space the calls to one model at the rate that its server admits.

A server that is at its limit refuses the very next attempt too, and one that refuses at random
seldom does. So only several refusals in a row pause the calls. They then go on at the rate that
was admitted since the pause before, and speed up until the server refuses again.
"""

import asyncio
import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from llmpsrl.llm.model import ProviderStopped

IN_A_ROW = 3
"""So many refusals in a row show a limit."""
FIRST_PAUSE = 2.0
PAUSE_GROWTH = 1.2
LONGEST_PAUSE = 30.0
LONGEST_WINDOW = 60.0
"""Rate limits count by the minute at most, so longer pauses say nothing about the rate."""
EARLIER_CALLS = 5
"""The earlier gap counts as so many calls in each new estimate."""
CALLS_TO_DOUBLE = 300
SECONDS_TO_DOUBLE = 150.0
_FEWEST_TO_LEVEL = 6
_SHARE_TO_LEVEL = 0.2
_REMEMBERED_REFUSALS = 256
_SHORTEST_SLEEP = 0.001
_SOON = 0.2
"""A share of the gap. A real limit seldom lifts so soon after a refusal."""


class Turn(NamedTuple):
    number: int
    time: float
    soon_after_refusal: bool


@dataclass
class _Stretch:
    """The attempts from one pause to the next."""

    began: float
    first: int
    """The number of its first attempt."""
    gap: float = 0.0
    """The seconds between attempts at its start."""
    admitted: int = 0
    """Attempts that have not been refused, including those in flight."""
    seconds: float = 0.0
    """How long it lasted, with its first pause."""
    blocked: float = 0.0
    """How long the server went on refusing after that."""

    def gap_at(self, now: float) -> float:
        """The rate grows slowly at first, and then so fast that a lifted limit is forgotten."""
        age = (now - self.began) / SECONDS_TO_DOUBLE
        return self.gap * math.pow(0.5, (self.admitted / CALLS_TO_DOUBLE) ** 2 + age**2)

    @property
    def admitted_gap(self) -> float:
        seconds = self.seconds + min(self.blocked, LONGEST_WINDOW)
        return (seconds + EARLIER_CALLS * self.gap) / (self.admitted + EARLIER_CALLS)


class Pace:
    """Until the server shows a limit, no call waits. Waiting calls start in order of arrival."""

    def __init__(self) -> None:
        self.pauses = 0
        """The number of pauses since the last reply."""
        self._queue = asyncio.Lock()
        self._refused: deque[int] = deque(maxlen=_REMEMBERED_REFUSALS)
        self._sent = 0
        self._next = -math.inf
        self._pause = 0.0
        self._stretch = self._measured = _Stretch(-math.inf, 0)
        self._stops: list[str] = []

    async def turn(self, refused: Turn | None = None) -> Turn:
        """Wait until an attempt may be sent. One that repeats a lone refusal goes at once."""
        if refused is None or refused.number < self._stretch.first:
            await self._wait()
        now, stretch = _now(), self._stretch
        stretch.admitted += 1
        self._sent += 1
        soon = refused is not None and now - refused.time < _SOON * stretch.gap
        return Turn(self._sent - 1, now, soon)

    async def _wait(self) -> None:
        stops = len(self._stops)
        async with self._queue:
            while len(self._stops) == stops and (left := self._next - _now()) > _SHORTEST_SLEEP:
                await asyncio.sleep(min(left, FIRST_PAUSE))
            if len(self._stops) > stops:
                raise ProviderStopped(self._stops[-1])
            now = _now()
            if now - self._next > LONGEST_WINDOW:
                # Idle time is no sign of a limit.
                self._stretch = self._measured = _Stretch(now, self._sent)
            self._next = now + self._stretch.gap_at(now)

    def answered(self, turn: Turn) -> None:
        self.pauses = 0
        if turn.soon_after_refusal:
            self._stretch.gap /= 2

    def refused(self, turn: Turn, retry_after: float) -> float:
        """Learn from a refusal, and give the seconds for which calls are paused."""
        self._refused.append(turn.number)
        if turn.number >= self._stretch.first:
            self._stretch.admitted -= 1
            # A server that has shown a limit is believed when it asks for a wait.
            if self._in_a_row(turn.number) or (self._stretch.gap and retry_after >= 1):
                self._hold(retry_after)
            else:
                self._level_off()
        elif self._measured.first <= turn.number and self._measured.admitted:
            # Attempts that were sent together are refused together, which is one signal.
            self._measured.admitted -= 1
            self._stretch.gap = self._measured.admitted_gap
        return max(0.0, self._stretch.began - _now())

    def _in_a_row(self, number: int) -> bool:
        """Refusals can arrive in any order, so this looks on both sides of the attempt."""
        rows = (range(number - back, number - back + IN_A_ROW) for back in range(IN_A_ROW))
        return any(all(each in self._refused for each in row) for row in rows)

    def _hold(self, retry_after: float) -> None:
        now, stretch = _now(), self._stretch
        if stretch is not self._measured and stretch.first in self._refused:
            self._measured.blocked += self._pause + now - stretch.began
            self._pause = min(self._pause * PAUSE_GROWTH, LONGEST_PAUSE)
        else:
            self._pause = min(max(FIRST_PAUSE, stretch.gap), LONGEST_PAUSE)
            self._measured, stretch.seconds = stretch, now - stretch.began + self._pause
        self._measured.blocked += max(0.0, retry_after - self._pause)
        self._next = now + max(self._pause, retry_after)
        self._stretch = _Stretch(self._next, self._sent, self._measured.admitted_gap)
        self.pauses += 1

    def _level_off(self) -> None:
        """After many lone refusals, go on at the rate that was admitted, with no pause."""
        now, stretch = _now(), self._stretch
        refusals = self._sent - stretch.first - stretch.admitted
        many = refusals >= max(_FEWEST_TO_LEVEL, _SHARE_TO_LEVEL * stretch.admitted)
        # One burst gives no rate, and the rest of its refusals may be yet to come.
        if many and now - stretch.began > FIRST_PAUSE:
            gap = (now - stretch.began) / max(1, stretch.admitted)
            self._stretch = self._measured = _Stretch(now, self._sent, gap)

    def stop(self, reason: str) -> None:
        """Fail the calls that are waiting. A later call starts afresh."""
        self._stops.append(reason)
        self._next, self.pauses = -math.inf, 0


def _now() -> float:
    return asyncio.get_running_loop().time()
