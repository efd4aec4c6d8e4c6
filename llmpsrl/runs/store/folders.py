"""Name a new run's folder, and list the existing runs."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.store.database import FILE_NAME
from llmpsrl.runs.store.reader import RunReader

RUNS = Path("runs")
"""Where runs go, under the working directory, unless a folder is named."""


def new_folder(name: str) -> Path:
    """Makes a folder under `RUNS` that no other run has."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:60]}"
    for number in count(1):
        folder = RUNS / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if folder.exists():
                continue
            raise BadInput(
                f"Cannot make {folder}: {error.strerror}. Name another with --out."
            ) from None
        break
    return folder


@dataclass(frozen=True)
class PastRun:
    folder: Path
    experiment: Experiment
    finished: int
    """Trials, over all entries."""

    @property
    def planned(self) -> int:
        return self.experiment.trials * len(self.experiment.entries)

    @property
    def complete(self) -> bool:
        return self.finished == self.planned

    @property
    def progress(self) -> str:
        so_far = f"{self.finished:,} of {self.planned:,} {self.experiment.unit}s"
        return "complete" if self.complete else so_far


def past_runs(root: Path = RUNS) -> list[PastRun]:
    """Newest first. Folders that hold no readable experiment are passed over."""
    found = []
    for file in root.glob(f"*/{FILE_NAME}"):
        with suppress(BadInput), RunReader.open(file) as run:
            found.append(PastRun(file.parent, run.experiment(), sum(run.finished().values())))
    return sorted(found, key=lambda run: (run.experiment.created, run.folder), reverse=True)


def viewable(run: str | Path) -> tuple[Path, Experiment]:
    """The folder and the experiment of a run that has games to replay."""
    with RunReader.open(run) as stored:
        experiment = stored.experiment()
    if experiment.audit:
        raise BadInput(f"An audit has no games to replay. Read it with: llmpsrl report {run}")
    return stored.folder, experiment
