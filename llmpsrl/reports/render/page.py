"""Lay a report out as HTML that needs no other file and runs no script."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from llmpsrl.core.text import printable
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.render import figure, tables, transcripts


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "html"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
)


def summary(findings: Findings) -> str:
    """A fragment for a notebook: all but the transcripts."""
    return _TEMPLATES.get_template("summary.html.jinja").render(_values(findings))


def whole(findings: Findings) -> str:
    told = [result for result in findings.results if result.entry.textual and result.trials]
    room = transcripts.MOST_CHARACTERS // max(1, len(told))
    stories = [(result, transcripts.transcripts(result, findings.files, room)) for result in told]
    return _TEMPLATES.get_template("page.html.jinja").render(_values(findings), stories=stories)


def _values(findings: Findings) -> dict[str, Any]:
    names = {result.label: result.label for result in findings.results}
    reported = [result for result in findings.results if result.trials]
    prompted = [result for result in reported if result.entry.roles]
    spent = figure.expense(findings)
    return {
        "findings": findings,
        "heading": tables.heading(findings),
        "scores": tables.scores(findings),
        "differences": tables.differences(findings, names),
        "usage": tables.usage(findings, names),
        "provenance": tables.provenance(findings),
        "curves": reported and Markup(figure.inline_svg(findings, figure.curves)),
        "against_cost": prompted and Markup(figure.inline_svg(findings, figure.against_cost)),
        "unpriced": [result.label for result in prompted if spent.of(result) is None],
        "colour": figure.colour,
    }
