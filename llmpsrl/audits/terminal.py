"""Lay an audit out for a terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from llmpsrl.audits.verdicts import Example, RoleAudit, weakest
from llmpsrl.core.text import printable, shorten
from llmpsrl.reports import wording
from llmpsrl.reports.billing import Bill
from llmpsrl.runs.config.experiment import Experiment

_STYLES = {"sound": "green", "inexact": "red", "unreadable": "yellow"}
_MOST_LINES = 14
_LONGEST_LINE = 300
_TITLES = {"inexact": "", "other words": ", in other words", "unusable": ", no usable reply"}


def render(
    experiment: Experiment, roles: Sequence[RoleAudit], bill: Bill, notes: Sequence[str]
) -> Iterator[RenderableType]:
    subject = f"{experiment.entries[0].label} on {experiment.task.name}"
    yield Text(printable(f"Audit of {subject} · seed {experiment.seed}"), "bold")
    yield from ("", _table(roles), "")
    used = f"{wording.count(bill.calls, 'call')} ({bill.invalid:,} with an unusable reply)"
    yield Text(f"{used}, {wording.count(bill.tokens, 'token')}, cost {wording.cost(bill)}.")
    yield from (Text(printable(note)) for note in notes)
    named = weakest(roles)
    if named:
        yield from ("", Text(f"Examples from the {named.role}", "bold"))
        for example in named.examples:
            yield from ("", *_example(example))
    yield from ("", Text(_conclusion(named, roles), "bold"))


def _table(roles: Sequence[RoleAudit]) -> Table:
    table = Table(
        Column("Role", no_wrap=True),
        Column("Verdict", no_wrap=True),
        Column("Shortfall", justify="right", no_wrap=True),
        Column("Against the exact role", overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for role in roles:
        shortfall = f"{role.shortfall:.2f}" if role.verdict != "code" and role.probes else None
        verdict = Text(role.verdict, _STYLES.get(role.verdict, ""))
        table.add_row(role.role, verdict, shortfall or wording.NONE, Text(_measures(role)))
    return table


def _measures(role: RoleAudit) -> str:
    lines = [role.grade.summary]
    if role.unanswered:
        lines.append(f"No usable reply in {len(role.unanswered)} of {role.probes}.")
    if role.other_words:
        lines.append(f"In other words, so not judged: {len(role.other_words)} of {role.probes}.")
    if role.played_by not in ("model", "code"):
        lines.append(f"The {role.played_by}.")
    return "\n".join(lines)


def _conclusion(named: RoleAudit | None, roles: Sequence[RoleAudit]) -> str:
    if named and named.verdict == "unreadable":
        unread = f"{named.unreadable} of its {named.probes} replies cannot be read"
        return f"Weakest role: the {named.role}. It cannot be called sound, since {unread}."
    if named:
        return f"Weakest role: the {named.role}."
    if untested := [role.role for role in roles if role.verdict == "untested"]:
        return f"Weakest role: none so far. Too few probes to judge: {', '.join(untested)}."
    if doubtful := [r.role for r in roles if r.verdict == "sound" and r.shortfall > 0.5]:
        return f"Weakest role: none so far. Add probes to settle doubt about the {doubtful[0]}."
    return "Weakest role: none. No role that the model plays can be told from the exact one."


def _example(example: Example) -> Iterator[RenderableType]:
    yield Text(f"Probe {example.probe}{_TITLES[example.kind]}")
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    if example.given:
        grid.add_row("  Given", _clipped(example.given))
    grid.add_row("  Answer", _clipped(example.answer))
    grid.add_row("  Fault" if example.kind == "unusable" else "  Exact", _clipped(example.exact))
    yield grid


def _clipped(text: str) -> Text:
    """Keeps the end, where the state or the latest step is."""
    lines = [shorten(line, _LONGEST_LINE) for line in text.split("\n") if line.strip()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["…"]
    return Text("\n".join(lines) or "(nothing)")
