"""The values that pass from the event loop to the thread that runs a model."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from llmpsrl.llm.model import Reply, Request
from llmpsrl.llm.providers.spec import ModelSettings

Notify = Callable[[str], None]
"""Reports a status message, such as a download's progress."""


class ModelSource(NamedTuple):
    """What is loaded. Specs that agree on this share a model and its batches."""

    source: str
    """A repository on the Hugging Face Hub, or the absolute path of a folder."""
    device: str | None = None
    dtype: str | None = None


@dataclass(frozen=True, eq=False)
class QueuedCall:
    request: Request
    settings: ModelSettings
    notify: Notify = lambda message: None
    reply: Future[Reply] = field(default_factory=Future)
    """Stays pending until it is settled, so that it can be cancelled at any time."""

    def answer(self, reply: Reply) -> None:
        with suppress(InvalidStateError):
            self.reply.set_result(reply)

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.reply.set_exception(error)


class Cancelled(Exception):
    """Every call that wanted this work has been cancelled."""


Checkpoint = Callable[[], None]
"""Called often during long work, which it ends by raising `Cancelled`."""
