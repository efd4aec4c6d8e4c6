"""The run file: one SQLite database, with a format version."""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import BadInput, LlmpsrlError, Stopped
from llmpsrl.core.files import DEMO, expanded
from llmpsrl.core.text import shorten
from llmpsrl.runs.store import format1

FILE_NAME = "run.sqlite"
FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"PSRL")
_UNLOCKED_VFS = "win32-none" if os.name == "nt" else "unix-none"
_NOT_DAMAGE = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_FULL", "SQLITE_BUSY")

# `dropped` marks the rows of trials that were restarted: they stay, and stay billed.
# A row whose `checksum` is NULL is not verified.
SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    entry INTEGER, trial INTEGER, episode INTEGER, step INTEGER, role TEXT, attempt INTEGER,
    model TEXT, served_model TEXT, ending TEXT, max_tokens INTEGER,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, thinking INTEGER,
    cost REAL, capped_tokens INTEGER, seconds REAL, at REAL, fault TEXT,
    dropped INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX places ON calls (entry, trial, episode, step, role, attempt) WHERE NOT dropped;
CREATE TABLE systems (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE exchanges (
    call INTEGER PRIMARY KEY, system INTEGER, turns TEXT, reply TEXT, thoughts TEXT
);
CREATE TABLE charges (
    id INTEGER PRIMARY KEY, entry INTEGER, trial INTEGER, role TEXT, model TEXT,
    cost REAL, capped_tokens INTEGER
);
CREATE TABLE inputs (
    entry INTEGER, trial INTEGER, kind TEXT, position INTEGER, value TEXT,
    dropped INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX tape ON inputs (entry, trial, kind, position) WHERE NOT dropped;
CREATE TABLE moments (
    entry INTEGER, trial INTEGER, position INTEGER, json TEXT, UNIQUE (entry, trial, position)
);
CREATE TABLE scores (
    entry INTEGER, first INTEGER, count INTEGER, abandoned INTEGER, edited INTEGER,
    regret BLOB, reward BLOB, checksum INTEGER, UNIQUE (entry, first)
);
"""


def run_file(run: str | Path) -> Path:
    """The database of a run, from its folder or from the file itself. `demo` is shipped."""
    path = expanded(run)
    if str(run) == "demo" and not (path / FILE_NAME).is_file():
        path = DEMO
    file = path if path.is_file() else path / FILE_NAME
    if not file.is_file():
        raise BadInput(f"There is no run at {run}. Name the folder that holds {FILE_NAME}.")
    return file


def log_of(file: Path) -> Path:
    """The write-ahead log. It holds the latest commits while a run is written, and after a kill."""
    return file.with_name(f"{file.name}-wal")


def open_to_write(file: Path) -> sqlite3.Connection:
    try:
        with ExitStack() as on_failure:
            db = on_failure.enter_context(closing(_connect(file, "mode=rw")))
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            format1.upgrade_tables(db)
            db.execute(f"PRAGMA user_version = {FORMAT}")
            on_failure.pop_all()
    except sqlite3.Error as error:
        raise unwritable(file, error) from None
    return db


def open_to_read(file: Path) -> sqlite3.Connection:
    with readable(file):
        try:
            return _connect(file, "mode=ro")
        except sqlite3.OperationalError as error:
            if not _error_name(error).startswith(
                ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR")
            ):
                raise
        # A log is read through an index file, which a full or read-only folder has no place for.
        # A writer would have made the index, so none is active and it can be kept in memory.
        if log_of(file.resolve()).exists():
            return _connect(file, f"mode=ro&vfs={_UNLOCKED_VFS}", locking="EXCLUSIVE")
        return _connect(file, "immutable=1")


def _connect(file: Path, options: str, locking: str = "NORMAL") -> sqlite3.Connection:
    uri = f"{file.resolve().as_uri()}?{options}"
    db = sqlite3.connect(uri, uri=True, check_same_thread=False, timeout=30)
    try:
        db.execute(f"PRAGMA locking_mode = {locking}")
        _check_format(db, file)
    except BaseException:
        db.close()
        raise
    return db


def _check_format(db: sqlite3.Connection, file: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise BadInput(f"{file} is not a run of llmpsrl.")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise BadInput(f"{file} has format {version}, from a newer llmpsrl. Upgrade to open it.")


def with_checksum(*row: int | str | bytes) -> tuple[int | str | bytes, ...]:
    """A row with its checksum. SQLite checks the structure of a file, and not what it holds."""
    checksum = 0
    for value in row:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value} ".encode(), checksum)
    return (*row, checksum)


def verified(row: tuple[Any, ...], columns: int) -> tuple[Any, ...]:
    if row[columns:] not in ((), (None,)) and row != with_checksum(*row[:columns]):
        raise ValueError("a row does not match its checksum")
    return row[:columns]


@contextmanager
def readable(file: Path) -> Iterator[None]:
    """Turn an error in reading or decoding the file into `BadInput`."""
    try:
        yield
    except LlmpsrlError:
        raise
    except (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError) as error:
        remedy = "It is damaged: restore it from a copy"
        if _error_name(error).startswith(_NOT_DAMAGE):
            remedy = "Check its permissions, its disk and what else has it open"
        cause = shorten(str(error), 120)
        raise BadInput(f"Cannot read the run {file}: {cause}. {remedy}.") from None


def unwritable(file: Path, error: sqlite3.Error) -> Stopped:
    return Stopped(
        f"Cannot write to {file}: {error}. Check the disk's free space and the folder's "
        "permissions; what is stored is safe."
    )


def _error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")
