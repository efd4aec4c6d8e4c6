"""Play a run and show its progress: as bars on a terminal, or else as occasional log lines."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from llmpsrl.audits.report import load_report_or_audit
from llmpsrl.cli.options import INTERRUPTED, STOPPED
from llmpsrl.cli.output import console, print_note, print_result
from llmpsrl.core.sync import wait_for
from llmpsrl.core.text import shorten, show_dollars
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.runs.events import Answered, Event, Finished, Notice, Stepped, Waiting
from llmpsrl.runs.run import Run
from llmpsrl.runs.store.remaining import how_to_resume

_SECONDS_BETWEEN_LOG_LINES = 30
_SECONDS_BETWEEN_REPEATED_WAITS = 10


def bars_on(out: Console) -> Progress:
    """Progress bars that show only on a terminal. Each needs a field `status`."""
    return Progress(
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
        BarColumn(),
        TextColumn("{task.fields[status]}", markup=False, table_column=Column(no_wrap=True)),
        TimeElapsedColumn(),
        console=out,
        transient=True,
        disable=not out.is_terminal,
    )


class ProgressBars:
    def __init__(self, run: Run) -> None:
        self._experiment = experiment = run.experiment
        self._console = console(stderr=True)
        self._progress = bars_on(self._console)
        self._trials = run.store.finished_trials()
        self._episodes: list[dict[int, int]] = [{} for _ in experiment.entries]
        self._calls: Counter[int] = Counter()
        self._dollars: list[float | None] = [0.0] * len(experiment.entries)
        for row in run.store.spending():
            self._bill(row.entry, row.calls, row.cost)
        self._bars = [
            self._progress.add_task(shorten(entry.label, 34), total=experiment.trials, status="")
            for entry in experiment.entries
        ]
        self._logged = time.monotonic()
        self._waits: dict[str, float] = {}
        print_note(f"Run: {run.folder}")

    def __enter__(self) -> Self:
        for entry in range(len(self._bars)):
            self._show(entry)
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._console.is_terminal:
            self._progress.stop()

    def listen(self, event: Event) -> None:
        match event:
            case Answered(call, replayed=False):
                self._bill(call.place.entry, 1, call.cost)
                self._show(call.place.entry)
            case Stepped():
                self._episodes[event.entry][event.trial] = event.episode
            case Finished(entry, scores):
                self._trials[entry] += len(scores.trials)
                self._episodes[entry].pop(int(scores.trials[0]), None)
                self._show(entry)
            case Waiting():
                self._report_wait(event)
            case Notice(text):
                print_note(text)

    def _bill(self, entry: int, calls: int, cost: float | None) -> None:
        self._calls[entry] += calls
        before = self._dollars[entry]
        self._dollars[entry] = None if before is None or cost is None else before + cost

    def _status(self, entry: int) -> str:
        status = f"{self._trials[entry]:,}/{self._experiment.trials:,} {self._experiment.unit}s"
        if not self._calls[entry]:
            return status
        dollars = self._dollars[entry]
        cost = "cost unknown" if dollars is None else show_dollars(dollars)
        mock = self._experiment.entries[entry].mock and not dollars
        return f"{status}, {self._calls[entry]:,} calls, {MOCK_NOTICE if mock else cost}"

    def _show(self, entry: int) -> None:
        if self._console.is_terminal:
            begun = sum(self._episodes[entry].values()) / self._experiment.episodes
            done = self._trials[entry] + begun
            self._progress.update(self._bars[entry], completed=done, status=self._status(entry))
        elif time.monotonic() - self._logged > _SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.monotonic()
            for index, each in enumerate(self._experiment.entries):
                print_note(f"{each.label}: {self._status(index)}")

    def _report_wait(self, wait: Waiting) -> None:
        now = time.monotonic()
        if now >= self._waits.get(wait.reason, 0):
            self._waits[wait.reason] = now + _SECONDS_BETWEEN_REPEATED_WAITS
            print_note(str(wait))


def _play(run: Run) -> tuple[int, list[str]]:
    """Play and close the run. Return the exit status, and messages to print after the report."""
    with run:
        try:
            with ProgressBars(run) as bars:
                reasons = wait_for(run.play(bars.listen))
        except KeyboardInterrupt:
            return INTERRUPTED, ["Interrupted.", how_to_resume(run.store, run.cluster)]
        if reasons:
            stops = [f"Stopped: {why}" for why in reasons]
            return STOPPED, [*stops, how_to_resume(run.store, run.cluster)]
    return 0, []


def play_and_report(opening: Callable[[], Run], *, json: bool) -> None:
    # A user's code may print, even as it is imported, and standard output is for the result.
    with redirect_stdout(sys.stderr):
        run = opening()
        status, messages = _play(run)
    print_result(load_report_or_audit(run.folder), json=json)
    for message in messages:
        print_note(message)
    raise typer.Exit(status)
