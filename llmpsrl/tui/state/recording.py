"""A stored trial, cut into frames that can be shown in any order. Reading one calls no model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.llm.billing.journal import Call
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Abandoned, Scores, Stepped, TrialBegan, TrialEnded, TrialEvent
from llmpsrl.runs.store.reader import RunReader
from llmpsrl.tui.state.trial import TrialState, reference_entry

_RESULTS = ("belief", "weights", "hypothesis", "advice", "edit")
NO_STEPS = "This agent plays many trials at once, and stores each episode's score but no steps."


@dataclass(frozen=True)
class Frame:
    """One call and its results, or one thing that code did."""

    events: list[TrialEvent | Call]

    @property
    def call(self) -> Call | None:
        return next((event for event in self.events if isinstance(event, Call)), None)


@dataclass(frozen=True)
class Recording:
    experiment: Experiment
    entry: int
    trial: int
    trials: list[int]
    """The trials of the same entry that can be opened."""
    reference: list[float] | None
    frames: list[Frame]

    @classmethod
    def read(cls, folder: Path, entry: int | None = None, trial: int | None = None) -> "Recording":
        """By default, read the first trial of the first entry that stores steps."""
        with RunReader.open(folder) as run:
            experiment = run.experiment()
            if entry is None:
                entry = next((i for i, each in enumerate(experiment.entries) if each.textual), 0)
            scores, trials = begun_trials(run, experiment, entry)
            trial = trials[0] if trial is None else trial
            if experiment.entries[entry].textual:
                events = run.timeline(entry, trial)
            else:
                events = list(_from_scores(experiment, entry, trial, scores))
            reference = _reference(run, experiment, entry, trial)
            return cls(experiment, entry, trial, trials, reference, _cut(events))

    @property
    def ended(self) -> bool:
        return any(isinstance(event, TrialEnded) for event in self.frames[-1].events)

    def begin(self) -> TrialState:
        return TrialState(self.experiment, self.experiment.entries[self.entry], self.reference)


def begun_trials(run: RunReader, experiment: Experiment, entry: int) -> tuple[Scores, list[int]]:
    """The scores of an entry's finished trials, and the numbers of all that have begun."""
    scores = run.scores(entry, experiment.episodes)
    trials = sorted({*scores.trials.tolist(), *(t for e, t in run.begun() if e == entry)})
    if not trials:
        raise BadInput(f"No trial of {experiment.entries[entry].label} has begun.")
    return scores, trials


def last_change(folder: Path) -> list[tuple[int, int]]:
    """A value that changes whenever any process writes to the run."""
    stamps = []
    for file in sorted(folder.glob("*.sqlite*")):
        with suppress(OSError):
            if not file.name.endswith("-shm") and (status := file.stat()).st_size:
                stamps.append((status.st_mtime_ns, status.st_size))
    return stamps


def _reference(
    run: RunReader, experiment: Experiment, entry: int, trial: int
) -> list[float] | None:
    index = reference_entry(experiment)
    if index is None or index == entry:
        return None
    scores = run.scores(index, experiment.episodes)
    return next(iter(scores.regret[scores.trials == trial].tolist()), None)


def _from_scores(
    experiment: Experiment, entry: int, trial: int, scores: Scores
) -> Iterator[TrialEvent | Call]:
    row = scores.trials.tolist().index(trial)
    yield TrialBegan(entry, trial, 0, 0, NO_STEPS, {})
    solved, episode = False, 0
    pairs = zip(scores.regret[row].tolist(), scores.reward[row].tolist(), strict=True)
    for episode, (regret, reward) in enumerate(pairs):
        observation = f"regret {regret:.4g}"
        yield Stepped(entry, trial, episode, 0, "", "episode", observation, reward, regret)
        if solved := experiment.traits.game and reward > 0:
            break
    yield TrialEnded(entry, trial, episode, 0, solved, None)


def _cut(events: Sequence[TrialEvent | Call]) -> list[Frame]:
    frames, has_result = [Frame([])], False
    for event in events:
        topic = getattr(event, "topic", None)
        result = isinstance(event, Stepped | Abandoned) or topic in _RESULTS
        opens_trial = len(frames) == 1 and topic == "belief"
        if isinstance(event, Call) or (result and has_result and not opens_trial):
            frames.append(Frame([]))
            has_result = False
        frames[-1].events.append(event)
        has_result |= result or isinstance(event, TrialBegan)
    return frames
