"""Play a run on a separate thread and event loop, so that the interface never waits for it."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from llmpsrl.core.errors import Stopped
from llmpsrl.core.sync import Cancellable
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Event, Halted, Listener, Notice, Waiting, ignore
from llmpsrl.runs.play.recorder import Gate
from llmpsrl.runs.run import Run
from llmpsrl.tui.background import as_llmpsrl_error


class BackgroundRun:
    """The run's thread writes these attributes, and screens poll them at their own rate."""

    def __init__(
        self,
        opening: Callable[[], Run],
        listener: Listener = ignore,
        gate: Gate | None = None,
        *,
        isolate: bool = False,
    ) -> None:
        self.folder: Path | None = None
        self.notices: list[str] = []
        self.retries: Counter[int] = Counter()
        self.waits: dict[int, tuple[float, str]] = {}
        """For each entry that waits to retry: the `time.monotonic` of the retry, and the reason."""
        self.halted: dict[int, str] = {}
        self.reasons: list[str] = []
        """Why the run stopped short, unless `stop` stopped it."""
        self.over = threading.Event()
        self._opened: Future[Experiment] = Future()
        self._opened.set_running_or_notify_cancel()
        self._listener, self._gate, self._isolate = listener, gate, isolate
        self._work = Cancellable()
        threading.Thread(target=self._main, args=(opening,), daemon=True).start()

    @property
    def playing(self) -> bool:
        return not self.over.is_set()

    async def opened(self) -> Experiment:
        """Raises what starting or resuming the run raised."""
        return await asyncio.wrap_future(self._opened)

    def stop(self) -> None:
        """Leave the run resumable. `over` is set once its file is closed."""
        if self._work.cancelled_at is None:
            self._work.cancel()

    def call(self, action: Callable[[], None]) -> None:
        """Call a function on the run's loop, and wait for it."""

        async def act() -> None:
            action()

        if self._work.task is None or self.over.is_set():
            raise Stopped("The run is no longer playing.")
        asyncio.run_coroutine_threadsafe(act(), self._work.task.get_loop()).result()

    def _main(self, opening: Callable[[], Run]) -> None:
        try:
            with opening() as run:
                self.folder = run.folder
                self._opened.set_result(run.experiment)
                playing = run.play(self._receive, gate=self._gate, isolate=self._isolate)
                self.reasons = asyncio.run(self._work.run(playing))
        except asyncio.CancelledError:
            pass
        except BaseException as error:
            self.reasons = [str(as_llmpsrl_error(error))]
            if not self._opened.done():
                self._opened.set_exception(as_llmpsrl_error(error))
        finally:
            self.over.set()

    def _receive(self, event: Event) -> None:
        match event:
            case Waiting(place, seconds, reason):
                self.retries[place.entry] += 1
                wait = (time.monotonic() + seconds, reason)
                self.waits[place.entry] = max(wait, self.waits.get(place.entry, wait))
            case Halted(entry, reason):
                self.halted[entry] = reason
            case Notice(text):
                self.notices.append(text)
        self._listener(event)

    def wait_of(self, entry: int) -> tuple[float, str] | None:
        """The seconds until an entry's next attempt and the reason, while it is waiting."""
        until, reason = self.waits.get(entry, (0.0, ""))
        left = until - time.monotonic()
        return (left, reason) if left > 0 and self.playing else None
