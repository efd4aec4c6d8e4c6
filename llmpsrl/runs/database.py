"""The run file: one SQLite database, with a format version."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import DEMO

FILE_NAME = "run.sqlite"
FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"PSRL")

# `dropped` marks the rows of trials that were restarted: they stay, and stay billed.
SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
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
CREATE TABLE exchanges (call INTEGER PRIMARY KEY, system INTEGER, turns TEXT, reply TEXT);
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
    regret BLOB, reward BLOB, UNIQUE (entry, first)
);
"""


def run_file(run: str | Path) -> Path:
    """The database of a run, from its folder or from the file itself. `demo` is shipped."""
    path = Path(run).expanduser()
    if str(run) == "demo" and not (path / FILE_NAME).is_file():
        path = DEMO
    file = path if path.is_file() else path / FILE_NAME
    if not file.is_file():
        raise BadInput(f"There is no run at {run}. Name the folder that holds {FILE_NAME}.")
    return file


def connect(file: Path, *, write: bool) -> sqlite3.Connection:
    with readable(file):
        uri = f"{file.resolve().as_uri()}?mode={'rw' if write else 'ro'}"
        db = sqlite3.connect(uri, uri=True, check_same_thread=False, timeout=30)
        try:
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


@contextmanager
def readable(file: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise BadInput(f"Cannot read the run {file}: {error}.") from None
