"""The asyncio face of local models: hand each call to the right worker."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from llmpsrl.llm.local.calls import ModelSource, Notify, QueuedCall
from llmpsrl.llm.local.download import folder_named
from llmpsrl.llm.local.worker import Worker, worker_for
from llmpsrl.llm.model import Model, Reply, Request
from llmpsrl.llm.providers.spec import ModelSpec


class LocalModels:
    """The `hf:` models of one run. Nothing is downloaded or loaded before the first call.

    Nothing is printed: `tell` hears of a download's progress, on the event loop.
    """

    def __init__(self, notify: Notify = lambda news: None) -> None:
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

        def notify(news: str) -> None:
            with suppress(RuntimeError):  # The loop has closed, and another run wants the model.
                loop.call_soon_threadsafe(self.notify, news)

        call = QueuedCall(request, self.spec.settings, notify)
        self.unanswered.add(call.reply)
        self.worker.submit(call)
        try:
            return await asyncio.wrap_future(call.reply)
        finally:
            call.reply.cancel()
            self.unanswered.discard(call.reply)
