"""The table of commands, and the one place where errors become messages and exit statuses."""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from llmpsrl.cli import evaluate, listing, new, report, run
from llmpsrl.cli.options import BAD_INPUT, INTERRUPTED, STOPPED
from llmpsrl.core.errors import LlmpsrlError, Stopped
from llmpsrl.core.text import printable
from llmpsrl.core.version import __version__

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "resume": run.resume,
    "report": report.report,
    "view": report.view,
    "audit": run.audit,
    "evaluate": evaluate.evaluate,
    "new": new.new,
    "check": run.check,
    "list": listing.show_list,
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Posterior sampling for reinforcement learning with language models.

    With no command, in a terminal, this opens the TUI on Wordle.
    """
    if version:
        print(f"llmpsrl {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def invoke(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        app(list(arguments), prog_name="llmpsrl")
    except SystemExit as ending:
        return int(ending.code or 0)
    except LlmpsrlError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return STOPPED if isinstance(error, Stopped) else BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
