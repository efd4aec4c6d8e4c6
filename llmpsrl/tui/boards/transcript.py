"""The steps of any trial, in words."""

from textual.content import Content

from llmpsrl.runs.events import Abandoned
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import BAD, GOOD, KEY, MUTED, lines, plain

_LONGEST_PART = 2000
_MOST_CHARACTERS = 4000


def write_transcript(trial: TrialState, *, with_states: bool) -> Content:
    """The latest steps, after the task's description while that still fits."""
    parts: list[Content] = []
    size = 0
    for step in reversed(trial.steps):
        if size > _MOST_CHARACTERS:
            return lines(Content.styled("… earlier steps are in the replay", MUTED), *parts[::-1])
        place = f"{step.episode + 1}"
        place += f".{step.step + 1}" if trial.experiment.traits.horizon > 1 else ""
        if isinstance(step, Abandoned):
            text = plain(f"✗ {step.reason}", BAD, limit=_LONGEST_PART)
        else:
            state = f"{step.state} " if with_states and step.state else ""
            text = Content.assemble(
                plain(state, MUTED, limit=_LONGEST_PART),
                plain(f"▶ {step.action} ", KEY, limit=_LONGEST_PART),
                plain(step.observation, limit=_LONGEST_PART),
                (f" {step.reward:+g}" if step.reward else "", GOOD if step.reward > 0 else BAD),
            )
        parts.append(Content.assemble((f"{place} ", MUTED), text))
        size += len(parts[-1]) + 30
    return lines(plain(trial.description, MUTED), *parts[::-1])
