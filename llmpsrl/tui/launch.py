"""Open the interface, and afterwards say how to go on with whatever quitting stopped."""

import sys
from contextlib import suppress
from pathlib import Path

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.text import printable
from llmpsrl.tui.app import LlmpsrlApp

_SECONDS_TO_STOP = 3.0


def open_tui(view: Path | None = None) -> None:
    """`view` is a run to replay."""
    app = LlmpsrlApp(view)
    try:
        app.run()
    finally:
        for line in stop_runs(app):
            print(printable(line))
    if app.return_code:
        sys.exit(app.return_code)


def stop_runs(app: LlmpsrlApp) -> list[str]:
    """Stop every run that is still playing, and give a line on each that was left unfinished."""
    cut_short = [background for background in app.background_runs if not background.over.is_set()]
    if not cut_short:
        return []
    from llmpsrl.runs.store.reader import RunReader
    from llmpsrl.runs.store.remaining import cost_to_finish, how_to_resume

    for background in cut_short:
        background.stop()
    lines = []
    for background in cut_short:
        # A run that is slow to close is no worse off than a killed one, which also resumes.
        background.over.wait(_SECONDS_TO_STOP)
        if background.folder:
            with suppress(LlmpsrlError), RunReader.open(background.folder) as run:
                if cost_to_finish(run).trials:
                    lines.append(f"Stopped. {how_to_resume(run)}")
    return lines
