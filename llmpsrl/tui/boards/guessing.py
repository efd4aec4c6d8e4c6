"""The board of a guess-the-secret game."""

import re
from itertools import groupby
from textwrap import wrap

from textual.content import Content

from llmpsrl.bayes.constraints import ABSENT, ELSEWHERE, IN_PLACE
from llmpsrl.core.text import printable, shorten
from llmpsrl.runs.events import Abandoned, Stepped
from llmpsrl.tui.boards.tiles import Look, Tile, TileRow, draw_game, legend
from llmpsrl.tui.state.trial import TrialState
from llmpsrl.tui.text import BAD, CAUTION, GOOD, MUTED

_LOOKS: dict[int, Look] = {ABSENT: "absent", ELSEWHERE: "near", IN_PLACE: "right"}
_MOST_ROWS = 60


def draw_guessing(trial: TrialState, width: int, height: int, face_down: int = 0) -> list[Content]:
    """The last `face_down` tiles have yet to show their colours."""
    length, episodes = trial.scene["length"], trial.experiment.episodes
    recent = trial.steps[-_MOST_ROWS * length :]
    played = {at: list(steps) for at, steps in groupby(recent, lambda step: step.episode)}
    first = max(0, trial.episode + 1 - _MOST_ROWS)
    rows = [
        _row(trial, episode, played.get(episode, []), face_down)
        for episode in range(first, min(episodes, first + _MOST_ROWS))
    ]
    hint = shorten(printable(trial.scene.get("hint", "")), max(10, 2 * width - 10))
    lines = [Content.styled(line, "bold").center(width) for line in wrap(hint, max(1, width))]
    alphabet = printable(trial.scene["alphabet"])
    lines += draw_game(rows, alphabet, _keys(rows), width, height - len(lines))
    if height - len(lines) > 0 and width > legend().cell_length:
        lines.append(legend().center(width))
    return lines


def _row(
    trial: TrialState, episode: int, steps: list[Stepped | Abandoned], face_down: int
) -> TileRow:
    length, counts_only = trial.scene["length"], trial.scene["counts_only"]
    sketches = [step.sketch for step in steps if isinstance(step, Stepped)]
    symbols = "".join(sketch["symbols"] for sketch in sketches)
    marks = [mark for sketch in sketches for mark in sketch["marks"]]
    turning = face_down if steps and steps[-1] is trial.steps[-1] else 0
    face_up = 0 if counts_only and marks.count(IN_PLACE) < length else len(marks) - turning
    tiles = [
        Tile(printable(symbol), _LOOKS[mark] if at < face_up else "entered")
        for at, (symbol, mark) in enumerate(zip(symbols, marks, strict=True))
    ]
    lost = bool(steps) and isinstance(steps[-1], Abandoned)
    sampled = _sampled_word(trial) if episode == trial.hypothesis_episode and not lost else ""
    tiles += [Tile(symbol, "sampled") for symbol in sampled[len(tiles) :]]
    tiles += [Tile()] * (length - len(tiles))
    notes = []
    if lost:
        notes = [("✗ lost", BAD)]
    elif marks.count(IN_PLACE) == length and not turning:
        notes = [("found", f"bold {GOOD}")]
    elif sketches and not turning:
        left = (f"{sketches[-1]['possible']:,}", MUTED)
        counts = (f"{marks.count(IN_PLACE)}✓ {marks.count(ELSEWHERE)}~", "bold")
        notes = [counts, left] if counts_only else [left]
        if any(sketch["contradicts"] for sketch in sketches):
            notes[0] = (f"!{notes[0][0]}", f"bold {CAUTION}")
    return TileRow(tiles, notes)


def _sampled_word(trial: TrialState) -> str:
    """The hypothesis as tiles, if its wording quotes one word that fits the board."""
    symbols, length = re.escape(trial.scene["alphabet"]), trial.scene["length"]
    quoted = re.search(f'"([{symbols}]{{{length}}})"', trial.hypothesis)
    return printable(quoted[1]) if quoted else ""


def _keys(rows: list[TileRow]) -> dict[str, Look]:
    """The best that is known of each symbol."""
    tiles = {tile for row in rows for tile in row.tiles}
    return {tile.symbol: look for look in _LOOKS.values() for tile in tiles if tile.look == look}
