"""A comparison's results, while it runs and afterwards."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from llmpsrl.core.errors import BadInput, LlmpsrlError
from llmpsrl.core.text import shorten
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports import wording
from llmpsrl.reports.render import tables
from llmpsrl.reports.render.export import SUFFIXES, check_target
from llmpsrl.reports.report import Report, load_report
from llmpsrl.runs.earlier import config_like
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.consent import ask_to_resume
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.screens.replay import ReplayScreen, ask_trial
from llmpsrl.tui.state.background_run import BackgroundRun
from llmpsrl.tui.state.recording import last_change
from llmpsrl.tui.state.standings import Standings, colour
from llmpsrl.tui.text import BAD, CAUTION, GOOD, MUTED, plain
from llmpsrl.tui.widgets import menus
from llmpsrl.tui.widgets.dialogs import Choice, Choose, Confirm
from llmpsrl.tui.widgets.fields import Table, cell
from llmpsrl.tui.widgets.panels import Canvas, Panel

_POLL_SECONDS = 0.25
_DROPPED_FIRST = ("Suffix failures", "Solved", "Tokens", "Used", "Calls", "Invalid")
_NARROWEST_ENTRY = 22


class ResultsScreen(Page):
    ABOUT = """
    The numbers are those of llmpsrl report. Until every entry has finished, they use only the first
    trials that all have done, because trials that end early are the lucky ones. [b]Retries[/]
    counts attempts that failed and were made again, with the seconds until the next. ¶ The run goes
    on while you look at other screens.
    """
    DEFAULT_CSS = """
    ResultsScreen {
        Canvas { margin: 0 1; min-height: 6; }
        Table { height: auto; max-height: 40%; }
        #notes { height: 4; margin: 0 1; }
        &.-tall { Canvas, Table { margin: 1 1; } #notes { height: 12; } }
    }
    """
    AUTO_FOCUS = "Table"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back", tooltip="Go back; the run goes on"),
        Binding("t", "trials", "Trials", tooltip="Open a trial of this entry (also enter)"),
        Binding("s", "stop", "Stop", tooltip="Stop the run, resumably"),
        Binding("r", "resume", "Resume", tooltip="Resume the run, or add trials"),
        Binding("x", "export", "Export", tooltip="Write the report as HTML, CSV, JSON or a figure"),
        Binding("p", "new_prompts", "New prompts", tooltip="Edit prompts, to rerun these seeds"),
    ]

    def __init__(self, folder: Path, earlier: Path | None = None) -> None:
        """`earlier` is a run to show beside it."""
        super().__init__()
        self.folder = folder
        self.standings: Standings | None = None
        self._folders = [*filter(None, [earlier]), folder]
        self._rows: object = None
        self._final = False
        """Whether the standings were read after the run's last write."""

    def body(self) -> ComposeResult:
        yield Canvas()
        yield Table()
        yield Panel("Findings", id="notes")

    def on_mount(self) -> None:
        self.say(Content.styled("Reading…", MUTED))
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())
        self._follow()

    def on_resize(self) -> None:
        self._show()

    @property
    def run(self) -> BackgroundRun | None:
        return self.shell.started_run(self.folder)

    @property
    def playing(self) -> bool:
        return self.run is not None and self.run.playing

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("stop", "resume"):
            return self.playing == (action == "stop")
        return True

    @work(exclusive=True, group="follow")
    async def _follow(self) -> None:
        """Read the run again when it changes, spending at most a fifth of the time on that."""
        seen, due = None, 0.0
        while True:
            now = (last_change(self.folder), self.playing)
            if now != seen and self.is_current and (time.monotonic() >= due or not self.playing):
                started = time.monotonic()
                try:
                    self.standings = await off_loop(Standings.read, *self._folders)
                except LlmpsrlError as error:
                    self.standings = None
                    self.show_error(error)
                seen, due = now, started + 5 * (time.monotonic() - started)
                self._final = not now[1]
                self._draw()
                self.refresh_bindings()
            elif self.is_current:
                self._show()
            await asyncio.sleep(_POLL_SECONDS * max(0.1, min(1.0, self.shell.pace)))

    def _draw(self) -> None:
        if self.standings:
            dark = self.app.current_theme.dark
            self.query_one(Canvas).draw(partial(self.standings.chart, dark=dark))
            self._show()

    def _show(self) -> None:
        if self.standings is None:
            return
        report, notes = self.standings.report, self.query_one(Panel)
        self._fill({**self.standings.columns, "Retries": self.standings.retries(self.run)})
        notes.retitle(Content.styled("Findings ", "bold") + plain(tables.heading(report), MUTED))
        notes.show(self.standings.notes(self.run))
        mock = any(result.entry.mock for result in report.results)
        self.show_badge(Content.styled(MOCK_NOTICE * mock, f"bold {CAUTION}"))
        self.say(self._status(self.standings))

    def _fill(self, columns: dict[str, list[str]]) -> None:
        dark = self.app.current_theme.dark
        if self._rows == (rows := (dict(columns), self.size.width, dark)):
            return
        self._rows = rows
        titles = columns.pop("Entry")

        def room() -> int:
            used = sum(max(map(len, (name, *cells))) + 2 for name, cells in columns.items())
            return self.size.width - used - 9

        for name in _DROPPED_FIRST:
            if room() < min(_NARROWEST_ENTRY + self.size.width // 10, max(map(len, titles))):
                columns.pop(name, None)
        positions = range(len(titles))
        cells = {
            "": [cell(tables.letter(i), f"bold {colour(i, dark=dark)}") for i in positions],
            "Entry": [cell(title) for title in titles],
            **{name: [cell(text, right=True) for text in each] for name, each in columns.items()},
        }
        self.query_one(Table).show(cells, {"Entry": max(10, min(room(), max(map(len, titles))))})

    def _status(self, standings: Standings) -> Content:
        report, run = standings.report, self.run
        done = sum(result.finished for result in report.results)
        planned = sum(result.planned for result in report.results)
        detail = f" {done:,} of {planned:,} trials · {wording.cost(report.bill)}"
        if run and (self.playing or not self._final):
            waits = filter(None, map(run.wait_of, list(run.waits)))
            if wait := max(waits, default=None):
                seconds, reason = math.ceil(wait[0]), shorten(wait[1], 140)
                return plain(f"! Retrying in {seconds} s: {reason}", CAUTION)
            cap = f" of ${report.experiments[-1].limits.max_cost:g}" * bool(report.bill.known_cost)
            return Content.assemble(("▶ Running", "bold"), plain(detail + cap, MUTED))
        state = ("✓ Complete", f"bold {GOOD}") if report.complete else ("✗ Stopped", f"bold {BAD}")
        if not report.complete and not run and not report.halted:
            state = ("Unfinished", f"bold {CAUTION}")
        return Content.assemble(state, plain(f"{detail} · {self.folder}", MUTED))

    def action_stop(self) -> None:
        if self.run:
            self.run.stop()

    @work(exclusive=True)
    async def action_resume(self) -> None:
        with self.reporting_errors():
            if opening := await ask_to_resume(self.app, self.folder, game=False):
                run = BackgroundRun(opening, isolate=True)
                self.shell.started_runs.append(run)
                await run.opened()

    @on(Table.RowSelected)
    @work(exclusive=True)
    async def action_trials(self) -> None:
        if self.standings is None:
            return
        report = self.standings.report
        chosen = report.results[self.query_one(Table).cursor_row].entry
        folder, entry = next(
            (file.parent, index)
            for file, experiment in zip(report.files, report.experiments, strict=True)
            if (index := experiment.position_of(chosen)) is not None
        )
        with self.reporting_errors():
            if (trial := await ask_trial(self.app, folder, entry)) is not None:
                self.app.push_screen(ReplayScreen(folder, entry, trial))

    @work(exclusive=True)
    async def action_export(self) -> None:
        with self.reporting_errors():
            await export_report(self.app, self._folders)

    @work(exclusive=True)
    async def action_new_prompts(self) -> None:
        if self.standings is None:
            return
        experiment, config = self.standings.report.experiments[-1], None
        with suppress(LlmpsrlError):
            config = await off_loop(config_like, experiment)
        if config is None:
            advice = f"Where is the task {experiment.task.name} that this run played?"
            check = partial(config_like, experiment)
            ask = Choose("Task", other=menus.OTHER_TASK, check=check, advice=advice)
            if not (task := await self.app.push_screen_wait(ask)):
                return
            config = await off_loop(config_like, experiment, task)
        agent = next((entry.agent for entry in experiment.entries if entry.roles), "llm-psrl")

        async def go() -> None:
            (await shell.section("compare")).fill(config)
            (await shell.section("prompts")).select(str(config.task), agent)

        # `go` may close this screen, which then cannot reach the app.
        shell = self.shell
        self.app.call_later(go)


_WRITERS = {
    "HTML": (Report.write_html, "One page, with transcripts"),
    "CSV": (Report.write_csv, "A row for each trial and episode"),
    "JSON": (Report.write_json, "The summary"),
    "figure": (Report.write_plot, "The curves (also .svg, .pdf)"),
}


async def export_report(app: App[Any], folders: Sequence[Path]) -> None:
    """Call this from a worker."""
    stem = folders[-1].resolve().name
    choices = [Choice(stem + SUFFIXES[kind][0], note) for kind, (_, note) in _WRITERS.items()]
    ask = Choose("Export the report", choices, other="or type a path", check=_target)
    if not (name := await app.push_screen_wait(ask)):
        return
    kind, target = _target(name)
    if target.exists() and not await app.push_screen_wait(Confirm("Export", f"Replace {target}?")):
        return
    await off_loop(lambda: _WRITERS[kind][0](load_report(*folders), target))
    app.notify(f"Wrote {target}")


def _target(name: str) -> tuple[str, Path]:
    for kind, suffixes in SUFFIXES.items():
        if name.lower().endswith(suffixes):
            return kind, check_target(name, kind)
    endings = ", ".join(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
    raise BadInput(f"Give a name that ends in one of {endings}.")
