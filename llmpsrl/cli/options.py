"""Options and exit statuses that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

BAD_INPUT, STOPPED, INTERRUPTED = 2, 3, 130


def option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A shipped name, or a file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Agents = Annotated[
    list[str] | None,
    option("-a", "--agent", metavar="AGENT", help="An agent, as NAME[,key=value...]. Repeatable."),
]
Models = Annotated[
    list[str] | None,
    option("-m", "--model", metavar="MODEL", help="PROVIDER:ID[,key=value...] (mock). Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    option("--set", metavar="KEY=VALUE", help="Override a parameter of the task. Repeatable."),
]
PromptFolders = Annotated[
    list[str] | None,
    option(
        "--prompts",
        metavar="DIR",
        help="Your own templates. Repeat it to compare sets; 'default' is the task's own.",
    ),
]
SeedOption = Annotated[int | None, option(metavar="S", help="Fixes instances and noise (0).")]
Out = Annotated[Path | None, option(metavar="DIR", help="The run's folder (a new one in runs/).")]
MaxCost = Annotated[float | None, option(metavar="USD", help="The cap for the whole run (5).")]
TokenCap = Annotated[
    int | None, option(metavar="N", help="The cap for hosted models of unknown price (2000000).")
]
Concurrency = Annotated[int | None, option(metavar="N", help="Prompted trials at once (32).")]
Workers = Annotated[int | None, option(metavar="N", help="Processes for numeric agents (1).")]
ClusterOption = Annotated[
    str | None, option(metavar="ADDRESS", help="A Dask scheduler to play numeric agents on.")
]
JsonFlag = Annotated[bool, option("--json", help="Print one JSON object and nothing else.")]


def read_settings(settings: list[str] | None) -> dict[str, Any] | None:
    from llmpsrl.core.options import read_assignments

    return read_assignments(settings) if settings else None
