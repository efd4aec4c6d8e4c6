"""Step back and forth through a stored trial."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from textual import events, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content

from llmpsrl.core.errors import BadInput, LlmpsrlError
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.screens.page import Page
from llmpsrl.tui.state.game import seconds_per_turn
from llmpsrl.tui.state.recording import Recording, begun_trials, last_change
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import CAUTION, MUTED, bar, plain
from llmpsrl.tui.widgets.dialogs import Choice, Choose
from llmpsrl.tui.widgets.exchange import write_call
from llmpsrl.tui.widgets.panels import Canvas, Panel
from llmpsrl.tui.widgets.status import model_badge, outcome
from llmpsrl.tui.widgets.trial_view import TrialView

_MOST_LISTED = 300


class ReplayScreen(Page):
    ABOUT = """
    A replay reads the run's file and calls no model. Each frame is one call and its results,
    or one thing that code did. In a tall window, a click on the bar at the bottom jumps there.
    """
    DEFAULT_CSS = """
    ReplayScreen {
        #both { height: 1fr; }
        #call { display: none; margin: 0 1; }
        #timeline { height: 1; margin: 0 1; }
        &.-call #call { display: block; }
        &.-call TrialView { display: none; }
        &.-call.-wide TrialView { display: block; width: 45%; max-width: 70; }
        &.-call.-wide TrialView > #side { display: none; }
        &.-call.-wide TrialView > #stage { width: 1fr; }
        &.-short #timeline { display: none; }
    }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back", tooltip="Leave the replay"),
        Binding("left", "move(-1)", "Earlier", tooltip="One frame back"),
        Binding("right", "move(1)", "Later", tooltip="One frame on"),
        Binding("space", "play", "Play", tooltip="Play or pause"),
        Binding("c", "calls", "Prompt", tooltip="Show or hide the exact prompt and reply"),
        Binding("t", "trials", "Trials", tooltip="Choose another trial"),
        Binding("home", "jump(0)", "First frame", False, tooltip="Go to the start"),
        Binding("end", "jump(1)", "Last frame", False, tooltip="Go to the end"),
        Binding("[", "trial(-1)", "Previous", False, tooltip="Open the previous trial"),
        Binding("]", "trial(1)", "Next", False, tooltip="Open the next trial"),
    ]

    def __init__(
        self,
        folder: Path,
        entry: int | None = None,
        trial: int | None = None,
        *,
        playing: bool = False,
    ) -> None:
        super().__init__()
        self.recording: Recording | None = None
        self.at = -1
        self._folder, self._first, self._playing = folder, (entry, trial), playing
        self._state: TrialState | None = None
        self._stamp: object = None

    def body(self) -> ComposeResult:
        with Horizontal(id="both"):
            yield TrialView(animated=self.shell.pace > 0)
            yield Panel(id="call")
        yield Canvas(id="timeline")

    def on_mount(self) -> None:
        self.say(Content.styled("Reading…", MUTED))
        self._open(*self._first)
        self.set_interval(1.0, self._keep_up)
        self._clock = self.set_timer(1.0, pause=True)

    def _keep_up(self) -> None:
        """Read the trial again if it is unfinished and its run has changed."""
        recording = self.recording
        busy = any(worker.node is self and worker.is_running for worker in self.workers)
        if recording and not (recording.ended or busy) and last_change(self._folder) != self._stamp:
            self._open(recording.entry, recording.trial, rewind=False)

    @work(exclusive=True)
    async def _open(self, entry: int | None, trial: int | None, *, rewind: bool = True) -> None:
        self._stamp = last_change(self._folder)
        try:
            self.recording = await off_loop(Recording.read, self._folder, entry, trial)
        except LlmpsrlError as error:
            self.show_error(error)
            return
        played_by = self.recording.experiment.entries[self.recording.entry]
        self.show_badge(model_badge(played_by.model or played_by.label, mock=played_by.mock))
        self._state = None
        self.go_to(0 if rewind else self.at)

    def go_to(self, frame: int) -> None:
        if (recording := self.recording) is None:
            return
        view = self.query_one(TrialView)
        frame = max(0, min(len(recording.frames) - 1, frame))
        if self._state is None or frame < self.at:
            self._state, self.at = recording.begin(), -1
        for each in recording.frames[self.at + 1 : frame + 1]:
            for event in each.events:
                self._state.receive(event)
        self.at, call = frame, recording.frames[frame].call
        view.show(self._state)
        view.show_work(call.place.role if call else None, "answered")
        self._show_call()
        share = frame / max(1, len(recording.frames) - 1)
        timeline = self.query_one("#timeline", Canvas)
        timeline.draw(lambda width, height: [bar(share, width, "$primary")])
        self.say(self._status(recording, self._state))
        self._clock.stop()
        if self._playing and frame + 1 < len(recording.frames):
            seconds = max(0.01, seconds_per_turn(recording.experiment) * self.shell.pace)
            self._clock = self.set_timer(seconds, lambda: self.go_to(self.at + 1))

    def _show_call(self) -> None:
        if self.recording is None or not self.has_class("-call"):
            return
        call, panel = self.recording.frames[self.at].call, self.query_one("#call", Panel)
        title = f"Call to the {call.place.role}" if call else "No call"
        again = f", attempt {call.place.attempt + 1}" if call and call.place.attempt else ""
        panel.retitle(plain(title + again, "bold"))
        if panel.show(write_call(call) if call else Content("No model was called in this frame.")):
            panel.scroll_home(animate=False)

    def _status(self, recording: Recording, state: TrialState) -> Content:
        trial = f"Trial {recording.trial + 1:,} of {recording.experiment.trials:,}"
        frame = f" · frame {self.at + 1:,} of {len(recording.frames):,} · "
        call = recording.frames[self.at].call
        if state.ended:
            news = outcome(state)
        elif call and call.fault:
            news = plain(f"! the {call.place.role}'s reply was not used", CAUTION)
        elif self.at + 1 == len(recording.frames):
            news = Content.styled("the trial has no later frame", CAUTION)
        else:
            news = plain(state.entry.label, MUTED)
        return Content.assemble((trial, "bold"), (frame, MUTED), news)

    def action_move(self, frames: int) -> None:
        self._playing = False
        self.go_to(self.at + frames)

    def action_jump(self, share: float) -> None:
        if self.recording:
            self.action_move(round(share * (len(self.recording.frames) - 1)) - self.at)

    def on_click(self, click: events.Click) -> None:
        if click.widget and click.widget.id == "timeline":
            region = click.widget.region
            self.action_jump((click.screen_x - region.x) / max(1, region.width - 1))

    def action_play(self) -> None:
        at_end = self.recording is not None and self.at + 1 == len(self.recording.frames)
        self._playing = at_end or not self._playing
        self.go_to(0 if at_end else self.at + self._playing)

    def action_calls(self) -> None:
        self.toggle_class("-call")
        self._show_call()
        self.set_focus(self.query_one("#call") if self.has_class("-call") else None)

    def action_trial(self, offset: int) -> None:
        if recording := self.recording:
            position = recording.trials.index(recording.trial) + offset
            self._open(recording.entry, recording.trials[position % len(recording.trials)])

    @work(exclusive=True, group="dialog")
    async def action_trials(self) -> None:
        with self.reporting_errors():
            if recording := self.recording:
                trial = await ask_trial(self.app, self._folder, recording.entry)
                if trial is not None:
                    self._open(recording.entry, trial)


async def ask_trial(app: App[Any], folder: Path, entry: int) -> int | None:
    """Call this from a worker."""
    label, trials, choices = await off_loop(_list_trials, folder, entry)

    def check(typed: str) -> None:
        if not (typed.isdecimal() and len(typed) < 10 and int(typed) - 1 in trials):
            raise BadInput(f"Give the number of a trial that has begun, up to {trials[-1] + 1}.")

    ask = Choose(f"Trials of {label}", choices, other="or type its number", check=check)
    typed = await app.push_screen_wait(ask)
    return int(typed) - 1 if typed else None


def _list_trials(folder: Path, entry: int) -> tuple[str, list[int], list[Choice]]:
    with RunReader.open(folder) as run:
        experiment = run.experiment()
        scores, trials = begun_trials(run, experiment, entry)
    notes = {}
    for row, trial in enumerate(scores.trials[:_MOST_LISTED].tolist()):
        regret, reward = scores.regret[row].sum(), scores.reward[row].sum()
        parts = [f"return {reward:.4g}" if np.isnan(regret) else f"regret {regret:.4g}"]
        parts += ["not solved"] * bool(experiment.traits.game and not reward)
        parts += [f"{scores.abandoned[row]} abandoned"] * bool(scores.abandoned[row])
        notes[trial] = " · ".join(parts + ["edited"] * bool(scores.edited[row]))
    choices = [
        Choice(f"{trial + 1}", notes.get(trial, "unfinished"), f"Trial {trial + 1}")
        for trial in trials[:_MOST_LISTED]
    ]
    return experiment.entries[entry].label, trials, choices
