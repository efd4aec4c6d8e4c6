"""Ask where a report should go, and write it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual.app import App

from llmpsrl.analysis.export import SUFFIXES, check_target
from llmpsrl.analysis.report import Report, load_report
from llmpsrl.core.errors import BadInput
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.dialogs import Choice, Choose, Confirm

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
