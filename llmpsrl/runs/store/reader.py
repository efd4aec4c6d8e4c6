"""Read a run, finished or in progress. This runs no agent and imports no user's code."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from operator import index
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import ValidationError

from llmpsrl.core.errors import BadInput
from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Message, Place, Reply, Usage
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores, TrialEvent
from llmpsrl.runs.store import format1
from llmpsrl.runs.store.database import open_to_read, readable, run_file, verified

T = TypeVar("T")

EXPLORER = "explorer"
"""The key under which an `Explorer`'s folder holds its settings, in place of an experiment."""
SOLVED = "solved"
"""The kind of input under which a textual trial stores whether it was solved."""
_EVENTS: dict[str, type[TrialEvent]] = {k.__name__: k for k in TrialEvent.__subclasses__()}


@dataclass(frozen=True)
class Spending:
    """The calls of one role in one trial."""

    entry: int
    trial: int
    role: str
    model: str
    served_model: str | None
    """None for attempts that got no reply and may have been billed, counted at their worst."""
    calls: int
    usage: Usage
    cost: float | None
    """US dollars, or None if the price is unknown."""
    seconds: float
    invalid: int
    """The number of replies that could not be used."""
    dropped: bool
    """Whether the trial was restarted after these calls."""
    began: float | None = None
    """When the first reply came. It distinguishes a copy of these calls from a repeat of them."""


class Halt(NamedTuple):
    """Why a run last stopped."""

    reasons: list[str]
    needs: dict[str, float]
    """See `Stopped.needs`."""


class RunReader:
    def __init__(self, db: sqlite3.Connection, file: Path) -> None:
        self._db = db
        self.file = file

    @classmethod
    def open(cls, run: str | Path) -> "RunReader":
        file = run_file(run)
        return RunReader(open_to_read(file), file)

    @property
    def folder(self) -> Path:
        return self.file.parent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def _rows(self, query: str, *values: object, read: Callable[..., T]) -> list[T]:
        """Apply `read` to each row's columns. A row that it cannot decode counts as damage."""
        with readable(self.file):
            return [read(*row) for row in self._db.execute(query, values).fetchall()]

    def verify(self) -> None:
        """Read the whole file, and raise `BadInput` if it is damaged."""
        with readable(self.file):
            ((verdict,),) = self._db.execute("PRAGMA integrity_check(1)").fetchall()
            if verdict != "ok":
                raise ValueError(verdict.rpartition("\n")[2])
            for row in self._db.execute("SELECT * FROM scores"):
                _block(*row)

    def meta(self, key: str) -> Any:
        """JSON stored under a key, or None."""
        query = "SELECT * FROM meta WHERE key = ?"
        rows = self._rows(query, key, read=lambda *row: json.loads(verified(row, 2)[1]))
        return rows[0] if rows else None

    def has_meta(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM meta WHERE key = ?", key, read=int))

    def halt(self) -> Halt:
        return Halt(self.meta("halted") or [], self.meta("needs") or {})

    def experiment(self) -> Experiment:
        if self.meta(EXPLORER):
            raise BadInput(
                f"{self.folder} holds an Explorer, which has no trials to report, resume or view. "
                f"Open it in Python with llmpsrl.Explorer({str(self.folder)!r})."
            )
        try:
            return Experiment.model_validate(format1.upgrade_experiment(self.meta("experiment")))
        except (ValidationError, LookupError, TypeError):
            raise BadInput(
                f"{self.file} holds no experiment that can be read. It is damaged, or else from a "
                "newer llmpsrl."
            ) from None

    def finished(self) -> dict[tuple[int, int], int]:
        """The number of trials in each finished block, by its entry and its first trial."""
        rows = self._rows("SELECT entry, first, count FROM scores", read=_integers)
        return {(entry, first): count for entry, first, count in rows}

    def finished_trials(self) -> Counter[int]:
        """The number of finished trials of each entry."""
        done = Counter[int]()
        for (entry, _), count in self.finished().items():
            done[entry] += count
        return done

    def scores(self, entry: int, episodes: int) -> Scores:
        query = "SELECT count(*) FROM scores NOT INDEXED WHERE entry = ?"
        (blocks,) = self._rows(query, entry, read=int)
        rows = self._rows("SELECT * FROM scores WHERE entry = ? ORDER BY first", entry, read=_block)
        first, count, abandoned, edited, regret, reward = list(zip(*rows, strict=True)) or [()] * 6
        with readable(self.file):
            if len(rows) < blocks:
                raise ValueError("its index has lost some results")
            counts = np.array(count, dtype=np.int64)
            offsets = np.array(first, dtype=np.int64) - (counts.cumsum() - counts)
            shape = (counts.sum(), episodes)
            return Scores(
                trials=offsets.repeat(counts) + np.arange(counts.sum()),
                regret=np.frombuffer(b"".join(regret), "<f8").reshape(shape),
                reward=np.frombuffer(b"".join(reward), "<f8").reshape(shape),
                abandoned=np.array(abandoned, dtype=np.int64).repeat(counts),
                edited=np.array(edited, dtype=bool).repeat(counts),
            )

    def spending(self) -> list[Spending]:
        return self._rows(
            "SELECT entry, trial, role, model, served_model, count(*), sum(input), sum(output), "
            "sum(cache_read), sum(cache_write), sum(thinking), "
            "CASE count(cost) WHEN count(*) THEN sum(cost) END, sum(seconds), count(fault), "
            "dropped, min(at) FROM calls GROUP BY entry, trial, role, model, served_model, dropped "
            "UNION ALL "
            "SELECT entry, trial, role, model, NULL, 0, 0, 0, 0, 0, 0, sum(cost), 0, 0, 0, NULL "
            "FROM charges GROUP BY entry, trial, role, model",
            read=_spending,
        )

    def spent(self) -> Spend:
        """The spending that counts against the caps."""
        return self._rows(
            "SELECT total(cost), total(capped_tokens) FROM (SELECT cost, capped_tokens FROM calls "
            "UNION ALL SELECT cost, capped_tokens FROM charges)",
            read=Spend,
        )[0]

    def latest_costs(self, model: str) -> list[tuple[Usage, float | None]]:
        return self._rows(
            "SELECT cost, input, output, cache_read FROM calls WHERE model = ? "
            "ORDER BY id DESC LIMIT 1000",
            model,
            read=lambda cost, *usage: (Usage(*_integers(*usage)), cost),
        )

    def begun(self) -> list[tuple[int, int]]:
        """Every (entry, trial) that has stored events."""
        query = "SELECT entry, trial FROM moments WHERE position = 0 ORDER BY 1, 2"
        return self._rows(query, read=lambda entry, trial: (index(entry), index(trial)))

    def solved(self) -> dict[tuple[int, int], bool]:
        query = "SELECT entry, trial, value = 'true' FROM inputs WHERE kind = ? AND NOT dropped"
        return dict(self._rows(query, SOLVED, read=lambda *row: (row[:2], bool(row[2]))))

    def trial_events(self, entry: int, trial: int) -> list[TrialEvent]:
        return [event for event, _ in self._events_of(entry, trial)]

    def timeline(self, entry: int, trial: int) -> list[TrialEvent | Call]:
        """A trial's events and calls, in the order in which they happened."""
        rows, calls = self._events_of(entry, trial), self.calls(entry, trial)
        events, counts = [event for event, _ in rows], [count for _, count in rows]
        if None in counts:
            counts = format1.calls_before(events, calls)
        merged: list[TrialEvent | Call] = []
        for event, (start, stop) in zip(events, pairwise([0, *counts]), strict=True):
            merged += [*calls[start:stop], event]
        return [*merged, *calls[max(counts, default=0) :]]

    def _events_of(self, entry: int, trial: int) -> list[tuple[TrialEvent, Any]]:
        query = "SELECT json FROM moments WHERE entry = ? AND trial = ? ORDER BY position"
        return self._rows(query, entry, trial, read=_event)

    def calls(self, entry: int, trial: int) -> list[Call]:
        """A trial's calls, in the order in which they were answered."""
        return self._rows(
            "SELECT entry, trial, episode, step, role, attempt, model, served_model, ending, "
            "max_tokens, cost, seconds, fault, text, "
            "input, output, cache_read, cache_write, thinking, exchanges.* "
            "FROM calls JOIN exchanges ON call = calls.id JOIN systems ON system = systems.id "
            "WHERE entry = ? AND trial = ? AND NOT dropped ORDER BY calls.id",
            entry,
            trial,
            read=_call,
        )

    def inputs(self, entry: int, trial: int, kind: str) -> dict[int, Any]:
        """A trial's stored inputs of one kind, by position. None is one that never arrived."""
        query = (
            "SELECT position, value FROM inputs "
            "WHERE entry = ? AND trial = ? AND kind = ? AND NOT dropped"
        )
        rows = self._rows(query, entry, trial, kind, read=lambda at, text: (at, json.loads(text)))
        return dict(rows)


def _integers(*values: Any) -> tuple[int, ...]:
    return tuple(map(index, values))


def _check_types(kind: Any, *values: Any) -> None:
    """Damage can change a cell's type, which SQLite allows."""
    if not all(isinstance(value, kind) for value in values):
        raise TypeError("a cell has the wrong type")


def _event(text: str) -> tuple[TrialEvent, int | None]:
    values = json.loads(text)
    kind, calls_before = _EVENTS[values.pop("moment")], values.pop("calls_before", None)
    return kind(**values), calls_before


def _block(*row: Any) -> tuple[Any, ...]:
    """A row of `scores`, from `first` to `reward`."""
    return verified(row, 7)[1:]


def _spending(*row: Any) -> Spending:
    entry, trial, role, model, served, calls, *usage, cost, seconds, invalid, dropped, began = row
    _check_types(int, entry, trial)
    _check_types(str, role, model)
    _check_types(str | None, served)
    _check_types(float | int, seconds)
    _check_types(float | None, cost, began)
    used, restarted = Usage(*_integers(*usage)), bool(dropped)
    return Spending(
        entry, trial, role, model, served, calls, used, cost, seconds, invalid, restarted, began
    )


def _call(*row: Any) -> Call:
    model, served, ending, max_tokens, cost, seconds, fault, system, *usage = row[6:19]
    # Format 1 has no column for thoughts.
    _, _, turns, text, thoughts, *_ = (*row[19:], None)
    _check_types(int, *row[:4], row[5], *usage)
    _check_types(str, row[4], model, ending, system)
    _check_types(str | None, served, fault)
    _check_types(float | None, cost, seconds)
    messages = (Message("system", system), *(Message(*turn) for turn in json.loads(turns)))
    thinking = json.loads(thoughts) if thoughts else ""
    reply = Reply(json.loads(text), Usage(*usage), served, ending, thinking=thinking)
    return Call(Place(*row[:6]), model, messages, max_tokens, reply, cost, seconds, fault)
