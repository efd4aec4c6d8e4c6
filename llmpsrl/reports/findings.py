"""A report's data, separate from the ways of showing it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.version import __version__
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.comparisons import Comparison
from llmpsrl.reports.results import Measure, Result
from llmpsrl.runs.config.experiment import Experiment


class NoSuchEntry(BadInput, LookupError):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    files: list[Path]
    experiments: list[Experiment]
    """One for each run."""
    results: list[Result]
    comparisons: list[Comparison]
    halted: list[str]
    """Why trials stopped, if any are unfinished."""
    warnings: list[str]
    """What limits the conclusions that can be drawn."""
    remarks: list[str]
    """What helps to read the numbers."""

    @property
    def run(self) -> Path:
        """The first run's folder."""
        return self.files[0].parent

    @property
    def experiment(self) -> Experiment:
        return self.experiments[0]

    @property
    def complete(self) -> bool:
        return all(result.finished == result.planned for result in self.results)

    @property
    def measure(self) -> Measure:
        return self.results[0].measure

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *self.remarks]

    @property
    def seeds(self) -> list[int]:
        return list(dict.fromkeys(experiment.seed for experiment in self.experiments))

    @property
    def world_usage(self) -> Bill:
        return Bill.of(result.world_usage for result in self.results)

    @property
    def bill(self) -> Bill:
        """All that was spent, on agents and on the world, including trials with no result."""
        return Bill.of([*(result.usage for result in self.results), self.world_usage])

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __contains__(self, name: str) -> bool:
        return bool(self._named(name))

    def __getitem__(self, name: str) -> Result:
        """The result with this label, or else the only one with this agent or model."""
        found = self._named(name)
        if len(found) == 1:
            return found[0]
        if found:
            labels = ", ".join(f"'{result.label}'" for result in found)
            raise NoSuchEntry(f"Several entries are '{name}'. Use a label: {labels}.")
        hint = suggest(str(name), (result.label for result in self.results))
        raise NoSuchEntry(f"There is no entry '{name}'. {hint}")

    def _named(self, name: str) -> list[Result]:
        return (
            [result for result in self.results if result.label == name]
            or [result for result in self.results if name in (result.agent, result.model)]
            or [result for result in self.results if result.agent.partition(",")[0] == name]
        )

    def to_json(self) -> dict[str, Any]:
        experiment = self.experiment
        return {
            "run": str(self.run),
            "complete": self.complete,
            "results": [result.to_json() for result in self.results],
            "comparisons": [comparison.to_json() for comparison in self.comparisons],
            "notes": self.notes,
            "halted": self.halted,
            "task": experiment.task.name,
            "episodes": experiment.episodes,
            "measure": self.measure,
            "world": experiment.world,
            "bill": self.bill.to_json(),
            "world_usage": self.world_usage.to_json(),
            "runs": [
                {"run": str(file.parent), **ran.model_dump(include={"seed", "created", "version"})}
                for file, ran in zip(self.files, self.experiments, strict=True)
            ],
            "version": __version__,
        }
