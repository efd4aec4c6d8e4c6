"""Read runs of one task, and choose the trials that a report uses, counting none of them twice."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import printable
from llmpsrl.llm.providers.spec import identity_of
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.results import Measure, Result
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.blocks import CONTROL
from llmpsrl.runs.store.database import run_file
from llmpsrl.runs.store.reader import RunReader, Spending


@dataclass(frozen=True, eq=False)
class Source:
    """One run, as it stood when it was read."""

    file: Path
    experiment: Experiment
    halted: list[str]
    control: dict[str, list[float]] | None
    scores: list[Scores]
    """One for each entry."""
    spending: list[Spending]
    solved: dict[tuple[int, int], bool]
    """By entry and trial, for a task that reports whether it was solved."""


def _read_sources(runs: Sequence[str | Path]) -> list[Source]:
    if not runs:
        raise BadInput("Name at least one run to report on.")
    files: dict[Path, Path] = {}
    for file in map(run_file, runs):
        files.setdefault(file.resolve(), file)
    first, *others = sources = [_read(file) for file in files.values()]
    for other in others:
        _check_same_task(first, other)
    return sources


def _read(file: Path) -> Source:
    with RunReader.open(file) as run:
        experiment = run.experiment()
        if experiment.audit:
            raise BadInput(
                f"{file.parent} is an audit, which has no regret to join, plot or export. "
                "Report on it alone, as text or with --json."
            )
        # Scores come first: in a run that is going on, the bill must cover every scored trial.
        scores = [run.scores(i, experiment.episodes) for i in range(len(experiment.entries))]
        solved = {} if experiment.traits.game else run.solved()
        halted = run.halt().reasons
        return Source(file, experiment, halted, run.meta(CONTROL), scores, run.spending(), solved)


def _check_same_task(first: Source, other: Source) -> None:
    ours, theirs = _setting(first.experiment), _setting(other.experiment)
    differing = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    if not differing:
        return
    names = first.experiment.task.name, other.experiment.task.name
    how = " and ".join(names) if names[0] != names[1] else f"in {', '.join(differing)}"
    raise BadInput(
        f"{first.file.parent} and {other.file.parent} ran tasks that differ ({how}), so their "
        "results cannot be compared. Report on each alone."
    )


def _setting(experiment: Experiment) -> dict[str, Any]:
    """All that an agent faces, apart from the seed."""
    templates = experiment.prompt_sets[0].sources.items()
    return {
        **experiment.task.model_dump(exclude={"name", "parameters"}),
        **{f"the parameter {key}": value for key, value in experiment.task.parameters.items()},
        "episodes": experiment.episodes,
        "the task's code": experiment.task_code,
        "the world's models": {r: identity_of(m) for r, m in experiment.world.items()},
        "the world's prompts": {
            name: text for name, text in templates if name in experiment.world_templates
        },
    }


@dataclass(frozen=True)
class Pool:
    sources: list[Source]
    results: list[Result]
    cuts: dict[int, int]
    """For each seed under which some entry is unfinished, how many first trials are used."""
    edited: int
    """Hidden instances that are left out because a person edited a belief in them."""
    repeats: int
    """Trials that are left out because an earlier run holds them too."""


@dataclass(frozen=True, eq=False)
class _Share:
    """The trials of one entry in one run."""

    origin: tuple[int, int]
    """The position of the run, and that of the entry within it."""
    seed: int
    planned: int
    scores: Scores


@dataclass(eq=False)
class _PooledEntry:
    entry: Entry
    shares: list[_Share] = field(default_factory=list)

    @property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(share.seed for share in self.shares))

    def planned(self, seed: int) -> int:
        return max(share.planned for share in self.shares if share.seed == seed)

    def has(self, seed: int, *, unedited: bool = False) -> Array:
        """`(planned,)`: whether each trial is finished."""
        has = np.zeros(self.planned(seed), dtype=bool)
        for share in self.shares:
            if share.seed == seed:
                scores = share.scores
                # Trials may have been added since the experiment was read.
                wanted = (scores.trials < len(has)) & ~(scores.edited & unedited)
                has[scores.trials[wanted]] = True
        return has

    def prefix(self, seed: int) -> int:
        """How many trials are finished before the first that is not."""
        has = self.has(seed)
        return len(has) if has.all() else int(has.argmin())


def pool(runs: Sequence[str | Path]) -> Pool:
    sources = _read_sources(runs)
    pooled_entries = _pooled_entries(sources)
    usable, cuts, edited = {}, {}, 0
    for seed in dict.fromkeys(source.experiment.seed for source in sources):
        present = [each for each in pooled_entries if seed in each.seeds]
        usable[seed] = np.ones(max(each.planned(seed) for each in present), dtype=bool)
        # Trials that end early are the lucky ones, so only an unbroken prefix is a fair sample.
        if short := [n for each in present if 0 < (n := each.prefix(seed)) < each.planned(seed)]:
            cuts[seed] = min(short)
            usable[seed][cuts[seed] :] = False
        for each in present:
            with_edits = np.flatnonzero(each.has(seed) & ~each.has(seed, unedited=True))
            edited += int(usable[seed][with_edits].sum())
            usable[seed][with_edits] = False
    measure, lines = _measure(sources), _spending(sources)
    results = [
        _result(each, label, usable, measure, sources, lines)
        for each, label in zip(pooled_entries, _labels(pooled_entries), strict=True)
    ]
    held = sum(len(scores.trials) for source in sources for scores in source.scores)
    return Pool(sources, results, cuts, edited, held - sum(result.finished for result in results))


def _pooled_entries(sources: Sequence[Source]) -> list[_PooledEntry]:
    found: dict[object, _PooledEntry] = {}
    for run, source in enumerate(sources):
        # Entries of one run that differ only in a label were asked for, and stay apart.
        experiment, seen = source.experiment, Counter[object]()
        for index, entry in enumerate(experiment.entries):
            seen[identity := entry.identity] += 1
            share = _Share((run, index), experiment.seed, experiment.trials, source.scores[index])
            found.setdefault((identity, seen[identity]), _PooledEntry(entry)).shares.append(share)
    return list(found.values())


def _labels(pooled_entries: Sequence[_PooledEntry]) -> list[str]:
    labels = [" ".join(printable(each.entry.label).split()) for each in pooled_entries]
    runs = [f"run {each.shares[0].origin[0] + 1}" for each in pooled_entries]
    for marks in (runs, [f"entry {number + 1}" for number in range(len(labels))]):
        counts = Counter(labels)
        labels = [
            f"{label} ({mark})" if counts[label] > 1 else label
            for label, mark in zip(labels, marks, strict=True)
        ]
    return labels


def _measure(sources: Sequence[Source]) -> Measure:
    traits = sources[0].experiment.traits
    if traits.reference or traits.game:
        return "regret"
    regrets = [each.regret for source in sources for each in source.scores if len(each.trials)]
    return "regret" if regrets and not any(np.isnan(each).any() for each in regrets) else "return"


def _spending(sources: Sequence[Source]) -> dict[tuple[int, int], list[tuple[Spending, bool]]]:
    """The spending of each run's entries, and whether each line is billed. A copy's is not."""
    fullest: dict[object, Spending] = {}
    for source in sources:
        experiment = source.experiment
        for line in source.spending:
            run = (experiment.created, experiment.seed, experiment.entries[line.entry].label)
            key = (run, line.trial, line.role, line.model, line.began)
            kept = fullest.setdefault(key, line)
            if (line.calls, line.cost or 0) > (kept.calls, kept.cost or 0):
                fullest[key] = line
    billed = set(map(id, fullest.values()))
    lines = defaultdict(list)
    for number, source in enumerate(sources):
        for line in source.spending:
            lines[number, line.entry].append((line, id(line) in billed))
    return lines


def _result(
    pooled: _PooledEntry,
    label: str,
    usable: dict[int, Array],
    measure: Measure,
    sources: Sequence[Source],
    lines: dict[tuple[int, int], list[tuple[Spending, bool]]],
) -> Result:
    experiment, shares = sources[0].experiment, pooled.shares
    taken = _take(pooled, usable)
    counts = [int(rows.sum()) for rows in taken]

    def gathered(name: str) -> Array:
        return _gather([getattr(share.scores, name) for share in shares], taken)

    billed = [line for share in shares for line, counted in lines[share.origin] if counted]
    reported = []
    for share, rows in zip(shares, taken, strict=True):
        trials = set(share.scores.trials[rows].tolist()) if lines[share.origin] else set()
        reported += [line for line, _ in lines[share.origin] if line.trial in trials]
    answered = (line for line in reported if line.calls and not line.dropped)
    origins, won = np.repeat([share.origin for share in shares], counts, axis=0), None
    if experiment.traits.game:
        won = gathered("reward").sum(axis=1) > 0
    elif any(source.solved for source in sources):
        places = zip(origins.tolist(), gathered("trials").tolist(), strict=True)
        won = np.array([sources[run].solved.get((e, t), False) for (run, e), t in places], bool)
    return Result(
        won=won,
        entry=pooled.entry,
        label=label,
        traits=experiment.traits,
        measure=measure,
        seeds=np.repeat([share.seed for share in shares], counts),
        trial_numbers=gathered("trials"),
        origins=origins,
        regret=gathered("regret"),
        reward=gathered("reward"),
        abandoned=int(gathered("abandoned").sum()),
        planned=sum(map(pooled.planned, pooled.seeds)),
        finished=sum(int(pooled.has(seed).sum()) for seed in pooled.seeds),
        usage=Bill(tuple(line for line in billed if line.role not in experiment.world)),
        reported_usage=Bill(tuple(line for line in answered if line.role not in experiment.world)),
        world_usage=Bill(tuple(line for line in billed if line.role in experiment.world)),
    )


def _take(pooled: _PooledEntry, usable: dict[int, Array]) -> list[Array]:
    """Which rows of each share are used. A trial comes from the first run that has it unedited."""
    wanted = {
        seed: set(np.flatnonzero(usable[seed][: pooled.prefix(seed)]).tolist())
        for seed in pooled.seeds
    }
    taken = []
    for share in pooled.shares:
        trials = share.scores.trials
        taken.append(np.isin(trials, list(wanted[share.seed])) & ~share.scores.edited)
        wanted[share.seed].difference_update(trials[taken[-1]].tolist())
    return taken


def _gather(arrays: Sequence[Array], taken: Sequence[Array]) -> Array:
    """The taken rows, uncopied where they are the whole of one array."""
    parts = [
        array if rows.all() else array[rows] for array, rows in zip(arrays, taken, strict=True)
    ]
    filled = [part for part in parts if len(part)] or parts[:1]
    return filled[0] if len(filled) == 1 else np.concatenate(filled)
