"""Write a run. There is one writer, and whatever it has committed survives a kill."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.files import DEMO
from llmpsrl.core.text import printable
from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Place
from llmpsrl.runs.events import Scores, TrialEvent
from llmpsrl.runs.store.database import (
    FILE_NAME,
    SCHEMA,
    log_of,
    open_to_write,
    run_file,
    unwritable,
    with_checksum,
)
from llmpsrl.runs.store.reader import Halt, RunReader

_UNFINISHED = "(entry, trial) NOT IN (SELECT entry, first FROM scores)"


class RunWriter(RunReader):
    def __init__(self, db: sqlite3.Connection, file: Path, lock: FileLock | None) -> None:
        super().__init__(db, file)
        self._lock = lock
        self._systems: dict[str, int | None] = {}
        self._events: list[tuple[int, int, int, str]] = []

    @classmethod
    def create(cls, folder: Path, meta: Mapping[str, Any]) -> "RunWriter":
        """The file appears whole or not at all."""
        file, draft = folder / FILE_NAME, folder / f"{FILE_NAME}.new"
        with _locked(folder) as lock:
            # A log left by a killed run counts too, since SQLite would apply it to the new file.
            if taken := [each.name for each in (file, log_of(file)) if each.exists()]:
                raise BadInput(
                    f"{folder} already holds a run ({taken[0]}). Resume it, or choose another "
                    "folder."
                )
            try:
                with cls.in_memory(meta) as fresh:
                    draft.write_bytes(fresh._db.serialize())
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
            return cls(open_to_write(file), file, lock)

    @classmethod
    def reopen(cls, run: str | Path) -> "RunWriter":
        file = run_file(run)
        if file.resolve().parent == DEMO:
            raise BadInput("The demo is a recording. Watch it with: llmpsrl view demo")
        with _locked(file.resolve().parent if file.is_symlink() else file.parent) as lock:
            # Nothing is written to a file that is damaged, and nothing is spent on it.
            with RunReader.open(file) as stored:
                stored.verify()
            return cls(open_to_write(file), file, lock)

    @classmethod
    def in_memory(cls, meta: Mapping[str, Any]) -> "RunWriter":
        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript(SCHEMA)
        store = cls(db, Path(":memory:"), None)
        for key, value in meta.items():
            store.set_meta(key, value)
        return store

    def close(self) -> None:
        # Merges the log into the file, which then opens anywhere. An open reader prevents that.
        try:
            with suppress(sqlite3.Error, Stopped):
                self.flush()
                self._db.execute("PRAGMA busy_timeout = 0")
                self._db.execute("PRAGMA journal_mode = DELETE")
        finally:
            super().close()
            if self._lock:
                self._lock.release()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._db as db:
                db.executemany("INSERT OR REPLACE INTO moments VALUES (?, ?, ?, ?)", self._events)
                yield db
            self._events.clear()
        except sqlite3.Error as error:
            self._systems.clear()
            raise unwritable(self.file, error) from None

    def sync_every_commit(self) -> None:
        """Make commits survive a power cut too. A run can do without, since it can replay."""
        self._db.execute("PRAGMA synchronous = FULL")

    def flush(self) -> None:
        with self._writing():
            pass

    def set_meta(self, key: str, value: Any) -> None:
        with self._writing() as db:
            row = with_checksum(key, json.dumps(value))
            db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?, ?)", row)

    def set_halt(self, halt: Halt) -> None:
        self.set_meta("halted", halt.reasons)
        self.set_meta("needs", halt.needs)

    def add_event(self, position: int, event: TrialEvent, calls_before: int) -> None:
        """Queue an event for the next commit. If a kill loses it, a replay records it again."""
        stored = {"moment": type(event).__name__, **vars(event), "calls_before": calls_before}
        self._events.append((event.entry, event.trial, position, json.dumps(stored)))

    def add_scores(self, entry: int, scores: Scores) -> None:
        counts = (scores.trials[0], len(scores.trials), scores.abandoned[0], scores.edited[0])
        arrays = (np.asarray(array, "<f8").tobytes() for array in (scores.regret, scores.reward))
        with self._writing() as db:
            row = with_checksum(entry, *map(int, counts), *arrays)
            db.execute("INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def add_input(self, entry: int, trial: int, kind: str, position: int, value: Any) -> None:
        with self._writing() as db:
            row = (entry, trial, kind, position, json.dumps(value))
            db.execute("INSERT OR REPLACE INTO inputs VALUES (?, ?, ?, ?, ?, 0)", row)

    def charge(self, place: Place, model: str, worst: Spend, cost: float | None) -> int:
        with self._writing() as db:
            row = (place.entry, place.trial, place.role, model, cost, worst.tokens)
            added = db.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            return added.lastrowid or 0

    def refund(self, charge: int) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM charges WHERE id = ?", (charge,))

    def settle(self, charge: int | None, call: Call, spend: Spend) -> None:
        reply, (system, *turns) = call.reply, call.messages
        served = (call.model, printable(reply.served_model), reply.ending, call.max_tokens)
        billed = (*astuple(reply.usage), call.cost, spend.tokens, call.seconds, time.time())
        with self._writing() as db:
            if charge is not None:
                db.execute("DELETE FROM charges WHERE id = ?", (charge,))
            if system.text not in self._systems:
                added = db.execute("INSERT INTO systems VALUES (NULL, ?)", (system.text,))
                self._systems[system.text] = added.lastrowid
            added = db.execute(
                f"INSERT INTO calls VALUES (NULL, {'?, ' * 19} NULL, 0)",
                (*call.place, *served, *billed),
            )
            texts = map(json.dumps, (turns, reply.text, str(reply.thinking or "")))
            exchange = (added.lastrowid, self._systems[system.text], *texts)
            db.execute("INSERT INTO exchanges VALUES (?, ?, ?, ?, ?)", exchange)

    def reject(self, place: Place, fault: str) -> None:
        with self._writing() as db:
            db.execute(
                "UPDATE calls SET fault = ? WHERE NOT dropped AND "
                "(entry, trial, episode, step, role, attempt) = (?, ?, ?, ?, ?, ?)",
                (printable(fault), *place),
            )

    def drop_unfinished(self) -> None:
        """Let unfinished trials start again. Their calls stay in the file, and stay billed."""
        with self._writing() as db:
            db.execute(f"UPDATE calls SET dropped = 1 WHERE {_UNFINISHED}")
            db.execute(f"UPDATE inputs SET dropped = 1 WHERE {_UNFINISHED}")
            db.execute(f"DELETE FROM moments WHERE {_UNFINISHED}")


@contextmanager
def _locked(folder: Path) -> Iterator[FileLock]:
    """The lock stays held after the block, unless that fails."""
    lock = FileLock(folder / ".lock", blocking=False, thread_local=False)
    try:
        with ExitStack() as on_failure:
            folder.mkdir(parents=True, exist_ok=True)
            on_failure.enter_context(lock)
            yield lock
            on_failure.pop_all()
    except Timeout:
        raise BadInput(f"Another process is writing to {folder}. Wait for it to stop.") from None
    except OSError as error:
        raise BadInput(
            f"Cannot write a run in {folder}: {error.strerror}. Fix that, or use another folder."
        ) from None
