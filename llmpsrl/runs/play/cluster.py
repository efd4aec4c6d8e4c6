"""Send blocks of numeric trials to a Dask cluster. Their results come back to the one writer.

Whoever runs a scheduler can run code in its clients. So an address is always given by the user,
and never read from a run or from an experiment file.
"""

import asyncio
import concurrent.futures
import importlib
import importlib.util
import logging
import re
import socket
import sys
import time
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from typing import Any, TypeVar

from llmpsrl.core.errors import BadInput, Stopped, missing_extra
from llmpsrl.core.sync import wait_for
from llmpsrl.core.text import shorten
from llmpsrl.families.task import Task
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play import remote
from llmpsrl.runs.play.blocks import Block

T = TypeVar("T")

# How long to wait for the scheduler and for a worker: at first, and once they have been seen.
CONNECT_SECONDS, FIRST_WORKER_SECONDS = 10.0, 10.0
SILENCE_SECONDS, NO_WORKER_SECONDS = 60.0, 60.0
_POLL_SECONDS = 0.5
_BLOCKS_A_WORKER = 2
"""One is being played, and one is queued."""
_FETCHED_AT_ONCE = 4
"""Other results wait on their workers, so this process's memory does not grow with the cluster."""
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>\d{1,5})", re.ASCII)


def check_cluster(address: str, experiment: Experiment) -> tuple[str, ...]:
    """Raises `BadInput` unless every worker can play the experiment. Returns notices to show."""
    written = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not (written and 0 < int(written["port"]) < 2**16):
        raise BadInput(
            f"'{shorten(str(address), 80)}' is not a scheduler's address. "
            "Write it as tcp://HOST:PORT or tls://HOST:PORT."
        )
    agents = [entry.agent for entry in experiment.entries if not entry.textual]
    if not agents:
        raise BadInput("Only numeric agents play on a cluster, and none is here. Remove --cluster.")
    if not importlib.util.find_spec("distributed"):
        raise missing_extra("--cluster", "dask")

    async def check() -> tuple[str, ...]:
        async with on_cluster(address, experiment.task) as cluster:
            seed, episodes = experiment.seed, experiment.episodes
            await cluster.check([Block(agent, seed, range(1), episodes) for agent in agents])
            return cluster.notices

    try:
        return wait_for(check())
    except Stopped as stop:
        raise BadInput(str(stop)) from None


@asynccontextmanager
async def on_cluster(address: str, task: Task) -> AsyncIterator["ClusterExecutor"]:
    with _quiet():
        async with _connected(address) as client:
            with closing(ClusterExecutor(address, client, task)) as cluster:
                await cluster.start()
                yield cluster


class ClusterExecutor:
    def __init__(self, address: str, client: Any, task: Task) -> None:
        self._address, self._client = address, client
        self._packed = remote.pack(task)
        self._shared: Any = None
        self._threads: dict[str, int] = {}
        """The number of threads of each worker."""
        self._has_workers = asyncio.Event()
        self._fetching = asyncio.Semaphore(_FETCHED_AT_ONCE)
        self._failure = asyncio.create_task(self._watch())

    @property
    def width(self) -> int:
        return _BLOCKS_A_WORKER * max(1, len(self._threads))

    @property
    def notices(self) -> tuple[str, ...]:
        if max(self._threads.values(), default=1) == 1:
            return ()
        return (
            "A worker plays one block at a time, so its other threads are idle. "
            "To use every core, start workers with --nthreads 1 and --nworkers CORES.",
        )

    async def start(self) -> None:
        await self._unless_failed(self._has_workers.wait())
        self._check_python(await self._unless_failed(self._client.get_versions()))

    def close(self) -> None:
        self._failure.cancel()

    async def check(self, blocks: Sequence[Block]) -> None:
        job = (remote.VERSIONS, self._packed, [vars(block) for block in blocks], False)
        # A worker that is leaving gives no answer. One that joins is checked with each block.
        answers = self._client.run(_by_value(), *job, on_error="ignore")
        for answer in (await self._unless_failed(answers)).values():
            _accepted(answer)

    async def play(self, block: Block) -> Scores:
        (fields,) = _accepted(await self._unless_failed(self._play(block)))
        return Scores(**fields)

    async def _play(self, block: Block) -> Any:
        from distributed import KilledWorker

        submit = self._client.submit
        # Sent once. Unlike scattered data, a task's result is made again if its worker dies.
        self._shared = self._shared or submit(bytes, self._packed, pure=False)
        future = submit(_by_value(), remote.VERSIONS, self._shared, [vars(block)], True, pure=False)
        try:
            await future.exception()  # Waits for the result, and leaves it where it is.
            async with self._fetching:
                return await future
        except KilledWorker:
            raise Stopped(
                f"Several workers died while they held the same block of {block.agent}. "
                "Read their logs, give them more memory if need be, and resume."
            ) from None

    async def _unless_failed(self, work: Awaitable[T]) -> T:
        job = asyncio.ensure_future(work)
        try:
            await asyncio.wait([job, self._failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            done = job.done()
            job.cancel()
        if not done:
            raise Stopped(self._failure.result())
        if job.cancelled() or (job.exception() and self._client.status != "running"):
            raise Stopped(self._lost)
        try:
            return job.result()
        except (OSError, concurrent.futures.CancelledError):
            raise Stopped(self._lost) from None

    @property
    def _lost(self) -> str:
        return f"The scheduler at {self._address} was lost. Start it again, then resume."

    async def _watch(self) -> str:
        """Track the workers until the cluster becomes unusable, and then return the reason."""
        deadline = time.monotonic() + FIRST_WORKER_SECONDS
        while self._client.status == "running":
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    self._threads = await self._client.nthreads()
            except (OSError, RuntimeError):  # A closed client raises RuntimeError.
                break
            if self._threads:
                self._has_workers.set()
                deadline = time.monotonic() + NO_WORKER_SECONDS
            elif time.monotonic() > deadline:
                return (
                    f"The scheduler at {self._address} has no workers. "
                    f"Start some with: dask worker {self._address} --nthreads 1"
                )
            await asyncio.sleep(_POLL_SECONDS)
        return self._lost

    def _check_python(self, versions: dict[str, Any]) -> None:
        """Dask sends functions as bytecode, which only the same Python can run."""
        ours = "{}.{}".format(*sys.version_info)
        places = {f"The worker {name}": found for name, found in versions["workers"].items()}
        for place, found in {"The scheduler": versions["scheduler"], **places}.items():
            theirs = ".".join(found["packages"]["python"].split(".")[:2])
            if theirs != ours:
                raise Stopped(f"{place} runs Python {theirs}. Start it with {ours}, as here.")


def _by_value() -> Callable[..., tuple[str, Any]]:
    """A nested function is pickled whole, so it also runs where llmpsrl is not installed."""

    def llmpsrl(*job: Any) -> tuple[str, Any]:
        try:
            serve = importlib.import_module("llmpsrl.runs.play.remote").serve
        except ImportError as error:
            remedy = "Install llmpsrl there, and restart the worker."
            return socket.gethostname(), f"It cannot import llmpsrl ({error}). {remedy}"
        return socket.gethostname(), serve(*job)

    return llmpsrl


def _accepted(answer: tuple[str, list[dict[str, Any]] | str]) -> list[dict[str, Any]]:
    host, result = answer
    if isinstance(result, str):
        raise Stopped(f"A worker on {shorten(host, 80)} cannot play. {shorten(result, 600)}")
    return result


@asynccontextmanager
async def _connected(address: str) -> AsyncIterator[Any]:
    distributed, client = importlib.import_module("distributed"), None
    try:
        try:
            # Dask's timeout does not cover the wait for the server's first message.
            async with asyncio.timeout(1.2 * CONNECT_SECONDS):
                options = {"timeout": CONNECT_SECONDS, "set_as_default": False}
                client = distributed.Client(address, asynchronous=True, name="llmpsrl", **options)
                await client
        except Exception as error:  # Any kind of server may be listening at the address.
            cause = shorten(str(error.__cause__ or error), 200).rstrip(".") or "no answer"
            raise Stopped(
                f"Cannot reach a Dask scheduler at {address} ({cause.rpartition('>: ')[2]}). "
                "Check the address, and that `dask scheduler` is running there."
            ) from None
        yield client
    finally:
        if client:
            with suppress(OSError):
                await asyncio.wait_for(client.close(), CONNECT_SECONDS)


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask, which logs a traceback for each fault that is reported here in a sentence."""
    importlib.import_module("distributed")
    logs = {log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))}
    for log in logs:
        log.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph|Mismatched versions")
            yield
    finally:
        for log, level in logs.items():
            log.setLevel(level)
