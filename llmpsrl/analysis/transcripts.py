"""Choose the trials that a page tells, and cut them to a size that a browser opens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llmpsrl.analysis import wording
from llmpsrl.analysis.results import Result
from llmpsrl.llm.journal import Call
from llmpsrl.runs.events import Abandoned, Moment, Noted, Stepped, TrialBegan, TrialEnded
from llmpsrl.runs.stored import StoredRun

MOST_TRIALS = 5
"""For each entry."""
MOST_CHARACTERS = 6_000_000
"""For all entries together."""
LONGEST_TEXT = 6_000
_MARKUP_CHARACTERS = 80
_TOPICS = {"exact": "exact posterior", "edit": "edited belief"}

Line = tuple[str, str]
"""A heading and a text."""


@dataclass
class Episode:
    number: int
    lines: list[Line] = field(default_factory=list)
    calls: list[tuple[str, list[Line]]] = field(default_factory=list)


@dataclass
class Transcript:
    title: str
    episodes: list[Episode]
    left_out: str = ""


def transcripts(result: Result, files: Sequence[Path], room: int) -> list[Transcript]:
    """The best trial, the worst and the first few, in about `room` characters."""
    order = result.totals.argsort(kind="stable")[:: 1 if result.measure == "regret" else -1]
    marks = {int(order[0]): "best", int(order[-1]): "worst"} if result.ci95 else {}
    rows = sorted(list(dict.fromkeys([*marks, *range(result.trials)]))[:MOST_TRIALS])
    told = []
    for row in rows:
        (run, entry), trial = result.origins[row].tolist(), int(result.trial_numbers[row])
        total = float(result.totals[row])
        title = [
            f"Trial {trial + 1}" + f" of run {run + 1}" * (len(files) > 1),
            f"{result.measure} {total:.6g}",
            *([marks[row]] if row in marks else []),
        ]
        with StoredRun.open(files[run]) as stored:
            story, calls = stored.story(entry, trial), stored.calls(entry, trial)
        told.append(_tell(" · ".join(title), story, calls, room // len(rows)))
    return told


def _tell(title: str, story: Sequence[Moment], calls: Sequence[Call], room: int) -> Transcript:
    """The story has first claim on the room, and the calls have what is left."""
    episodes: dict[int, Episode] = {}
    for moment in story:
        lines = [(heading, _clipped(text)) for heading, text in _lines(moment) if text]
        if (room := room - _size(lines)) < 0:
            rest = f"The rest, from episode {moment.episode + 1:,}, and all calls are left out."
            return Transcript(title, list(episodes.values()), rest)
        episodes.setdefault(moment.episode, Episode(moment.episode + 1)).lines.extend(lines)
    systems: dict[str, str] = defaultdict(str)
    for shown, call in enumerate(calls):
        lines = list(_exchange(call, systems[call.place.role]))
        systems[call.place.role] = call.messages[0].text
        if (room := room - _size(lines)) < 0:
            rest = f"The last {len(calls) - shown:,} of {len(calls):,} calls are left out."
            return Transcript(title, list(episodes.values()), rest)
        episode = episodes.setdefault(call.place.episode, Episode(call.place.episode + 1))
        episode.calls.append((_summary(call), lines))
    return Transcript(title, list(episodes.values()))


def _lines(moment: Moment) -> Iterator[Line]:
    match moment:
        case TrialBegan():
            yield "task", moment.description
        case Noted():
            yield _TOPICS.get(moment.topic, moment.topic), moment.text
        case Stepped():
            regret = "" if moment.regret is None else f", regret {moment.regret:.4g}"
            yield "state", moment.state
            yield "action", moment.action
            yield "outcome", f"{moment.observation} (reward {moment.reward:.4g}{regret})".strip()
        case Abandoned():
            yield "abandoned", moment.reason
        case TrialEnded():
            yield "truth", moment.truth or ""


def _summary(call: Call) -> str:
    parts = [
        call.place.role,
        call.reply.served_model,
        wording.count(call.reply.usage.total, "token"),
        "price unknown" if call.cost is None else wording.dollars(call.cost),
        wording.seconds(call.seconds),
    ]
    return " · ".join([*parts, "invalid"] if call.fault else parts)


def _exchange(call: Call, last_system: str) -> Iterator[Line]:
    for speaker, text in call.messages:
        repeated = speaker == "system" and text == last_system
        yield (f"{speaker}, as before", "") if repeated else (speaker, _clipped(text))
    yield "reply", _clipped(call.reply.text)
    if call.fault:
        yield "invalid", _clipped(call.fault)


def _clipped(text: str) -> str:
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _size(lines: Sequence[Line]) -> int:
    return sum(len(text) + _MARKUP_CHARACTERS for _, text in lines)
