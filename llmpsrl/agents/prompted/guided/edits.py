"""The edits in which an updater reports evidence, and how code applies each to a belief."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, NonNegativeInt

from llmpsrl.bayes.belief import Belief, Rate
from llmpsrl.bayes.constraints import ABSENT, ELSEWHERE, IN_PLACE, Constraints, Spelling
from llmpsrl.bayes.patterns import pattern
from llmpsrl.core.text import shorten
from llmpsrl.llm.replies import match_label

MAX_CANDIDATES = 32
MAX_RULED_OUT = 20
MAX_NOTES = 12
MAX_OVERLAPS = 32
LONGEST_TEXT = 240
SUPPORT = 3.0
"""The likelihood ratio that stands for "this evidence points to that candidate"."""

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


def _support(belief: Belief, names: Sequence[str]) -> None:
    supported = {_named(name, belief.candidates) for name in names}
    if supported:
        # The others fall, and no lower than this, so that weights stay finite and above 0.
        top = max(belief.candidates[name] for name in supported)
        for name, weight in belief.candidates.items():
            share = weight / top / (1 if name in supported else SUPPORT)
            belief.candidates[name] = min(max(share, 1e-9), 1e9)


def _rule_out(belief: Belief, names: Sequence[str]) -> None:
    for name in dict.fromkeys([_named(name, belief.candidates) for name in names]):
        del belief.candidates[name]
        belief.ruled_out = [*belief.ruled_out, name][-MAX_RULED_OUT:]


def _add(belief: Belief, names: Sequence[str]) -> None:
    """A new candidate is as likely as the average one. At the limit it replaces the least."""
    weights = belief.candidates
    for name in filter(None, (shorten(name, LONGEST_TEXT) for name in names)):
        if name.casefold() in map(str.casefold, weights):
            continue
        average = sum(weights.values()) / len(weights) if weights else 1.0
        if len(weights) >= MAX_CANDIDATES:
            del weights[min(weights, key=weights.__getitem__)]
        weights[name] = average
        belief.ruled_out = [old for old in belief.ruled_out if old.casefold() != name.casefold()]


def _note(belief: Belief, text: str) -> None:
    note = shorten(text, LONGEST_TEXT)
    if note and note not in belief.notes + belief.learnt:
        belief.learnt = [*belief.learnt, note][-MAX_NOTES:]


EDITS: Mapping[str, tuple[Any, Callable[[Belief, Any], None]]] = {
    "events": (list[Event], _count_events),
    "outcomes": (list[Outcome], _count_outcomes),
    "values": (list[Value], _average_values),
    "supported": (list[str], _support),
    "added": (list[str], _add),
    "ruled_out": (list[str], _rule_out),
    "note": (str, _note),
}
"""Each key of a reply, with its type and its effect, in the order in which they are applied."""


def reconciled(old: Constraints, new: Constraints, spelling: Spelling) -> tuple[Constraints, bool]:
    """Old and new constraints together, and whether old ones had to go so that a string fits.

    One of the reports was then wrong. What ruled a symbol out goes first: the agent never plays
    that symbol again, so no later feedback could correct it.
    """
    old = replace(old, overlaps=dict(list(old.overlaps.items())[1 - MAX_OVERLAPS :]))
    untouched = _without(old, {*new.at.values(), *new.at_least, *new.at_most})
    weaker = (
        old,
        untouched,
        replace(old, at_most={}),
        Constraints(at=old.at, at_least=old.at_least),
        Constraints(at=old.at),
    )
    for kept in weaker:
        if pattern(kept | new, spelling) is not None:
            return kept | new, kept is not old
    return new, True


def _without(known: Constraints, symbols: set[str]) -> Constraints:
    return Constraints(
        at={position: s for position, s in known.at.items() if s not in symbols},
        not_at={at: ruled - symbols for at, ruled in known.not_at.items() if ruled - symbols},
        at_least={s: times for s, times in known.at_least.items() if s not in symbols},
        at_most={s: times for s, times in known.at_most.items() if s not in symbols},
        overlaps=known.overlaps,
    )
