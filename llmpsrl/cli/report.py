"""`llmpsrl report`."""

from pathlib import Path
from typing import Annotated

import typer

from llmpsrl.cli.options import JsonFlag, option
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
    from llmpsrl.cli.output import console, print_json, tell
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
    if json:
        print_json(found.to_json())
    else:
        console().print(found)
    for reason in found.halted:
        tell(f"Stopped: {reason}")
    for path, _ in wanted:
        tell(f"Wrote {path}")
