"""The text on how a trial is going: its scores, its cost, its outcome and its status line."""

import math
import time
from collections.abc import Sequence

from textual.content import Content

from llmpsrl.core.text import shorten, show_dollars
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports.wording import count
from llmpsrl.tui.state.game import Game
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import BAD, CAUTION, GOOD, KEY, MUTED, bar, lines, plain

_MOST_MARKS = 10
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SLOW_START = 3.0


def write_scores(trial: TrialState, width: int) -> Content:
    """The trial's regret beside the reference agent's on the same instance, and its cost."""
    name = "mock" if trial.entry.mock else "agent"
    if trial.steps and not trial.regret:
        return lines(Content(f"{name} {trial.reward:g}, with no known optimum"), _spending(trial))
    played = trial.steps[-1].episode + 1 if trial.steps else 0
    rows = {name: [trial.regret.get(episode, 0.0) for episode in range(played)]}
    if trial.reference is not None:
        reference = trial.experiment.traits.reference
        label = "exact PSRL" if reference == "psrl" else shorten(str(reference), 10)
        rows[label] = trial.reference if trial.ended else trial.reference[:played]
    most = max(map(sum, rows.values())) or 1.0
    shown = []
    for (label, regret), colour in zip(rows.items(), ("$primary", "$secondary"), strict=False):
        if trial.experiment.traits.game and trial.experiment.episodes <= _MOST_MARKS:
            # A guess with no regret so far is not yet right while it is still being entered.
            undecided = label == name and not trial.ended and regret[-1:] == [0]
            picture = _marks(regret[:-1] if undecided else regret, trial.experiment.episodes)
        else:
            picture = bar(sum(regret) / most, max(4, width - 20), colour)
        total = (f" {sum(regret):.4g}", "bold")
        shown.append(Content.assemble(plain(f"{label:<11}"), picture, total))
    return lines(*shown, _spending(trial))


def _marks(regret: Sequence[float], episodes: int) -> Content:
    misses = round(sum(regret))
    marks = [("✗ ", BAD)] * misses + [("✓ ", f"bold {GOOD}")] * (len(regret) > misses)
    return Content.assemble(*marks, ("· " * (episodes - len(marks)), "$faint"))


def _spending(trial: TrialState) -> Content:
    cost = "cost unknown" if trial.cost is None else show_dollars(trial.cost)
    parts = (count(trial.calls, "call"), count(trial.tokens, "token"), cost)
    return Content.styled(" · ".join(parts), MUTED)


def model_badge(model: str | None, *, mock: bool) -> Content:
    if mock:
        return Content.styled(MOCK_NOTICE, f"bold {CAUTION}")
    return plain(shorten(model or "no model", 200).partition(",")[0], "bold")


def outcome(trial: TrialState) -> Content:
    """How a finished trial went, and what was hidden."""
    assert trial.ended is not None
    game = trial.scene.get("board") == "guessing"
    tries = "1 guess" if trial.episode == 0 else f"{trial.episode + 1} guesses"
    played = tries if game else count(trial.episode + 1, "episode")
    if trial.ended.solved:
        verdict = Content.styled(f"✓ Solved in {played}.", f"bold {GOOD}")
    else:
        verdict = Content.styled(f"{'✗ Not solved in' if game else 'Played'} {played}.", "bold")
    truth = (trial.ended.truth or "").partition("\n")[0] if game else ""
    return verdict + plain(f" {shorten(truth, 60)}".rstrip())


def activity(game: Game) -> str:
    """A few characters for the title of the role that is at work."""
    if game.paused and game.held:
        return "is next"
    now = time.monotonic()
    seconds = now - game.since
    return _SPINNER[int(now * 10) % len(_SPINNER)] + (f" {seconds:.0f} s" if seconds >= 3 else "")


def game_status(game: Game) -> Content:
    trial, run = game.trial, game.run
    assert trial is not None
    if trial.ended:
        edited = " Edited, so comparisons leave it out." if trial.edited else ""
        return outcome(trial) + Content.styled(edited, CAUTION)
    if reason := run.halted.get(0) or next(iter(run.reasons), None):
        remedy = Content.assemble(("r", KEY), " resumes.") if game.over else Content()
        return plain(f"✗ {shorten(reason, 300)} ", BAD) + remedy
    if wait := run.wait_of(0):
        retry = f"Retry {run.retries[0]} in {math.ceil(wait[0])} s: {shorten(wait[1], 200)}"
        return plain(f"! {retry}", CAUTION)
    if game.rejection:
        return plain(f"! Asking the {game.role} again: {shorten(game.rejection, 140)}", CAUTION)
    unit = "Guess" if trial.experiment.traits.game else "Episode"
    place = (f"{unit} {game.episode + 1:,} of {trial.experiment.episodes:,}", "bold")
    if game.paused:
        state = "paused" if game.held else "pausing after this call"
        return Content.assemble(place, " · ", (state, f"bold {CAUTION}"), _secret(game))
    doing = trial.entry.summaries.get(game.role or "", "answers")
    work = f" · the {game.role} {doing}" if game.role else ""
    local = any(model.startswith("hf:") for model in trial.entry.roles.values())
    if local and not trial.calls and time.monotonic() - game.since > _SLOW_START:
        work = " · loading the model, which can take minutes the first time"
    return Content.assemble(place, plain(work, MUTED), _secret(game))


def _secret(game: Game) -> Content:
    """Only a secret that the user typed is known here before the game ends."""
    return plain(f" · secret {game.typed_secret.upper()}" if game.typed_secret else "", MUTED)
