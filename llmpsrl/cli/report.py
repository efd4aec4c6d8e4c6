"""The commands that read stored runs: `report` and `view`."""

from pathlib import Path
from typing import Annotated

import typer

from llmpsrl.cli import has_terminal
from llmpsrl.cli.options import JsonFlag, RunFolder, option
from llmpsrl.core.errors import BadInput


def report(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Folders of runs of one task.")
    ],
    json: JsonFlag = False,
    csv: Annotated[
        Path | None, option(metavar="FILE", help="Write a row for each entry, trial and episode.")
    ] = None,
    html: Annotated[
        Path | None, option(metavar="FILE", help="Write one page with curves and transcripts.")
    ] = None,
    plot: Annotated[
        Path | None, option(metavar="FILE", help="Write the curves as .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Show a run's results, or join several runs. This calls no model."""
    from llmpsrl.audits.report import load_report_or_audit
    from llmpsrl.cli.output import print_note, print_result
    from llmpsrl.reports.render.export import check_target
    from llmpsrl.reports.report import Report, load_report

    for run in runs:
        if run.suffix.lower() == ".json":
            raise BadInput(f"--json takes no file: it prints. To save that, use --json > {run}")
    exports = [
        (csv, "CSV", Report.write_csv),
        (html, "HTML", Report.write_html),
        (plot, "figure", Report.write_plot),
    ]
    wanted = [(check_target(path, kind), write) for path, kind, write in exports if path]
    found = load_report(*runs) if wanted else load_report_or_audit(*runs)
    for path, write in wanted:
        assert isinstance(found, Report)
        write(found, path)
    print_result(found, json=json)
    for reason in found.halted:
        print_note(f"Stopped: {reason}")
    for path, _ in wanted:
        print_note(f"Wrote {path}")


def view(run: RunFolder) -> None:
    """Replay a run in the TUI, call by call. This calls no model.

    `llmpsrl view demo` shows a shipped recording of a real model.
    """
    from llmpsrl.runs.store.folders import viewable

    folder, _ = viewable(run)
    if not has_terminal():
        raise BadInput("view needs a terminal. Without one, use: llmpsrl report RUN --html FILE")
    from llmpsrl.tui.app import open_tui

    open_tui(folder)
