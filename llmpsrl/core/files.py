"""Find the shipped tasks and prompts, and read users' text files."""

import json
import os
import re
import unicodedata
from pathlib import Path

from llmpsrl.core.errors import BadInput

MAX_FILE_BYTES = 50_000_000

# The byte-order marks of files that were joined, and the colours of saved terminal output.
_INVISIBLE = re.compile(r"(?m)^\ufeff+|\x1b\[[\d;]*[mK]")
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
    """Read UTF-8 or UTF-16. A code page is refused, because a file does not say which it is in."""
    data = read_bytes(path)
    try:
        return _tidy(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise BadInput(
            f"{path} is not UTF-8 text: line {line} is in another encoding, such as Windows-1252. "
            'Save the file as UTF-8, which a spreadsheet calls "CSV UTF-8".'
        ) from None


def _tidy(text: str) -> str:
    """Normalise line ends and accented letters, and drop invisible marks."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
