"""Read a stored audit, finished or not, and show it. This calls no model and runs no agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Column, Table
from rich.text import Text

from llmpsrl.audits.grading.planner import grade_decisions
from llmpsrl.audits.grading.sampler import grade_draws
from llmpsrl.audits.grading.updater import grade_updates
from llmpsrl.audits.grading.weights import grade_weights
from llmpsrl.audits.records import (
    ROLES,
    Finding,
    PlannerFinding,
    SamplerFinding,
    SamplerSituation,
    Unanswered,
    UpdaterFinding,
    role_of,
    situation_key,
    stored_finding,
    stored_weights,
)
from llmpsrl.audits.verdicts import Example, RoleAudit
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import printable, shorten
from llmpsrl.families.guessing.problem import Guessing
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports import wording
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.report import Report, as_text, load_report
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.store.reader import RunReader

T = TypeVar("T")
_STYLES = {"sound": "green", "inexact": "red", "unreadable": "yellow"}
_MOST_LINES = 14
_LONGEST_LINE = 300
_TITLES = {"inexact": "", "other words": ", in other words", "unusable": ", no usable reply"}


@dataclass(frozen=True, repr=False)
class Audit:
    """The result of an audit. Print it, or look a role up by name."""

    run: Path
    experiment: Experiment
    roles: Mapping[str, RoleAudit]
    bill: Bill
    halted: list[str]

    def __getitem__(self, role: str) -> RoleAudit:
        return self.roles[role]

    @property
    def probes(self) -> int:
        return sum(role.probes for role in self.roles.values())

    @property
    def complete(self) -> bool:
        return self.probes == self.experiment.trials

    @property
    def weakest(self) -> str | None:
        """The weakest role's name. None if every role that a model plays seems exact."""
        failed = [role for role in self.roles.values() if role.verdict in ("inexact", "unreadable")]
        worst = max(failed, key=lambda role: (role.shortfall, role.grade.inexact), default=None)
        return worst.role if worst else None

    @property
    def notes(self) -> list[str]:
        experiment, notes = self.experiment, []
        if not self.complete:
            notes.append(f"Partial: the first {self.probes:,} of {experiment.trials:,} probes.")
        if experiment.entries[0].mock:
            notes.append(f"Replies come from the {MOCK_NOTICE}.")
        if coded := [name for name, role in self.roles.items() if role.verdict == "code"]:
            notes.append(f"Done by code, and so not the model's: {', '.join(coded)}.")
        return [*notes, *experiment.traits.caveats]

    def to_json(self) -> dict[str, Any]:
        experiment, (entry,) = self.experiment, self.experiment.entries
        return {
            "run": str(self.run),
            "complete": self.complete,
            "task": experiment.task.name,
            "agent": entry.agent,
            "model": entry.model,
            "mock": entry.mock,
            "seed": experiment.seed,
            "probes": self.probes,
            "weakest": self.weakest,
            "roles": {name: role.to_json() for name, role in self.roles.items()},
            **self.bill.to_json(),
            "notes": self.notes,
            "halted": self.halted,
            "version": experiment.version,
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return _render(self)

    def __repr__(self) -> str:
        return as_text(self)


def load_report_or_audit(*runs: str | Path) -> Report | Audit:
    """An audit is read alone. Other runs of one task are joined."""
    if len(runs) == 1:
        with RunReader.open(runs[0]) as run:
            if run.experiment().audit:
                return load_audit(runs[0])
    return load_report(*runs)


def load_audit(run: str | Path) -> Audit:
    with RunReader.open(run) as stored:
        try:
            return _read(stored)
        except ValidationError:
            raise BadInput(f"{stored.file} holds a probe that cannot be read.") from None


def _read(run: RunReader) -> Audit:
    experiment, finished = run.experiment(), run.finished()
    # Probes that end early are the lucky ones, so only an unbroken first part counts.
    probes = takewhile(lambda probe: (0, probe) in finished, count())
    findings = {probe: stored_finding(run, probe) for probe in probes}
    draws = _of_kind(findings, SamplerFinding)
    instances = {draw.instance for draw in draws.values()}
    situations = {i: SamplerSituation.model_validate(run.meta(situation_key(i))) for i in instances}

    def secrets() -> Array:
        game = experiment.task.loaded.problem
        assert isinstance(game, Guessing)
        return game.words

    judged = {
        "updater": grade_updates(_of_kind(findings, UpdaterFinding), secrets),
        "sampler": (grade_draws(draws, situations), []),
        "planner": (grade_decisions(_of_kind(findings, PlannerFinding)), []),
    }
    spending, roles = run.spending(), {}
    for role in ROLES:
        grade, other_words = judged[role]
        weighed = {p: stored_weights(run, p) for p in findings if role_of(p) == role}
        if any(weighed.values()):
            grade, other_words = grade_weights(weighed, grade.read + len(other_words)), []
        unanswered = [
            Example(probe, "", failure.reply, failure.fault, "unusable")
            for probe, failure in _of_kind(findings, Unanswered).items()
            if role_of(probe) == role
        ]
        bill = Bill(tuple(line for line in spending if role_of(line.trial) == role))
        played_by = experiment.entries[0].steps[role]
        roles[role] = RoleAudit(role, played_by, grade, unanswered, other_words, bill)
    return Audit(run.folder, experiment, roles, Bill(tuple(spending)), run.halt().reasons)


def _of_kind(findings: Mapping[int, Finding], kind: type[T]) -> dict[int, T]:
    return {probe: each for probe, each in findings.items() if isinstance(each, kind)}


def _render(audit: Audit) -> Iterator[RenderableType]:
    experiment, roles, bill = audit.experiment, list(audit.roles.values()), audit.bill
    subject = f"{experiment.entries[0].label} on {experiment.task.name}"
    yield Text(printable(f"Audit of {subject} · seed {experiment.seed}"), "bold")
    yield from ("", _table(roles), "")
    used = f"{wording.count(bill.calls, 'call')} ({bill.invalid:,} with an unusable reply)"
    yield Text(f"{used}, {wording.count(bill.tokens, 'token')}, cost {wording.cost(bill)}.")
    yield from (Text(printable(note)) for note in audit.notes)
    weakest = audit[audit.weakest] if audit.weakest else None
    if weakest:
        yield from ("", Text(f"Examples from the {weakest.role}", "bold"))
        for example in weakest.examples:
            yield from ("", *_example(example))
    yield from ("", Text(_conclusion(weakest, roles), "bold"))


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


def _conclusion(weakest: RoleAudit | None, roles: Sequence[RoleAudit]) -> str:
    if weakest and weakest.verdict == "unreadable":
        unread = f"{weakest.unreadable} of its {weakest.probes} replies cannot be read"
        return f"Weakest role: the {weakest.role}. It cannot be called sound, since {unread}."
    if weakest:
        return f"Weakest role: the {weakest.role}."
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
    """Cut lines from the middle, since the state or the latest step is at the end."""
    lines = [shorten(line, _LONGEST_LINE) for line in text.split("\n") if line.strip()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["…"]
    return Text("\n".join(lines) or "(nothing)")
