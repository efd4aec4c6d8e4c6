"""The edits in which an updater reports evidence, and how code applies each to a belief."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, NonNegativeInt

from llmpsrl.bayes.belief import Belief, Rate
from llmpsrl.bayes.constraints import ABSENT, ELSEWHERE, IN_PLACE
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.text import shorten
from llmpsrl.families.text import TextForm
from llmpsrl.llm.replies import match_label

FAULTS = "llm-psrl-guided/faults"
MAX_CANDIDATES = 32
MAX_NOTES = 12
MAX_OVERLAPS = 32
LONGEST_TEXT = 240
MARKS = {"right": IN_PLACE, "elsewhere": ELSEWHERE, "absent": ABSENT}


class Event(BaseModel):
    name: str
    success: bool


class Outcome(BaseModel):
    name: str
    outcome: str


class Value(BaseModel):
    name: str
    value: FiniteFloat


class Clue(BaseModel):
    symbol: str
    verdict: Literal["right", "elsewhere", "absent"]


class Tally(BaseModel):
    right: NonNegativeInt
    elsewhere: NonNegativeInt


def _named(text: str, names: Iterable[str]) -> str:
    listed = list(names)
    return listed[match_label(text, listed)]


def _count_events(belief: Belief, events: Sequence[Event]) -> None:
    for event in events:
        name = _named(event.name, belief.rates)
        alpha, beta = belief.rates[name]
        belief.rates[name] = Rate(alpha + event.success, beta + (not event.success))


def _count_outcomes(belief: Belief, outcomes: Sequence[Outcome]) -> None:
    for seen in outcomes:
        counts = belief.frequencies[_named(seen.name, belief.frequencies)]
        counts[_named(seen.outcome, counts)] += 1


def _average_values(belief: Belief, values: Sequence[Value]) -> None:
    for seen in values:
        name = _named(seen.name, belief.quantities)
        belief.quantities[name] = belief.quantities[name].after(seen.value)


def add_note(belief: Belief, text: str) -> None:
    note = shorten(text, LONGEST_TEXT)
    if note and note not in belief.notes + belief.learnt:
        belief.learnt = [*belief.learnt, note][-MAX_NOTES:]


EDITS: Mapping[str, tuple[Any, Callable[[Belief, Any], None]]] = {
    "events": (list[Event], _count_events),
    "outcomes": (list[Outcome], _count_outcomes),
    "values": (list[Value], _average_values),
    "note": (str, add_note),
}
"""Each key of a reply, with its type and its effect."""


def complain(form: TextForm, fault: str, *details: object) -> InvalidReply:
    return InvalidReply(form.prompts.macro(FAULTS, fault)(*details))
