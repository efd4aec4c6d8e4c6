"""Play blocks of numeric trials off the event loop, on a thread or in local processes."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

from llmpsrl.core.errors import Stopped
from llmpsrl.core.protocols import Phase
from llmpsrl.families.task import Task
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.blocks import Block, play_block
from llmpsrl.runs.play.loop import LoopObserver
from llmpsrl.runs.store.reader import RunReader


class BlockExecutor(Protocol):
    @property
    def width(self) -> int:
        """How many blocks it should be given at once. This may grow."""

    @property
    def play(self) -> Callable[[Block], Awaitable[Scores]]: ...


@dataclass(frozen=True)
class _Local:
    width: int
    play: Callable[[Block], Awaitable[Scores]]


class _Interruptible(LoopObserver):
    def __init__(self) -> None:
        self.stop = threading.Event()

    async def before(self, phase: Phase, episode: int, step: int) -> None:
        if phase == "begin" and self.stop.is_set():
            raise Stopped("The run was interrupted.")


@asynccontextmanager
async def in_thread(task: Task) -> AsyncIterator[BlockExecutor]:
    loop, observer = asyncio.get_running_loop(), _Interruptible()
    with ThreadPoolExecutor(1) as thread:
        try:
            play = partial(play_block, task, observer=observer)
            yield _Local(1, lambda block: loop.run_in_executor(thread, play, block))
        finally:
            observer.stop.set()


@asynccontextmanager
async def in_processes(run: Path, processes: int) -> AsyncIterator[BlockExecutor]:
    # Unlike the standard pool, loky's does not run a user's script again in each worker.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(processes, timeout=10, env=one_thread, initializer=_ignore_ctrl_c)

    async def play(block: Block) -> Scores:
        try:
            # Shielded: the pool sets an error on a future that it kills, which fails if cancelled.
            future = asyncio.wrap_future(pool.submit(_play_in_worker, run, block))
            future.add_done_callback(asyncio.Future.exception)
            scores: Scores = await asyncio.shield(future)
        except BrokenProcessPool:
            raise Stopped(
                "A worker process died. Resume, with fewer --workers if need be."
            ) from None
        return scores

    try:
        yield _Local(processes, play)
    finally:
        pool.shutdown(kill_workers=True)


@lru_cache(maxsize=1)
def _task_in(run: Path) -> Task:
    """A task can be large, so a worker reads it once instead of getting it with each block."""
    with RunReader.open(run) as stored:
        return stored.experiment().task


def _play_in_worker(run: Path, block: Block) -> Scores:
    return play_block(_task_in(run), block)


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
