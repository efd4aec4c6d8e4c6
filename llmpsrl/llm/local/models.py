"""Pass calls from the event loop to each model's thread, which all runs in the process share."""

import asyncio
import atexit
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.text import shorten
from llmpsrl.llm.local.calls import Cancelled, ModelSource, Notify, QueuedCall
from llmpsrl.llm.local.download import folder_named
from llmpsrl.llm.model import Model, ProviderStopped, Reply, Request
from llmpsrl.llm.providers.spec import ModelSpec

if TYPE_CHECKING:
    from llmpsrl.llm.local.engine import Engine

_IDLE_SECONDS = 1.0
_EXIT_SECONDS = 10.0
_OUT_OF_MEMORY = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")


class Worker:
    """Serves one model's calls on a thread, which ends when idle, so the model can be freed."""

    def __init__(self, weights: ModelSource) -> None:
        self._weights = weights
        self._engine: Engine | None = None
        self._changed = threading.Condition()
        self._calls: list[QueuedCall] = []
        self._thread: threading.Thread | None = None
        self._stopping = False

    def submit(self, call: QueuedCall) -> None:
        with self._changed:
            self._calls.append(call)
            self._changed.notify()
            if self._thread is None:
                self._stopping = False
                self._thread = threading.Thread(target=self._serve, name="llmpsrl-hf", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """Cancel every call, and wait for the thread to reach its next checkpoint."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
            thread, calls = self._thread, list(self._calls)
        for call in calls:
            call.reply.cancel()
        if thread is not None:
            thread.join(_EXIT_SECONDS)

    def _serve(self) -> None:
        while calls := self._await_calls():
            try:
                if self._engine is None:
                    self._load(calls[0].notify)
                else:
                    self._engine.step(calls)
            except Cancelled:
                continue
            except Exception as error:
                self._fail(calls, error)

    def _await_calls(self) -> list[QueuedCall]:
        """The unanswered calls, oldest first. With none, the thread must end."""
        if self._engine is not None and not self._unanswered():
            self._engine.step([])
        with self._changed:
            self._changed.wait_for(lambda: self._unanswered() or self._stopping, _IDLE_SECONDS)
            calls = self._unanswered()
            if not calls:
                self._thread = None
            return calls

    def _unanswered(self) -> list[QueuedCall]:
        with self._changed:
            self._calls = [call for call in self._calls if not call.reply.done()]
            return list(self._calls)

    def _checkpoint(self) -> None:
        if not self._unanswered():
            raise Cancelled

    def _load(self, notify: Notify) -> None:
        _limit_spinning()
        from llmpsrl.llm.local.loading import load

        self._engine = load(self._weights, self._checkpoint, notify=notify)

    def _fail(self, calls: list[QueuedCall], error: Exception) -> None:
        if self._engine is None:
            calls = self._unanswered()
        else:
            self._engine.forget()
        reason = _explain(self._weights.source, error)
        for call in calls:
            stopped = ProviderStopped(reason)
            # Without its traceback, whose frames would keep tensors alive.
            stopped.__cause__ = error.with_traceback(None)
            call.fail(stopped)


def _limit_spinning() -> None:
    """Make torch's threads sleep soon, unless the user chose otherwise or torch has started.

    By default they spin while they wait for each other, which costs most of their speed as soon
    as anything else, such as a TUI, wants one of the cores.
    """
    if "torch" not in sys.modules and "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _explain(source: str, error: Exception) -> str:
    if isinstance(error, LlmpsrlError):
        return str(error)
    if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
        return f"hf:{source} ran out of memory. Set a lower batch, or use a smaller model."
    cause = shorten(str(error), 200)
    return (
        f"hf:{source} could not be run ({type(error).__name__}: {cause}). "
        "Check that its files are complete and that transformers is recent, or use another model."
    )


_workers: WeakValueDictionary[ModelSource, Worker] = WeakValueDictionary()
_most_recent: list[Worker] = []
_registry_lock = threading.Lock()


def worker_for(weights: ModelSource) -> Worker:
    """The one worker for these weights. It lives while in use, or while it is the most recent."""
    with _registry_lock:
        if not _most_recent:
            # A thread that is inside torch when the interpreter ends would abort the process.
            atexit.register(_stop_workers)
        worker = _workers.setdefault(weights, Worker(weights))
        _most_recent[:] = [worker]
        return worker


def _stop_workers() -> None:
    for worker in list(_workers.values()):
        worker.stop()


class LocalModels:
    """The `hf:` models of one run. Nothing is downloaded or loaded before the first call.

    Nothing is printed. `notify` receives a download's progress, on the event loop.
    """

    def __init__(self, notify: Notify = lambda message: None) -> None:
        self._notify = notify
        self._unanswered: set[Future[Reply]] = set()

    def model(self, spec: ModelSpec) -> Model:
        folder = folder_named(spec.id)
        source = spec.id if folder is None else str(folder)
        worker = worker_for(ModelSource(source, spec.settings.device, spec.settings.dtype))
        return _LocalModel(spec, worker, self._notify, self._unanswered)

    async def aclose(self) -> None:
        """Cancel this run's calls. The most recent model stays loaded for the next run."""
        for reply in list(self._unanswered):
            reply.cancel()


@dataclass(frozen=True, eq=False)
class _LocalModel:
    spec: ModelSpec
    worker: Worker
    notify: Notify
    unanswered: set[Future[Reply]]

    async def complete(self, request: Request) -> Reply:
        loop = asyncio.get_running_loop()

        def notify(message: str) -> None:
            with suppress(RuntimeError):  # The loop has closed, and another run wants the model.
                loop.call_soon_threadsafe(self.notify, message)

        call = QueuedCall(request, self.spec.settings, notify)
        self.unanswered.add(call.reply)
        self.worker.submit(call)
        try:
            return await asyncio.wrap_future(call.reply)
        finally:
            call.reply.cancel()
            self.unanswered.discard(call.reply)
