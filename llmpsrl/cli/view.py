"""`llmpsrl view`."""

from llmpsrl.cli import has_terminal
from llmpsrl.cli.options import RunFolder
from llmpsrl.core.errors import BadInput


def view(run: RunFolder) -> None:
    """Replay a run in the TUI, call by call. This calls no model.

    `llmpsrl view demo` shows a shipped recording of a real model.
    """
    from llmpsrl.runs.store.folders import viewable

    folder, _ = viewable(run)
    if not has_terminal():
        raise BadInput("view needs a terminal. Without one, use: llmpsrl report RUN --html FILE")
    from llmpsrl.tui.launch import open_tui

    open_tui(folder)
