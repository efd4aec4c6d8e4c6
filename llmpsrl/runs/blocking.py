"""Wait for a coroutine from ordinary code, also inside a notebook's running event loop."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """An interrupt cancels the work, lets it tidy up, and is then raised."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    return asyncio.run(work)


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[Any]] = Future()

    async def announced() -> T:
        task = asyncio.current_task()
        assert task is not None
        started.set_result(task)
        return await work

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(copy_context().run, asyncio.run, announced())
        try:
            # In short waits, because a long one cannot be interrupted on Windows.
            while not outcome.done():
                wait([outcome], timeout=0.2)
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # Its loop has just closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
        return outcome.result()
