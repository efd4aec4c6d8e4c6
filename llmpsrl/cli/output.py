"""Print results on standard output and messages on standard error, never as markup."""

import json
import sys
from typing import Any

from rich.console import Console

from llmpsrl.core.text import printable


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_note(text: str) -> None:
    """Print on standard error, unwrapped so that a command in it can be copied."""
    print(printable(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_result(result: Any, *, json: bool) -> None:
    """Print a report, an audit or an evaluation."""
    if json:
        print_json(result.to_json())
    else:
        console().print(result)
