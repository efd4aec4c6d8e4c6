"""The board of a tabular task: its chain or grid, with the path of the latest episode."""

from itertools import takewhile

from textual.content import Content

from llmpsrl.core.text import shorten
from llmpsrl.reports.wording import count
from llmpsrl.runs.events import Stepped
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import MUTED, centred, plain

_HERE = "bold $block-cursor-foreground on $primary"
_PASSED = "$foreground on $primary 25%"
_VISITED = "$foreground on $key-cap"
_UNSEEN = f"{MUTED} on $tile-empty"
_LEGEND = "● here  ○ this episode  × ends it"


def draw_grid(trial: TrialState, width: int, height: int) -> list[Content]:
    """A grid that is too large is shown around the agent."""
    state_at = {(row, column): state for state, (row, column) in enumerate(trial.scene["layout"])}
    rows, columns = (max(axis) + 1 for axis in zip(*state_at, strict=True))
    path = _path(trial)
    here = trial.scene["layout"][path[-1]] if path else (0, 0)
    cell_width = max(1, min(14, (width + 1) // columns - 1))
    pitch = max(1, min(4, (height - 1) // rows))
    lines = []
    for row in _around(here[0], rows, max(1, (height - 1) // pitch)):
        cells = [
            _cell(trial, state_at.get((row, column)), path, cell_width, max(1, pitch - 1))
            for column in _around(here[1], columns, (width + 1) // (cell_width + 1))
        ]
        lines += [Content(" ").join(parts) for parts in zip(*cells, strict=True)]
        lines += [Content()] * (pitch > 1)
    return [centred(line, width) for line in [*lines, Content.styled(_LEGEND, MUTED)]]


def _path(trial: TrialState) -> list[int]:
    last = trial.last_step
    if last is None:
        return []
    steps = takewhile(lambda step: step.episode >= last.episode, reversed(trial.steps))
    moves = [step.sketch for step in steps if isinstance(step, Stepped)][::-1]
    return [moves[0]["from"], *(move["to"] for move in moves)]


def _around(centre: int, cells: int, room: int) -> range:
    first = max(0, min(centre - room // 2, cells - room))
    return range(first, min(cells, first + room))


def _cell(
    trial: TrialState, state: int | None, path: list[int], width: int, height: int
) -> list[Content]:
    if state is None:
        return [Content(" " * width)] * height
    visits = trial.visits[state]
    if path and state == path[-1]:
        sign, style = "●", _HERE
    elif state in path:
        sign, style = "○", _PASSED
    else:
        sign = "×" if trial.scene["terminal"][state] else "·"
        style = _VISITED if visits else _UNSEEN
    name = shorten(trial.scene["states"][state], max(2, width)) if width > 2 else ""
    seen = count(visits, "visit") if width > 10 else str(visits)
    texts = {
        1: [f"{sign} {name}" if len(name) + 2 <= width else sign],
        2: [name, sign],
        3: [name, sign, seen if width > 2 else ""],
    }[height]
    return [centred(plain(text), width).stylize(style) for text in texts]
