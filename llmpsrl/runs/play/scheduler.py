"""Play a run's unfinished trials: textual ones concurrently, and numeric ones on an executor."""

import asyncio
import heapq
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from functools import partial
from itertools import repeat

from llmpsrl.core.errors import BadInput, CodeError, LlmpsrlError, Stopped
from llmpsrl.llm.billing.budget import CapReached
from llmpsrl.llm.model import Place
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Answered, Event, Finished, Halted, Listener, Scores, ignore
from llmpsrl.runs.play.admission import Admission
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.blocks import CONTROL, Block, control_blocks
from llmpsrl.runs.play.executors import BlockExecutor
from llmpsrl.runs.play.journal import CaughtUp, Diverged, TrialJournal
from llmpsrl.runs.play.recorder import Gate
from llmpsrl.runs.play.trial import PlayTrial
from llmpsrl.runs.store.writer import RunWriter

CODE_ERROR = "code error"
"""The key under which a run stores whether an error in a user's code last stopped it."""


class Scheduler:
    def __init__(
        self,
        experiment: Experiment,
        store: RunWriter,
        play_trial: PlayTrial,
        listener: Listener,
        gate: Gate | None,
    ) -> None:
        self.halted: dict[int, str] = {}
        """Why each stopped entry stopped."""
        self.needs: dict[str, float] = {}
        """See `Stopped.needs`."""
        self._experiment, self._store = experiment, store
        self._listener, self._gate = listener, gate
        self._play = play_trial
        self._finished = store.finished()
        self._backends = Backends(
            store, experiment.limits, self._announce, await_turn=self._await_turn
        )
        self._admission = Admission(experiment, self._backends.budget)
        self._changed = asyncio.Event()
        self._running = 0

    async def play(self, numeric: AbstractAsyncContextManager[BlockExecutor]) -> None:
        try:
            async with aclosing(self._backends):
                await self._replay_unfinished()
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._play_numeric(numeric))
                    group.create_task(self._play_trials())
        except ExceptionGroup as failures:
            raise _first(failures) from None

    def _announce(self, event: Event) -> None:
        if isinstance(event, Answered):
            self._admission.answered(event.call)
            self._changed.set()
        self._listener(event)

    def _left(self, *, textual: bool) -> Iterator[tuple[int, range]]:
        """The unfinished blocks, by trial number, so that a stopped run has trials to compare."""
        experiment = self._experiment
        entries = [i for i, entry in enumerate(experiment.entries) if entry.textual == textual]
        each = (zip(repeat(i), experiment.blocks(experiment.entries[i])) for i in entries)
        for entry, block in heapq.merge(*each, key=lambda work: work[1].start):
            if (entry, block.start) not in self._finished:
                yield entry, block

    async def _replay_unfinished(self) -> None:
        """Replay all unfinished trials first, so that a mismatch stops the run before it spends."""

        def caught_up() -> None:
            raise CaughtUp("The journal has no more calls.")

        for entry, trial in self._store.begun():
            # A user's agent that makes no journalled calls may cost money each time it plays.
            if (entry, trial) not in self._finished and self._experiment.entries[entry].calls:
                journal = TrialJournal(
                    self._store, entry, trial, ignore, caught_up, self._experiment.world
                )
                try:
                    with suppress(CaughtUp):
                        await self._play(self._experiment, self._backends, journal, None)
                except Diverged:
                    raise
                except LlmpsrlError as error:
                    self._halt(entry, error)
                await asyncio.sleep(0)

    async def _play_trials(self) -> None:
        experiment = self._experiment
        at_once = 1 if experiment.traits.live else experiment.limits.concurrency
        async with asyncio.TaskGroup() as group:
            for entry, (trial,) in self._left(textual=True):
                while entry not in self.halted:
                    if self._running < at_once and self._admission.admit(entry, trial):
                        self._running += 1
                        group.create_task(self._play_trial(entry, trial))
                        break
                    await self._wait_for_change()

    async def _await_turn(self, place: Place) -> None:
        while self._admission.holds(place.entry, place.trial):
            await self._wait_for_change()
            self._check_not_halted(place.entry)

    async def _wait_for_change(self) -> None:
        """Wait until a call is answered or a trial ends."""
        self._changed.clear()
        await self._changed.wait()

    async def _play_trial(self, entry: int, trial: int) -> None:
        try:
            check = partial(self._check_not_halted, entry)
            journal = TrialJournal(
                self._store, entry, trial, self._announce, check, self._experiment.world
            )
            scores = await self._play(self._experiment, self._backends, journal, self._gate)
            self._finish(entry, scores)
        except LlmpsrlError as error:
            self._halt(entry, error)
        finally:
            self._running -= 1
            self._admission.ended(entry, trial)
            self._changed.set()

    async def _play_numeric(self, opening: AbstractAsyncContextManager[BlockExecutor]) -> None:
        try:
            async with opening as executor:
                await self._play_blocks(executor)
                await self._play_control(executor)
        except Stopped as stop:
            for entry, _ in self._left(textual=False):
                self._halt(entry, stop)

    async def _play_blocks(self, executor: BlockExecutor) -> None:
        """Each lane stores one block before it takes another, which bounds what is in flight."""
        experiment, left, lanes = self._experiment, self._left(textual=False), 0

        def widen() -> None:
            nonlocal lanes
            while lanes < executor.width:
                lanes += 1
                group.create_task(lane())

        async def lane() -> None:
            for entry, trials in left:
                widen()
                agent = experiment.entries[entry].agent
                try:
                    self._check_not_halted(entry)
                    block = Block(agent, experiment.seed, trials, experiment.episodes)
                    self._finish(entry, await executor.play(block))
                except LlmpsrlError as error:
                    self._halt(entry, error)

        async with asyncio.TaskGroup() as group:
            widen()

    async def _play_control(self, executor: BlockExecutor) -> None:
        if self._store.meta(CONTROL) is None and (blocks := control_blocks(self._experiment)):
            with suppress(Stopped):
                scores = {block.agent: await executor.play(block) for block in blocks}
                totals = {agent: each.regret.sum(axis=1).tolist() for agent, each in scores.items()}
                self._store.set_meta(CONTROL, totals)

    def _finish(self, entry: int, scores: Scores) -> None:
        self._store.add_scores(entry, scores)
        self._listener(Finished(entry, scores))

    def _check_not_halted(self, entry: int) -> None:
        if entry in self.halted:
            raise Stopped(self.halted[entry])

    def _halt(self, entry: int, error: LlmpsrlError) -> None:
        """Stop an entry. Its calls in flight are paid for, so they finish and are journalled."""
        entries, reason = [entry], str(error)
        if isinstance(error, Stopped):
            reason = error.with_remedy()
            for limit, least in error.needs.items():
                self.needs[limit] = max(least, self.needs.get(limit, 0))
        if isinstance(error, CodeError | BadInput):
            self._store.set_meta(CODE_ERROR, True)
        if isinstance(error, CapReached):
            # The other capped entries stop too: their further trials could not be compared.
            entries += filter(self._admission.is_capped, range(len(self._experiment.entries)))
        for stopped in entries:
            if stopped not in self.halted:
                self.halted[stopped] = reason
                self._listener(Halted(stopped, reason))


def _first(failures: BaseException) -> BaseException:
    return _first(failures.exceptions[0]) if isinstance(failures, ExceptionGroup) else failures
