"""The ways in which servers limit calls, and an event loop whose clock skips every wait.

A limit is called with the time of a request, and says whether it is admitted.
"""

import asyncio
import selectors
from collections import Counter, deque


def fixed_window(calls, seconds):
    counts, starts = Counter(), []

    def admits(now):
        starts[:] = starts or [now]
        window = (now - starts[0]) // seconds
        counts[window] += 1
        return counts[window] <= calls

    return admits


def sliding_window(calls, seconds):
    admitted = deque(maxlen=calls)

    def admits(now):
        if len(admitted) == calls and now - admitted[0] < seconds:
            return False
        admitted.append(now)
        return True

    return admits


def token_bucket(calls, seconds):
    empty_at = float("-inf")

    def admits(now):
        nonlocal empty_at
        after = max(empty_at, now - seconds) + seconds / calls
        if after > now + 1e-9:
            return False
        empty_at = after
        return True

    return admits


LIMITS = (fixed_window, sliding_window, token_bucket)


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Every task is waiting for ever."
        self.now += timeout
        return []


def on_virtual_clock(coroutine):
    selector = _SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)
