"""Read runs for a report, and refuse those whose tasks differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import BadInput
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.control import CONTROL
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
    """Of each entry."""
    spending: list[Spending]
    solved: dict[tuple[int, int], bool]
    """By entry and trial, for a task that says so itself."""

    @property
    def folder(self) -> Path:
        return self.file.parent


def read_sources(runs: Sequence[str | Path]) -> list[Source]:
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
        f"{first.folder} and {other.folder} ran tasks that differ ({how}), so their results "
        "cannot be compared. Report on each alone."
    )


def _setting(experiment: Experiment) -> dict[str, Any]:
    """All that an agent faces, apart from the seed."""
    templates = experiment.prompt_sets[0].sources.items()
    return {
        **experiment.task.model_dump(exclude={"name", "parameters"}),
        **{f"the parameter {key}": value for key, value in experiment.task.parameters.items()},
        "episodes": experiment.episodes,
        "the world's models": experiment.world,
        "the world's prompts": {
            name: text for name, text in templates if name in experiment.world_templates
        },
    }
