"""Do slow work away from the interface's event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

from llmpsrl.core.errors import LlmpsrlError

P = ParamSpec("P")
T = TypeVar("T")


async def off_loop(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but quitting never waits for the thread.

    Whatever the work raises arrives as an `LlmpsrlError`, which screens show.
    """
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work(*args, **kwargs))
            except BaseException as error:
                result.set_exception(as_llmpsrl_error(error))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


def as_llmpsrl_error(error: BaseException) -> LlmpsrlError:
    """Make any error one that screens show, so that it cannot close the app and stop its runs."""
    if isinstance(error, LlmpsrlError):
        return error
    shown = LlmpsrlError(f"{type(error).__name__}: {error}")
    shown.__cause__ = error
    return shown
