"""Choose the trials that a page tells, and cut them to a size that a browser opens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llmpsrl.llm.billing.journal import Call
from llmpsrl.reports import wording
from llmpsrl.reports.results import Result
from llmpsrl.runs.events import Abandoned, Noted, Stepped, TrialBegan, TrialEnded, TrialEvent
from llmpsrl.runs.store.reader import RunReader

MOST_TRIALS = 5
"""For each entry."""
MOST_CHARACTERS = 6_000_000
"""For all entries together."""
LONGEST_TEXT = 6_000
_MARKUP_CHARACTERS = 80
_TOPICS = {"exact": "exact posterior", "edit": "edited belief"}

Passage = tuple[str, str]
"""A heading and a text."""


@dataclass
class EpisodeText:
    number: int
    lines: list[Passage] = field(default_factory=list)
    calls: list[tuple[str, list[Passage]]] = field(default_factory=list)


@dataclass
class Transcript:
    title: str
    episodes: list[EpisodeText]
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
        with RunReader.open(files[run]) as stored:
            trial_events, calls = stored.trial_events(entry, trial), stored.calls(entry, trial)
        told.append(_tell(" · ".join(title), trial_events, calls, room // len(rows)))
    return told


def _tell(
    title: str, trial_events: Sequence[TrialEvent], calls: Sequence[Call], room: int
) -> Transcript:
    """The story has first claim on the room, and the calls have what is left."""
    episodes: dict[int, EpisodeText] = {}
    for event in trial_events:
        lines = [(heading, _clipped(text)) for heading, text in _lines(event) if text]
        if (room := room - _size(lines)) < 0:
            rest = f"The rest, from episode {event.episode + 1:,}, and all calls are left out."
            return Transcript(title, list(episodes.values()), rest)
        episodes.setdefault(event.episode, EpisodeText(event.episode + 1)).lines.extend(lines)
    systems: dict[str, str] = defaultdict(str)
    for shown, call in enumerate(calls):
        lines = list(_exchange(call, systems[call.place.role]))
        systems[call.place.role] = call.messages[0].text
        if (room := room - _size(lines)) < 0:
            rest = f"The last {len(calls) - shown:,} of {len(calls):,} calls are left out."
            return Transcript(title, list(episodes.values()), rest)
        episode = episodes.setdefault(call.place.episode, EpisodeText(call.place.episode + 1))
        episode.calls.append((_summary(call), lines))
    return Transcript(title, list(episodes.values()))


def _lines(event: TrialEvent) -> Iterator[Passage]:
    match event:
        case TrialBegan():
            yield "task", event.description
        case Noted():
            yield _TOPICS.get(event.topic, event.topic), event.text
        case Stepped():
            regret = "" if event.regret is None else f", regret {event.regret:.4g}"
            yield "state", event.state
            yield "action", event.action
            yield "outcome", f"{event.observation} (reward {event.reward:.4g}{regret})".strip()
        case Abandoned():
            yield "abandoned", event.reason
        case TrialEnded():
            yield "truth", event.truth or ""


def _summary(call: Call) -> str:
    parts = [
        call.place.role,
        call.reply.served_model,
        wording.count(call.reply.usage.total, "token"),
        "price unknown" if call.cost is None else wording.dollars(call.cost),
        wording.seconds(call.seconds),
    ]
    return " · ".join([*parts, "invalid"] if call.fault else parts)


def _exchange(call: Call, last_system: str) -> Iterator[Passage]:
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


def _size(lines: Sequence[Passage]) -> int:
    return sum(len(text) + _MARKUP_CHARACTERS for _, text in lines)
