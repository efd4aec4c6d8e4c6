"""A report as the results screen shows it: a chart, a table and notes."""

import io
import math
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.text import Text
from textual.content import Content

from llmpsrl.reports import wording
from llmpsrl.reports.render import tables
from llmpsrl.reports.render.chart import Chart, Line
from llmpsrl.reports.report import Report, load_report
from llmpsrl.reports.results import Result
from llmpsrl.tui.state.background_run import BackgroundRun
from llmpsrl.tui.text import BAD, CAUTION, MUTED, lines, plain

_COLOURS = {
    True: ("#6ea8fe", "#f0b849", "#51cf7a", "#e599f7", "#4dd4e0", "#ff8a80"),
    False: ("#1f62d0", "#a86400", "#23773f", "#a02cb8", "#0b7f8c", "#c92a2a"),
}
_MOST_COMPARISONS = 30
_FRAME = 3
"""Rows of a chart that hold no dots."""


def colour(position: int, *, dark: bool) -> str:
    return _COLOURS[dark][position % len(_COLOURS[dark])]


@dataclass(frozen=True)
class Standings:
    report: Report
    columns: dict[str, list[str]]
    """By heading, with a cell for each result."""
    entries: list[int | None]
    """Each result's entry in the newest run."""

    @classmethod
    def read(cls, *folders: Path) -> "Standings":
        """Slow for a large run, so call it off the event loop."""
        report = load_report(*folders)
        results, sheet = report.results, tables.scores(report)
        columns = {
            "Entry": [_title(result, report) for result in results],
            "Done": [f"{result.finished:,}/{result.planned:,}" for result in results],
        }
        for index, header in enumerate(sheet.headers[1:], 1):
            columns["Used" if header == "Trials" else header] = [r.cells[index] for r in sheet.rows]
        bills = [result.usage for result in results]
        columns["Calls"] = [f"{bill.calls:,}" for bill in bills]
        columns["Tokens"] = [f"{bill.tokens:,}" for bill in bills]
        columns["Invalid"] = [f"{bill.invalid:,}" for bill in bills]
        columns["Cost"] = [wording.cost(bill) for bill in bills]
        newest = report.experiments[-1]
        for result in results:
            _ = result.curve  # Computed and cached here, off the event loop.
        return cls(report, columns, [newest.position_of(result.entry) for result in results])

    def chart(self, width: int, height: int, *, dark: bool) -> list[Content]:
        """The curves, with upright bars at intervals for their 95% confidence bands."""
        drawn = [
            Line(tables.letter(i), colour(i, dark=dark), result.curve.mean, result.curve.band)
            for i, result in enumerate(self.report.results)
            if result.trials
        ]
        if not drawn:
            return [Content.styled("No trial has finished yet.", MUTED).center(width)]
        title = f"Mean cumulative {self.report.measure}, with 95% intervals"
        console = Console(file=io.StringIO(), width=width)
        rows = console.render_lines(Chart(title, drawn, max(2, height - _FRAME), width), pad=False)
        texts = (Text.assemble(*((part.text, part.style or "") for part in row)) for row in rows)
        return [Content.from_rich_text(text) for text in texts]

    def retries(self, run: BackgroundRun | None) -> list[str]:
        """Runs do not store retries, so they are known only for a run that this app played."""
        cells = []
        for entry in self.entries:
            if run is None or entry is None:
                cells.append(wording.NONE)
            elif wait := run.wait_of(entry):
                cells.append(f"{run.retries[entry]}, {math.ceil(wait[0])} s")
            else:
                cells.append(f"{run.retries[entry]}" + " ✗" * (entry in run.halted))
        return cells

    def notes(self, run: BackgroundRun | None) -> Content:
        report = self.report
        stops = [*run.halted.values(), *run.reasons] if run else report.halted
        names = {result.label: tables.letter(i) for i, result in enumerate(report.results)}
        differences = tables.differences(report, names).rows[:_MOST_COMPARISONS]
        warnings = [*(run.notices if run else ()), *report.warnings]
        return lines(
            *(plain(f"✗ {reason}", BAD) for reason in dict.fromkeys(stops)),
            *(plain("{}: {} ({}), p {}: {}".format(*row.cells)) for row in differences),
            *(plain(f"! {w}", CAUTION) for w in warnings if not any(stop in w for stop in stops)),
            *(plain(f"- {remark}", MUTED) for remark in report.remarks),
        )


def _title(result: Result, report: Report) -> str:
    """A short label. The screen's badge explains the mock, and prompts distinguish joined runs."""
    entry = result.entry
    namesakes = [other.entry for other in report.results if other.entry.label == entry.label]
    by_prompts = len({other.prompts for other in namesakes}) == len(namesakes) > 1
    label = f"{entry.label} · {entry.prompts}" if by_prompts else result.label
    return f"{label} (mock)" if entry.mock and " · mock" not in label else label
