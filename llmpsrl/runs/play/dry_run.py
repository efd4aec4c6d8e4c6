"""Estimate what a run would cost, from a trial on the mock."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any, NamedTuple

from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.text import show_dollars
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.mock import Mock
from llmpsrl.llm.model import Message, Usage, estimate_tokens
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.events import Scores, TrialEvent
from llmpsrl.runs.play.backends import Backends, meter_of
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.trial import play_trial
from llmpsrl.runs.store.writer import RunWriter

_MOCK_CALLS = 600
_WORDY_WORDS = 70
"""The length of a free text, such as a piece of advice, at the high end."""
_THINKING_TOKENS = 2000
"""A call's thinking, at the high end."""
_WORDINESS_TOKENS = 200
"""How much longer than the mock's a model's reply, and so the next prompt, may be."""


class Span(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class MockTrial:
    """An entry's first trial, or its first episodes, played on the mock."""

    episodes: int
    calls: list[Call]
    trial_events: list[TrialEvent]
    scores: Scores

    @property
    def first_prompts(self) -> dict[str, tuple[Message, ...]]:
        """The first prompt of each role."""
        prompts: dict[str, tuple[Message, ...]] = {}
        for call in self.calls:
            prompts.setdefault(call.place.role, call.messages)
        return prompts


@dataclass(frozen=True)
class EntryForecast:
    """The estimate for all of one entry's trials."""

    entry: Entry
    mock_trial: MockTrial
    calls: Span
    tokens: Span
    dollars: Span | None
    """None if a price is unknown."""


@dataclass(frozen=True)
class Forecast:
    estimates: list[EntryForecast]
    """One for each entry that calls a model, or whose world does."""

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

    def odds_of_passing(self, cap: float) -> str | None:
        """How likely the cost is to pass the cap, in words. None if no known cost reaches it."""
        if self.dollars is None or self.dollars.high <= cap:
            return None
        return "will probably" if self.dollars.low > cap else "may"


def _total(spans: Sequence[Span]) -> Span:
    return Span(sum(span.low for span in spans), sum(span.high for span in spans))


@dataclass
class _MockJournal(TrialJournal):
    """A journal that takes no step of a live task."""

    lenient: bool = False

    async def journalled(
        self, produce: Callable[[], Awaitable[Any]], *, live: bool, placeholder: Any
    ) -> Any:
        try:
            return placeholder if live else await produce()
        except Stopped:
            if self.lenient:
                return placeholder
            raise


async def play_on_mock(
    experiment: Experiment,
    entry: int,
    *,
    calls: int = _MOCK_CALLS,
    words: int = 0,
    lenient: bool = False,
) -> MockTrial:
    """Play about `calls` calls of a trial. This spends and stores nothing, and takes no live step.

    The mock adds `words` words to its free text. `lenient` passes over a task that rejects the
    mock's actions, which says nothing about the templates.
    """
    per_episode = experiment.entries[entry].calls // experiment.episodes
    episodes = min(experiment.episodes, max(2, calls // max(1, per_episode)))
    shortened = experiment.model_copy(update={"episodes": episodes})
    with RunWriter.in_memory({}) as store:
        backends = Backends(store, experiment.limits, stand_in=Mock(words=words))
        journal = _MockJournal(store, entry, 0, lenient=lenient)
        try:
            async with aclosing(backends):
                scores = await play_trial(shortened, backends, journal)
        except Stopped as stop:  # There is no run to resume.
            raise BadInput(str(stop)) from stop
        store.flush()
        return MockTrial(episodes, store.calls(entry, 0), store.trial_events(entry, 0), scores)


async def forecast(experiment: Experiment) -> Forecast:
    estimates = []
    for index, entry in enumerate(experiment.entries):
        if entry.roles or experiment.world:
            play = play_on_mock if entry.roles else _world_on_mock
            terse, wordy = [await play(experiment, index, words=n) for n in (0, _WORDY_WORDS)]
            estimates.append(_estimate(experiment, index, terse, wordy))
    return Forecast(estimates)


async def _world_on_mock(experiment: Experiment, index: int, *, words: int) -> MockTrial:
    """A trial's world calls alone. `naive` replaces the user's agent, which may cost money."""
    entry, stored = experiment.entries[index], experiment.prompt_sets[0]
    stand_in = entry.model_copy(update={"agent": "naive", "roles": {"actor": "mock"}})
    prompts = stored.model_copy(update={"sources": {**Prompts.shipped().sources, **stored.sources}})
    staged = experiment.model_copy(update={"entries": (stand_in,), "prompt_sets": (prompts,)})
    played = await play_on_mock(staged, 0, words=words)
    return replace(played, calls=[c for c in played.calls if c.place.role in experiment.world])


def _estimate(
    experiment: Experiment, index: int, mock_trial: MockTrial, wordy: MockTrial
) -> EntryForecast:
    entry, seen = experiment.entries[index], len(mock_trial.calls)
    stretch = experiment.episodes / mock_trial.episodes
    # A game may be won in half the time, and a weak model may need every episode.
    least = min(seen * stretch, entry.calls / 2) if experiment.traits.game else seen * stretch
    most = max(entry.calls, seen * stretch)
    by_role: dict[str, list[Call]] = defaultdict(list)
    for call in mock_trial.calls:
        by_role[call.place.role].append(call)
    # A live task takes no step here, so the calls that it would make are not seen.
    unseen = experiment.traits.live and experiment.world
    tokens, dollars = [], []
    for role, calls in by_role.items():
        share = experiment.trials * len(calls) / seen
        longer = [call for call in wordy.calls if call.place.role == role]
        low, high = _low_usage(calls), _high_usage(longer or calls, most / seen)
        tokens.append(Span(low.total * least * share, high.total * most * share))
        if price := meter_of(calls[0].model).price:
            dollars.append(Span(price.cost(low) * least * share, price.cost(high) * most * share))
    return EntryForecast(
        entry,
        mock_trial,
        calls=Span(round(least * experiment.trials), round(most * experiment.trials)),
        tokens=_total(tokens),
        dollars=_total(dollars) if len(dollars) == len(tokens) and not unseen else None,
    )


def _low_usage(calls: Sequence[Call]) -> Usage:
    prompt = fmean(call.reply.usage.input for call in calls)
    reply = fmean(call.reply.usage.output for call in calls)
    cached = min(estimate_tokens(calls[0].messages[0].text), prompt)
    return Usage(int(0.7 * prompt), int(0.7 * reply), cache_read=int(0.7 * cached))


def _high_usage(calls: Sequence[Call], stretch: float) -> Usage:
    """A high estimate for one call. A prompt that is still growing is assumed to keep growing."""
    prompts = [call.reply.usage.input for call in calls]
    growth = stretch if prompts[-1] > 1.3 * median(prompts) else 1
    thinking = _THINKING_TOKENS if parse_model(calls[0].model).thinks else 0
    prompt = 1.3 * fmean(prompts) * growth + _WORDINESS_TOKENS
    reply = 1.3 * fmean(call.reply.usage.output for call in calls) + _WORDINESS_TOKENS
    return Usage(int(prompt), int(reply) + thinking)


def show_spans(estimate: EntryForecast | Forecast) -> list[str]:
    """The ranges of the calls, the tokens and the cost, as text."""

    def between(span: Span, show: Callable[[float], str]) -> str:
        return "–".join(dict.fromkeys(map(show, span)))

    return [
        between(estimate.calls, "{:,.0f}".format),
        between(estimate.tokens, _roughly),
        between(estimate.dollars, show_dollars) if estimate.dollars else "unknown",
    ]


def _roughly(tokens: float) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:,.0f}k"
