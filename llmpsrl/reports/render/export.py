"""Write exports atomically, and never over a run."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import expanded
from llmpsrl.core.text import printable
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.results import Result, has_mock_world

SUFFIXES = {
    "CSV": (".csv",),
    "JSON": (".json",),
    "HTML": (".html", ".htm"),
    "figure": (".png", ".svg", ".pdf"),
}
_SQLITE = b"SQLite format 3\0"
_ABOUT_TRIAL = (
    *("task", "label", "agent", "model", "served_model", "prompts_hash", "note"),
    *("date", "version", "seed", "trial"),
)
_ABOUT_EPISODE = ("episode", "regret", "cumulative_regret", "reward", "cumulative_reward")


def check_target(path: str | Path, kind: str) -> Path:
    """Where an export of this kind would go. Raises `BadInput` if it cannot go there."""
    with _writable(path):
        target = expanded(path)
        if target.is_dir():
            raise BadInput(f"{path} is a folder. Name a file for the {kind}.")
        if target.suffix.lower() not in SUFFIXES[kind]:
            endings = " or ".join(SUFFIXES[kind])
            raise BadInput(
                f"Cannot write the {kind} to {path}. Give a name that ends in {endings}."
            )
        if not target.parent.is_dir():
            raise BadInput(f"There is no folder {target.parent} for the {kind}. Make it first.")
        if target.is_file():
            with target.open("rb") as file:
                if file.read(len(_SQLITE)) == _SQLITE:
                    raise BadInput(f"{path} holds a run or another database. Choose another name.")
        return target


@contextmanager
def drafting(path: str | Path, kind: str) -> Iterator[Path]:
    """A temporary file to write, which replaces `path` once it is complete."""
    target = check_target(path, kind)
    draft = target.with_name(f".llmpsrl-{os.urandom(6).hex()}{target.suffix.lower()}")
    with _writable(path):
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writable(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def rows(findings: Findings) -> Iterator[dict[str, Any]]:
    for about, columns in _trials(findings):
        for episode in zip(*columns, strict=True):
            yield dict(zip(_ABOUT_TRIAL + _ABOUT_EPISODE, (*about, *episode), strict=True))


def write_csv(findings: Findings, file: Path) -> None:
    numbers = ",%d,%.12g,%.12g,%.12g,%.12g\n"
    if findings.measure == "return":
        # `%.0s` writes nothing for the missing regret.
        numbers = ",%d,%.0s,%.0s,%.12g,%.12g\n"
    with file.open("w", encoding="utf-8", newline="") as out:
        out.write(",".join(_ABOUT_TRIAL + _ABOUT_EPISODE) + "\n")
        for about, columns in _trials(findings):
            start = _cells(about)
            out.writelines(start + numbers % episode for episode in zip(*columns, strict=True))


def _trials(findings: Findings) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """What is the same throughout each trial, and its columns of episodes."""
    episodes = findings.experiment.episodes
    for result in findings.results:
        about = _about_entry(findings, result)
        for row, (seed, trial) in enumerate(zip(result.seeds, result.trial_numbers, strict=True)):
            ran = findings.experiments[result.origins[row, 0]]
            regret, reward = result.regret[row], result.reward[row]
            regrets: list[Any] = [repeat(None, episodes), repeat(None, episodes)]
            if result.measure == "regret":
                regrets = [regret.tolist(), regret.cumsum().tolist()]
            origin = (ran.created[:10], ran.version, int(seed), int(trial) + 1)
            yield (
                (*about, *origin),
                [range(1, episodes + 1), *regrets, reward.tolist(), reward.cumsum().tolist()],
            )


def _about_entry(findings: Findings, result: Result) -> tuple[str | None, ...]:
    entry, experiment = result.entry, findings.experiment
    notes = {
        MOCK_NOTICE: entry.mock,
        f"world played by the {MOCK_NOTICE}": has_mock_world(experiment),
        "partial report": not findings.complete,
    }
    return (
        experiment.task.name,
        result.label,
        entry.agent,
        entry.model,
        " + ".join(result.reported_usage.served_models) or None,
        entry.prompts_hash,
        "; ".join(note for note, applies in notes.items() if applies) or None,
    )


def _cells(values: tuple[Any, ...]) -> str:
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="")
    writer.writerow(_escape_formula(value) if isinstance(value, str) else value for value in values)
    return line.getvalue()


def _escape_formula(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = " ".join(printable(text).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
