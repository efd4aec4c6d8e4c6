"""Print results on standard output and everything else on standard error. Text stays text."""

import json
import sys
from typing import Any

from rich.console import Console

from llmpsrl.core.text import printable


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def tell(text: str) -> None:
    """One message, unwrapped so that a command in it can be copied."""
    print(printable(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
