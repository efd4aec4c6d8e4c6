"""The runs in this folder."""

from datetime import datetime
from pathlib import Path
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from llmpsrl.core.text import shorten
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.store.folders import RUNS, PastRun, past_runs, viewable
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.screens.replay import ReplayScreen
from llmpsrl.tui.screens.results import ResultsScreen
from llmpsrl.tui.text import MUTED, plain
from llmpsrl.tui.widgets.dialogs import Choose
from llmpsrl.tui.widgets.fields import Table, cell


class RunsScreen(Page):
    ABOUT = """
    Every game and comparison is a folder under runs/ in the working directory. Opening one reads
    its file and calls no model.
    """
    DEFAULT_CSS = "RunsScreen > Table { height: 1fr; }"
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "view", "View", tooltip="Open this run (also enter)"),
        Binding("r", "resume", "Resume", tooltip="Resume this run, or add trials"),
        Binding("o", "other", "Other folder", tooltip="Open a run that is somewhere else"),
    ]

    def __init__(self, view: Path | None = None) -> None:
        super().__init__()
        self.runs: list[PastRun] = []
        self._view = view

    def body(self) -> ComposeResult:
        yield Table()

    def on_screen_resume(self) -> None:
        if self._view:
            self._open(self._view)
            self._view = None
        else:
            self._list()

    def on_resize(self) -> None:
        self._fill()

    @work(exclusive=True, group="list")
    async def _list(self) -> None:
        self.runs = await off_loop(past_runs)
        self._fill()
        if not self.runs:
            self.say(plain(f"No runs in {RUNS}/ yet. Press 1 to play or 2 to compare.", MUTED))

    def _fill(self) -> None:
        rows = [self._describe(run) for run in self.runs]
        names = ("Started", "Task", "State")
        columns = {name: [cell(row[i]) for row in rows] for i, name in enumerate(names)}
        used = sum(max(map(len, cells), default=0) for cells in columns.values())
        room = max(12, self.size.width - used - 10)
        columns["Entries"] = [cell(shorten(row[3], room)) for row in rows]
        self.query_one(Table).show(columns, wrap={})

    def _describe(self, run: PastRun) -> tuple[str, str, str, str]:
        experiment, ours = run.experiment, self.shell.started_run(run.folder)
        state = f"✓ {experiment.trials:,} {experiment.unit}{'s' * (experiment.trials > 1)}"
        if not run.complete:
            sign = "▶" if ours and ours.playing else "✗"
            state = f"{sign} {run.finished:,} of {run.planned:,}"
        started = f"{datetime.fromisoformat(experiment.created).astimezone():%Y-%m-%d %H:%M}"
        labels = ", ".join(entry.label for entry in experiment.entries)
        return started, shorten(experiment.task.name, 16), state, labels

    @property
    def _chosen(self) -> PastRun | None:
        row = self.query_one(Table).cursor_row
        return self.runs[row] if 0 <= row < len(self.runs) else None

    @on(Table.RowHighlighted)
    def _explain(self) -> None:
        if run := self._chosen:
            self.say(plain(str(run.folder)) + plain(f" · {run.progress}", MUTED))

    @on(Table.RowSelected)
    def action_view(self) -> None:
        if run := self._chosen:
            self._open(run.folder)

    def action_resume(self) -> None:
        if run := self._chosen:
            self._open(run.folder, resume=True)

    @work(exclusive=True)
    async def action_other(self) -> None:
        ask = Choose("Open a run", other="its folder", check=viewable)
        if folder := await self.app.push_screen_wait(ask):
            self._open(Path(folder))

    @work(exclusive=True)
    async def _open(self, run: Path, *, resume: bool = False) -> None:
        """A single game opens on its replay, with its results behind it."""
        with self.reporting_errors():
            folder, experiment = await off_loop(viewable, run)
            results = ResultsScreen(folder)
            await self.app.push_screen(results)
            if resume:
                results.action_resume()
            elif experiment.trials == len(_watched(experiment)) == 1:
                self.app.push_screen(ReplayScreen(folder))


def _watched(experiment: Experiment) -> list[Entry]:
    """The entries that store their steps, apart from controls."""
    controls = {entry.control for entry in experiment.entries}
    return [entry for entry in experiment.entries if entry.textual and entry.agent not in controls]
