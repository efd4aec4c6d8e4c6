"""Report on runs, finished or not: as arrays, rows, JSON, a terminal view, a figure or a page."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, ConsoleRenderable, RenderResult

from llmpsrl.reports import notes
from llmpsrl.reports.comparisons import compare
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.pooling import pool
from llmpsrl.reports.render import export, terminal
from llmpsrl.reports.results import has_mock_world


class Report(Findings):
    """The results of one or more runs. Print it, look an entry up by name, or export it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return terminal.render(self, options.max_width)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        from llmpsrl.reports.render import page

        return page.summary(self)

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of the CSV: one for each entry, trial and episode."""
        return export.rows(self)

    def write_csv(self, path: str | Path) -> None:
        with export.drafting(path, "CSV") as draft:
            export.write_csv(self, draft)

    def write_json(self, path: str | Path) -> None:
        with export.drafting(path, "JSON") as draft:
            draft.write_text(json.dumps(self.to_json(), indent=2, allow_nan=False) + "\n")

    def write_plot(self, path: str | Path) -> None:
        """The curves with their intervals, as PNG, SVG or PDF by the suffix."""
        with export.drafting(path, "figure") as draft:
            from llmpsrl.reports.render import figure

            figure.write_figure(self, draft)

    def write_html(self, path: str | Path) -> None:
        """A self-contained page, with transcripts."""
        with export.drafting(path, "HTML") as draft:
            from llmpsrl.reports.render import page

            draft.write_text(page.whole(self), encoding="utf-8")


def as_text(view: ConsoleRenderable) -> str:
    text = io.StringIO()
    Console(file=text, width=80, color_system=None, force_jupyter=False).print(view)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def load_report(*runs: str | Path) -> Report:
    """Several runs of one task are joined. This runs no agent and imports no user's code."""
    pooled = pool(runs)
    sources = pooled.sources
    first = sources[0].experiment
    comparisons = compare(pooled.results, first.traits.reference, mock_world=has_mock_world(first))
    unfinished = any(result.finished < result.planned for result in pooled.results)
    reasons = (reason for source in sources for reason in source.halted if unfinished)
    return Report(
        files=[source.file for source in sources],
        experiments=[source.experiment for source in sources],
        results=pooled.results,
        comparisons=comparisons,
        halted=list(dict.fromkeys(reasons)),
        warnings=list(notes.warnings(pooled, comparisons)),
        remarks=list(notes.remarks(pooled, comparisons)),
    )
