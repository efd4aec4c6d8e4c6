"""Put a trial's regret beside the reference agent's on the same instance, and what it cost."""

from collections.abc import Sequence

from textual.content import Content

from llmpsrl.core.text import shorten, show_dollars
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports.wording import count
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import BAD, CAUTION, GOOD, MUTED, bar, lines, plain

_MOST_MARKS = 10


def write_scores(trial_state: TrialState, width: int) -> Content:
    name = "mock" if trial_state.entry.mock else "agent"
    if trial_state.steps and not trial_state.regret:
        return lines(
            Content(f"{name} {trial_state.reward:g}, with no known optimum"), _spending(trial_state)
        )
    played = trial_state.steps[-1].episode + 1 if trial_state.steps else 0
    rows = {name: [trial_state.regret.get(episode, 0.0) for episode in range(played)]}
    if trial_state.reference is not None:
        reference = trial_state.experiment.traits.reference
        label = "exact PSRL" if reference == "psrl" else shorten(str(reference), 10)
        rows[label] = trial_state.reference if trial_state.ended else trial_state.reference[:played]
    most = max(map(sum, rows.values())) or 1.0
    shown = []
    for (label, regret), colour in zip(rows.items(), ("$primary", "$secondary"), strict=False):
        if trial_state.experiment.traits.game and trial_state.experiment.episodes <= _MOST_MARKS:
            # A guess with no regret so far is not yet right while it is still being entered.
            undecided = label == name and not trial_state.ended and regret[-1:] == [0]
            picture = _marks(regret[:-1] if undecided else regret, trial_state.experiment.episodes)
        else:
            picture = bar(sum(regret) / most, max(4, width - 20), colour)
        total = (f" {sum(regret):.4g}", "bold")
        shown.append(Content.assemble(plain(f"{label:<11}"), picture, total))
    return lines(*shown, _spending(trial_state))


def _marks(regret: Sequence[float], episodes: int) -> Content:
    misses = round(sum(regret))
    marks = [("✗ ", BAD)] * misses + [("✓ ", f"bold {GOOD}")] * (len(regret) > misses)
    return Content.assemble(*marks, ("· " * (episodes - len(marks)), "$faint"))


def _spending(trial_state: TrialState) -> Content:
    cost = "cost unknown" if trial_state.cost is None else show_dollars(trial_state.cost)
    parts = (count(trial_state.calls, "call"), count(trial_state.tokens, "token"), cost)
    return Content.styled(" · ".join(parts), MUTED)


def model_badge(model: str | None, *, mock: bool) -> Content:
    if mock:
        return Content.styled(MOCK_NOTICE, f"bold {CAUTION}")
    return plain(shorten(model or "no model", 200).partition(",")[0], "bold")


def outcome(trial_state: TrialState) -> Content:
    """How a finished trial went, and what was hidden."""
    assert trial_state.ended is not None
    game = trial_state.scene.get("board") == "guessing"
    tries = "1 guess" if trial_state.episode == 0 else f"{trial_state.episode + 1} guesses"
    played = tries if game else count(trial_state.episode + 1, "episode")
    if trial_state.ended.solved:
        verdict = Content.styled(f"✓ Solved in {played}.", f"bold {GOOD}")
    else:
        verdict = Content.styled(f"{'✗ Not solved in' if game else 'Played'} {played}.", "bold")
    truth = (trial_state.ended.truth or "").partition("\n")[0] if game else ""
    return verdict + plain(f" {shorten(truth, 60)}".rstrip())
