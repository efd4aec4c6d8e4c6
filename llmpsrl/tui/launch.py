"""Open the interface, and after it closes print how to resume the runs that it stopped."""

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
    """Stop every run that is still playing, and return a line on each that is unfinished."""
    playing = [run for run in app.started_runs if run.playing]
    if not playing:
        return []
    from llmpsrl.runs.store.reader import RunReader
    from llmpsrl.runs.store.remaining import cost_to_finish, how_to_resume

    for run in playing:
        run.stop()
    lines = []
    for run in playing:
        # The wait can be short, because even a run that is killed can be resumed.
        run.over.wait(_SECONDS_TO_STOP)
        if run.folder:
            with suppress(LlmpsrlError), RunReader.open(run.folder) as stored:
                if cost_to_finish(stored).trials:
                    lines.append(f"Stopped. {how_to_resume(stored)}")
    return lines
