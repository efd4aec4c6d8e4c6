"""Read a stored audit, finished or not. This calls no model and runs no agent."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from rich.console import Console, ConsoleOptions, RenderResult

from llmpsrl.audits import terminal
from llmpsrl.audits.grading.planner import grade_decisions
from llmpsrl.audits.grading.sampler import grade_draws
from llmpsrl.audits.grading.updater import grade_updates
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
)
from llmpsrl.audits.verdicts import Example, RoleAudit, weakest
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array
from llmpsrl.families.guessing.problem import Guessing
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.report import Report, as_text, load_report
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.store.reader import RunReader

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Audit:
    """Print it, or look a role up by name."""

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
        """None if no role that a model plays can be told from the exact one."""
        role = weakest(self.roles.values())
        return role.role if role else None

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
        return terminal.render(self.experiment, list(self.roles.values()), self.bill, self.notes)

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
