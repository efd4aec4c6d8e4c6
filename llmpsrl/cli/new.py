"""`llmpsrl new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from llmpsrl.cli.options import option

_FAMILY_HELP = "Such as bandit (default), guessing, tabular or python. `list` has them all."


def new(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="The folder to write.")],
    family: Annotated[str, option("--family", metavar="FAMILY", help=_FAMILY_HELP)] = "bandit",
    prompts_of: Annotated[
        list[str] | None,
        option(metavar="METHOD", help="Whose prompts to copy (llm-psrl). Repeatable."),
    ] = None,
) -> None:
    """Write a task to edit, with copies of the prompts."""
    from llmpsrl.core.text import printable
    from llmpsrl.families.starter import write_starter

    for file in write_starter(name, family, prompts_of or ()):
        print(printable(f"Wrote {file}"))
    task = printable(shlex.quote(str(name)))
    print(f"\nEdit them, then:\n  llmpsrl check {task}\n  llmpsrl run {task}")
