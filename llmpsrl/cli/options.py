"""Options and exit statuses that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

BAD_INPUT, STOPPED, INTERRUPTED = 2, 3, 130


def option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Agents = Annotated[
    list[str] | None,
    option("-a", "--agent", metavar="AGENT", help="An agent, as NAME[,key=value...]. Repeatable."),
]
JsonFlag = Annotated[bool, option("--json", help="Print one JSON object and nothing else.")]
