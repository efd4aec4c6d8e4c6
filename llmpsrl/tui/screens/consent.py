"""Ask the user before a run downloads a model or is resumed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from textual import on
from textual.app import App, ComposeResult
from textual.containers import Grid
from textual.widgets import Input, Label, Static

from llmpsrl.core.text import show_dollars
from llmpsrl.llm.local import download_size
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.reports.wording import count
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.run import Run, check_models
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.runs.store.remaining import cost_to_finish
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.text import plain
from llmpsrl.tui.widgets.dialogs import Choice, Confirm, Dialog
from llmpsrl.tui.widgets.fields import Checklist


async def may_download(app: App[Any], experiment: Experiment) -> bool:
    """Ask before each download of a model, giving its size. Call this from a worker."""
    await off_loop(check_models, experiment)
    specs = map(parse_model, experiment.models)
    for model_id in sorted({spec.id for spec in specs if spec.provider == "hf"}):
        size = await off_loop(download_size, model_id)
        if size == 0:
            continue
        how_large = "of a size that the hub did not state" if size is None else _bytes(size)
        question = f"{model_id} is not on this machine. Download it ({how_large})?"
        if not await app.push_screen_wait(Confirm("Download a model", question)):
            return False
    return True


def _bytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, size / 1e6):.0f} MB"


async def ask_to_resume(app: App[Any], folder: Path, *, game: bool) -> Callable[[], Run] | None:
    """How to open the run again, or None if the user declines. Call this from a worker."""
    experiment, summary = await off_loop(_work_left, folder)
    options = await app.push_screen_wait(_Resume(experiment, summary, game=game))
    if options is None or not await may_download(app, experiment):
        return None
    return partial(Run.resume, folder, **options)


def _work_left(folder: Path) -> tuple[Experiment, str]:
    with RunReader.open(folder) as run:
        left, spent = cost_to_finish(run), show_dollars(run.spent().dollars)
        summary = f"{spent} is spent. Left to play: {count(left.trials, 'trial')}"
        if left.calls:
            cost = "an unknown cost" if left.dollars is None else show_dollars(left.dollars)
            summary += f", up to about {count(left.calls, 'call')} for {cost}"
        return run.experiment(), f"{summary}.\n"


class _Resume(Dialog[dict[str, Any]]):
    DEFAULT_CSS = """
    _Resume Grid { grid-size: 2; grid-columns: 38 1fr; grid-rows: 1; height: auto; }
    _Resume Grid > Input { margin: 0; }
    _Resume Checklist { height: 3; }
    """
    ACCEPT = "Resume"

    def __init__(self, experiment: Experiment, summary: str, *, game: bool) -> None:
        super().__init__("Resume")
        limits, self._summary, self._game = experiment.limits, summary, game
        self._fields: dict[str, tuple[str, object]] = {
            "max_cost": ("Cap on the whole run, in US dollars", f"{limits.max_cost:g}"),
            "token_cap": ("Cap on tokens of unknown price", limits.token_cap),
            "max_tokens": ("Larger limit on a reply's tokens", limits.max_tokens or ""),
        }
        if not game:
            self._fields["trials"] = ("Trials in all", experiment.trials)

    def body(self) -> ComposeResult:
        yield Static(plain(self._summary))
        with Grid():
            for name, (label, value) in self._fields.items():
                yield Label(label)
                digits = r"\d{0,9}\.?\d*" if name == "max_cost" else r"\d{0,12}"
                yield Input(str(value), id=name, restrict=digits, compact=True)
        if not self._game:
            restart = Checklist("", "", "restart")
            restart.offer([Choice("Restart unfinished trials, paying for them again")], [])
            yield restart

    @on(Input.Submitted)
    def action_accept(self) -> None:
        typed = {field.id: field.value for field in self.query(Input) if field.value.strip(".")}
        trials = typed.pop("trials", None)
        self.dismiss(
            {
                "trials": trials and int(trials),
                "limits": {name: float(value) for name, value in typed.items()},
                "restart_unfinished": any(box.ticked for box in self.query(Checklist)),
            }
        )
