"""What a run would cost, from a rehearsal on the mock, and what finishing a stopped one would."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, NamedTuple

from llmpsrl.agents.mock import Mock
from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.usercode import MEND
from llmpsrl.llm.journal import Call
from llmpsrl.llm.model import Message, Usage, estimate_tokens
from llmpsrl.llm.spec import parse_model
from llmpsrl.runs.backends import Backends, meter_of
from llmpsrl.runs.events import Moment, Scores
from llmpsrl.runs.experiment import Entry, Experiment
from llmpsrl.runs.replay import TrialJournal
from llmpsrl.runs.store import Store
from llmpsrl.runs.stored import StoredRun
from llmpsrl.runs.trial import play_trial

_REHEARSED_CALLS = 600
_THINKING_TOKENS = 2000
"""A call's thinking, at the high end."""
_WORDINESS_TOKENS = 200
"""How much longer than the mock's a model's reply, and so the next prompt, may be."""


class Span(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Rehearsal:
    """An entry's first trial, or its first episodes, played on the mock."""

    episodes: int
    calls: list[Call]
    story: list[Moment]
    scores: Scores

    @property
    def first_prompts(self) -> dict[str, tuple[Message, ...]]:
        """By role."""
        prompts: dict[str, tuple[Message, ...]] = {}
        for call in self.calls:
            prompts.setdefault(call.place.role, call.messages)
        return prompts


@dataclass(frozen=True)
class Estimate:
    """For all of one entry's trials."""

    entry: Entry
    rehearsal: Rehearsal
    calls: Span
    tokens: Span
    dollars: Span | None
    """None if a price is unknown."""


@dataclass(frozen=True)
class Forecast:
    estimates: list[Estimate]
    """One for each prompted entry."""

    @property
    def calls(self) -> Span:
        return _total([estimate.calls for estimate in self.estimates])

    @property
    def tokens(self) -> Span:
        return _total([estimate.tokens for estimate in self.estimates])

    @property
    def dollars(self) -> Span | None:
        known = [estimate.dollars for estimate in self.estimates if estimate.dollars]
        return _total(known) if len(known) == len(self.estimates) else None


def _total(spans: Sequence[Span]) -> Span:
    return Span(sum(span.low for span in spans), sum(span.high for span in spans))


class _StageJournal(TrialJournal):
    async def tape(
        self, produce: Callable[[], Awaitable[Any]], *, live: bool, placeholder: Any
    ) -> Any:
        return placeholder if live else await produce()


async def rehearse(experiment: Experiment, entry: int) -> Rehearsal:
    """Spends nothing, stores nothing, and takes no step of a live task."""
    per_episode = experiment.entries[entry].calls // experiment.episodes
    episodes = min(experiment.episodes, max(2, _REHEARSED_CALLS // max(1, per_episode)))
    shortened = experiment.model_copy(update={"episodes": episodes})
    with Store.in_memory({}) as store:
        backends = Backends.of(store, experiment.limits, lambda event: None)
        backends.stand_in = Mock()
        journal = _StageJournal(store, entry, 0, lambda event: None, lambda: None)
        try:
            async with aclosing(backends):
                scores = await play_trial(shortened, backends, journal)
        except Stopped as stop:  # There is no run to resume.
            raise BadInput(str(stop).removesuffix(MEND).strip()) from stop
        store.flush()
        return Rehearsal(episodes, store.calls(entry, 0), store.story(entry, 0), scores)


async def forecast(experiment: Experiment) -> Forecast:
    prompted = [index for index, entry in enumerate(experiment.entries) if entry.roles]
    return Forecast([_estimate(experiment, i, await rehearse(experiment, i)) for i in prompted])


def _estimate(experiment: Experiment, index: int, rehearsal: Rehearsal) -> Estimate:
    entry, seen = experiment.entries[index], len(rehearsal.calls)
    stretch = experiment.episodes / rehearsal.episodes
    # A game may be won in half the time, and a weak model may need every episode.
    least = min(seen * stretch, entry.calls / 2) if experiment.traits.game else seen * stretch
    most = max(entry.calls, least)
    by_role: dict[str, list[Call]] = defaultdict(list)
    for call in rehearsal.calls:
        by_role[call.place.role].append(call)
    tokens, dollars = [], []
    for calls in by_role.values():
        share = experiment.trials * len(calls) / seen
        low, high = _typical_call(calls, most / seen)
        tokens.append(Span(low.total * least * share, high.total * most * share))
        if price := meter_of(calls[0].model).price:
            dollars.append(Span(price.cost(low) * least * share, price.cost(high) * most * share))
    return Estimate(
        entry,
        rehearsal,
        calls=Span(round(least * experiment.trials), round(most * experiment.trials)),
        tokens=_total(tokens),
        dollars=_total(dollars) if len(dollars) == len(tokens) else None,
    )


def _typical_call(calls: Sequence[Call], stretch: float) -> tuple[Usage, Usage]:
    """The low and the high end. A prompt that is still growing is taken to go on growing."""
    prompts = [call.reply.usage.input for call in calls]
    prompt, reply = fmean(prompts), fmean(call.reply.usage.output for call in calls)
    growth = stretch if prompts[-1] > 1.3 * median(prompts) else 1
    cached = min(estimate_tokens(calls[0].messages[0].text), prompt)
    thinking = _THINKING_TOKENS if parse_model(calls[0].model).thinks else 0
    low = Usage(int(0.7 * prompt), int(0.7 * reply), cache_read=int(0.7 * cached))
    longer = int(1.3 * prompt * growth) + _WORDINESS_TOKENS
    return low, Usage(longer, int(1.3 * reply) + _WORDINESS_TOKENS + thinking)


class Remainder(NamedTuple):
    trials: int
    calls: int
    dollars: float | None
    """None if a price is unknown, or if a model has yet to answer a call."""


def cost_to_finish(run: StoredRun) -> Remainder:
    """At the rate of the run's own calls so far, and as if every episode is played."""
    experiment, finished = run.experiment(), run.finished()
    done: Counter[int] = Counter()
    for (index, _), count in finished.items():
        done[index] += count
    spending = [row for row in run.spending() if row.calls]
    total, dollars, known = 0, 0.0, True
    for index, entry in enumerate(experiment.entries):
        rows = [row for row in spending if row.entry == index]
        made = sum(r.calls for r in rows if (index, r.trial) not in finished and not r.dropped)
        left = experiment.trials - done[index]
        calls = max(left * entry.calls - made, left if entry.calls else 0)
        total += calls
        if calls and rows and all(row.cost is not None for row in rows):
            dollars += calls * sum(row.cost or 0 for row in rows) / sum(row.calls for row in rows)
        elif calls:
            known = False
    trials = experiment.trials * len(experiment.entries) - done.total()
    return Remainder(trials, total, dollars if known else None)


def show_dollars(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.2g}"


def show_spans(estimate: Estimate | Forecast) -> list[str]:
    """The calls, the tokens and the cost."""

    def between(span: Span, show: Callable[[float], str]) -> str:
        return "–".join(dict.fromkeys(map(show, span)))

    return [
        between(estimate.calls, "{:,.0f}".format),
        between(estimate.tokens, _roughly),
        between(estimate.dollars, show_dollars) if estimate.dollars else "unknown",
    ]


def _roughly(tokens: float) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:,.0f}k"


def how_to_resume(run: StoredRun) -> str:
    left = cost_to_finish(run)
    unit = run.experiment().unit
    sentence = f"{left.trials:,} {unit}{'s are' if left.trials != 1 else ' is'} left"
    if left.calls:
        cost = "an unknown cost" if left.dollars is None else f"about {show_dollars(left.dollars)}"
        sentence += f": up to about {left.calls:,} calls, for {cost}"
    command = ["llmpsrl", "resume", str(run.folder)]
    if left.dollars:
        needed = 1.2 * (run.spent().dollars + left.dollars)
        if needed > run.experiment().limits.max_cost:
            command += ["--max-cost", f"{math.ceil(needed * 10) / 10:g}"]
    return f"{sentence}. To go on: {shlex.join(command)}"
