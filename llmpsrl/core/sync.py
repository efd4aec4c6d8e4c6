"""Wait for a coroutine from ordinary code, also inside a notebook's running event loop."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from llmpsrl.core.errors import BadInput

T = TypeVar("T")

# A launcher forwards Ctrl-C, so one press can arrive twice. A later press interrupts stuck code.
_SECONDS_TO_TIDY_UP = 1.0

_working_for: ContextVar[object] = ContextVar("working_for", default=None)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """An interrupt cancels the work, lets it tidy up, and is then raised."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if usual and threading.current_thread() is threading.main_thread():
        return _with_interrupt_handler(work)
    return asyncio.run(work)


class Cancellable:
    """Runs a coroutine that any thread, or a signal handler, may cancel at any time."""

    def __init__(self) -> None:
        self.cancelled_at: float | None = None
        self.task: asyncio.Task[Any] | None = None

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        self.task = asyncio.current_task()
        if self.cancelled_at is not None:
            work.close()
            raise asyncio.CancelledError
        return await work

    def cancel(self) -> None:
        self.cancelled_at = time.monotonic()
        if self.task:
            with suppress(RuntimeError):  # Its loop has just closed.
                self.task.get_loop().call_soon_threadsafe(self.task.cancel)


def _with_interrupt_handler(work: Coroutine[Any, Any, T]) -> T:
    """Replaces asyncio's handler, which aborts the loop at a second signal, however soon."""
    cancellable = Cancellable()

    def interrupt(*_: object) -> None:
        if cancellable.cancelled_at is None:
            cancellable.cancel()
        elif time.monotonic() - cancellable.cancelled_at > _SECONDS_TO_TIDY_UP:
            raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, interrupt)
        return asyncio.run(cancellable.run(work))
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if cancellable.cancelled_at is not None:
            raise KeyboardInterrupt from None


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    cancellable = Cancellable()
    with ThreadPoolExecutor(1) as thread:
        try:
            return _result(thread.submit(copy_context().run, asyncio.run, cancellable.run(work)))
        except KeyboardInterrupt:
            cancellable.cancel()
            raise


def _result(outcome: Future[T]) -> T:
    # In short waits, because a long one cannot be interrupted on Windows.
    while not outcome.done():
        wait([outcome], timeout=0.2)
    return outcome.result()


class LoopThread:
    """An event loop that outlives each wait, for an owner of connections or of a loaded model.

    Any thread and any other loop may hand it work.
    """

    def __init__(self, owner: str) -> None:
        self._owner, self._process = owner, os.getpid()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._lock = threading.Lock()
        self._closed = False
        self._tasks: set[asyncio.Task[Any] | None] = set()
        self._thread.start()

    @property
    def usable(self) -> bool:
        """False once closed, and in a forked process, which has no copy of the thread."""
        return not self._closed and self._process == os.getpid()

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        if _working_for.get() is self:
            work.close()
            raise BadInput(f"{self._owner} cannot be used from inside its own model.")
        outcome = self._submit(work)
        try:
            return _result(outcome)
        finally:
            outcome.cancel()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self._submit(work))

    def close(self, last: Callable[[], Awaitable[None]]) -> None:
        """Take no more work, finish what is under way, and then await `last`."""

        async def finish() -> None:
            await asyncio.gather(*filter(None, self._tasks), return_exceptions=True)
            await last()

        with self._lock:
            self._closed = True
        try:
            _result(asyncio.run_coroutine_threadsafe(finish(), self._loop))
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        async def tracked() -> T:
            _working_for.set(self)
            self._tasks.add(task := asyncio.current_task())
            try:
                return await work
            finally:
                self._tasks.discard(task)

        with self._lock:
            if self.usable:
                return asyncio.run_coroutine_threadsafe(tracked(), self._loop)
        work.close()
        raise BadInput(f"{self._owner} is closed, or belongs to another process. Open it again.")
