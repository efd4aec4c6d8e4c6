"""Find the shipped tasks and prompts, and read users' text files."""

import os
import unicodedata
from pathlib import Path

from llmpsrl.core.errors import BadInput

MAX_FILE_BYTES = 50_000_000

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds these folders inside the package; a checkout has them beside it.
_SHIPPED = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
SHIPPED_TASKS = _SHIPPED / "tasks"
SHIPPED_PROMPTS = _SHIPPED / "prompts"
FAMILY_FOLDERS = _PACKAGE / "families"
DEMO = SHIPPED_TASKS / "demo"
"""A small recorded run of a real model."""


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def expanded(path: str | Path) -> Path:
    """Expand `~` to the home folder. Unlike `Path.expanduser`, this allows an unknown `~name`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_text(path: Path) -> str:
    try:
        return tidy(read_bytes(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None


def tidy(text: str) -> str:
    """Normalise line ends, and the encoding of accented letters."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
