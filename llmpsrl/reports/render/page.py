"""Lay a report out as HTML that needs no other file and runs no script."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from llmpsrl.core.text import printable
from llmpsrl.llm.billing.journal import Call
from llmpsrl.reports import wording
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.render import figure, tables
from llmpsrl.reports.results import Result
from llmpsrl.runs.events import Abandoned, Noted, Stepped, TrialBegan, TrialEnded, TrialEvent
from llmpsrl.runs.store.reader import RunReader

MOST_TRIALS = 5
"""The most transcripts of each entry."""
MOST_CHARACTERS = 6_000_000
"""The size of all transcripts together, which is kept to what a browser opens."""
LONGEST_TEXT = 6_000
_MARKUP_CHARACTERS = 80
_TOPICS = {"exact": "exact posterior", "edit": "edited belief"}

Passage = tuple[str, str]
"""A heading and a text."""


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "html"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)


def summary(findings: Findings) -> str:
    """A fragment for a notebook: all but the transcripts."""
    return _TEMPLATES.get_template("summary.html.jinja").render(_values(findings))


def whole(findings: Findings) -> str:
    textual = [result for result in findings.results if result.entry.textual and result.trials]
    room = MOST_CHARACTERS // max(1, len(textual))
    entries = [(result, _transcripts(result, findings.files, room)) for result in textual]
    return _TEMPLATES.get_template("page.html.jinja").render(_values(findings), entries=entries)


def _values(findings: Findings) -> dict[str, Any]:
    names = {result.label: result.label for result in findings.results}
    reported = [result for result in findings.results if result.trials]
    prompted = [result for result in reported if result.entry.roles]
    _, cost_of = figure.expense(findings)
    return {
        "findings": findings,
        "heading": tables.heading(findings),
        "scores": tables.scores(findings),
        "differences": tables.differences(findings, names),
        "usage": tables.usage(findings, names),
        "provenance": tables.provenance(findings),
        "curves": reported and Markup(figure.inline_svg(findings, figure.curves)),
        "against_cost": prompted and Markup(figure.inline_svg(findings, figure.against_cost)),
        "unpriced": [result.label for result in prompted if cost_of(result) is None],
        "colour": figure.colour,
    }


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


def _transcripts(result: Result, files: Sequence[Path], room: int) -> list[Transcript]:
    """The best trial, the worst and the first few, in about `room` characters."""
    order = result.totals.argsort(kind="stable")[:: 1 if result.measure == "regret" else -1]
    marks = {int(order[0]): "best", int(order[-1]): "worst"} if result.ci95 else {}
    rows = sorted(list(dict.fromkeys([*marks, *range(result.trials)]))[:MOST_TRIALS])
    transcripts = []
    for row in rows:
        (run, entry), trial = result.origins[row].tolist(), int(result.trial_numbers[row])
        total = float(result.totals[row])
        title = [
            f"Trial {trial + 1}" + f" of run {run + 1}" * (len(files) > 1),
            f"{result.measure} {total:.6g}",
            *([marks[row]] if row in marks else []),
        ]
        with RunReader.open(files[run]) as stored:
            events, calls = stored.trial_events(entry, trial), stored.calls(entry, trial)
        transcripts.append(_transcript(" · ".join(title), events, calls, room // len(rows)))
    return transcripts


def _transcript(title: str, events: list[TrialEvent], calls: list[Call], room: int) -> Transcript:
    """The events come first, and the calls get whatever is left of `room`."""
    episodes: dict[int, EpisodeText] = {}
    for event in events:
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
    if call.reply.thinking:
        yield "thinking", _clipped(call.reply.thinking)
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
