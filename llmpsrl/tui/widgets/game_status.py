"""Say in one line what a single game is doing."""

import math
import time

from textual.content import Content

from llmpsrl.core.text import shorten
from llmpsrl.tui.state.game import Game
from llmpsrl.tui.text import BAD, CAUTION, KEY, MUTED, plain
from llmpsrl.tui.widgets.scoreboard import outcome

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SLOW_START = 3.0


def activity(game: Game) -> str:
    """A few characters for the title of the role that is at work."""
    if game.paused and game.held:
        return "is next"
    now = time.monotonic()
    seconds = now - game.since
    return _SPINNER[int(now * 10) % len(_SPINNER)] + (f" {seconds:.0f} s" if seconds >= 3 else "")


def status(game: Game) -> Content:
    trial_state, background = game.trial_state, game.background
    assert trial_state is not None
    if trial_state.ended:
        edited = " Edited, so comparisons leave it out." if trial_state.edited else ""
        return outcome(trial_state) + Content.styled(edited, CAUTION)
    if reason := background.halted.get(0) or next(iter(background.reasons), None):
        remedy = Content.assemble(("r", KEY), " resumes.") if game.over else Content()
        return plain(f"✗ {shorten(reason, 300)} ", BAD) + remedy
    if wait := background.wait_of(0):
        retry = f"Retry {background.retries[0]} in {math.ceil(wait[0])} s: {shorten(wait[1], 200)}"
        return plain(f"! {retry}", CAUTION)
    if game.rejection:
        return plain(f"! Asking the {game.role} again: {shorten(game.rejection, 140)}", CAUTION)
    unit = "Guess" if trial_state.experiment.traits.game else "Episode"
    place = (f"{unit} {game.episode + 1:,} of {trial_state.experiment.episodes:,}", "bold")
    if game.paused:
        state = "paused" if game.held else "pausing after this call"
        return Content.assemble(place, " · ", (state, f"bold {CAUTION}"), _secret(game))
    doing = trial_state.entry.summaries.get(game.role or "", "answers")
    work = f" · the {game.role} {doing}" if game.role else ""
    local = any(model.startswith("hf:") for model in trial_state.entry.roles.values())
    if local and not trial_state.calls and time.monotonic() - game.since > _SLOW_START:
        work = " · loading the model, which can take minutes the first time"
    return Content.assemble(place, plain(work, MUTED), _secret(game))


def _secret(game: Game) -> Content:
    """Only a secret that the person typed is known here before the game ends."""
    return plain(f" · secret {game.typed_secret.upper()}" if game.typed_secret else "", MUTED)
