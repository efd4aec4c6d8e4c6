"""The result of an evaluation, as values, JSON and a terminal view."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from llmpsrl.core.errors import suggest
from llmpsrl.core.text import printable
from llmpsrl.core.version import __version__
from llmpsrl.offpolicy.log import Log
from llmpsrl.offpolicy.replay import EvaluationConfig
from llmpsrl.reports.render.tables import Row, Sheet
from llmpsrl.reports.render.terminal import note_list, sheet_table
from llmpsrl.reports.report import as_text
from llmpsrl.reports.statistics import ALPHA, Estimate
from llmpsrl.reports.wording import amount, count, decimals, interval

_MOST_COMPARISONS = 30


@dataclass(frozen=True)
class AgentValue:
    """An agent's mean reward a decision, over all the time in which it learns."""

    label: str
    agent: str
    steps: dict[str, str]
    """What does each of its steps, such as which predictor."""
    replay: Estimate
    snips: Estimate
    doubly_robust: Estimate
    effective_sample_size: float
    rows_learnt: float
    """The number of rows that it learns from in an average trial."""


class Gain(NamedTuple):
    first: str
    second: str
    difference: Estimate
    """The first's doubly robust value less the second's."""
    p: float | None
    """Adjusted for the number of comparisons by Holm's method. None where there is no interval."""

    @property
    def verdict(self) -> str:
        """What the first is: "better", "worse" or "cannot tell"."""
        if self.p is None or self.p >= ALPHA or not self.difference.mean:
            return "cannot tell"
        return "better" if self.difference.mean > 0 else "worse"


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The estimates from a log. Print it, look an agent up by name, or take its JSON."""

    log: Log
    config: EvaluationConfig
    logged: Estimate
    results: list[AgentValue]
    comparisons: list[Gain]
    warnings: list[str]
    remarks: list[str]

    def __getitem__(self, label: str) -> AgentValue:
        by_label = {result.label: result for result in self.results}
        if label not in by_label:
            raise KeyError(f"No agent here is called '{label}'. {suggest(label, by_label)}")
        return by_label[label]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return _render(self, options.max_width)

    def __repr__(self) -> str:
        return as_text(self)

    def to_json(self) -> dict[str, Any]:
        log, config = self.log, self.config
        return {
            "log": log.source,
            "version": __version__,
            "rows": log.rows,
            "users": log.user_count,
            "actions": list(log.arms),
            "columns": {**log.read_as, "context": [column.name for column in log.columns]},
            **config.model_dump(include={"trials", "seed", "in_order"}),
            "keep_rate": config.keep_rate(log),
            "logged": asdict(self.logged),
            "results": [asdict(result) for result in self.results],
            "comparisons": [
                {"first": gain.first, "second": gain.second, **asdict(gain.difference)}
                | {"p": gain.p, "verdict": gain.verdict}
                for gain in self.comparisons
            ],
            "warnings": self.warnings,
            "remarks": self.remarks,
        }


def _render(found: Evaluation, width: int) -> Iterator[RenderableType]:
    log, config = found.log, found.config
    users = [count(log.user_count, "user")] * ("user" in log.read_as)
    sizes = [count(log.rows, "row"), *users, count(len(log.arms), "action")]
    heading = [log.source, *sizes, count(config.trials, "trial"), f"seed {config.seed}"]
    yield Text(printable(" · ".join(heading)), "bold")
    places = decimals(float(log.rewards.std()))
    yield from ("", sheet_table(_values(found, places), width))
    yield from ("", sheet_table(_gains(found, places), width))
    yield Text("Doubly robust gains. The verdicts allow for the number of comparisons.", "dim")
    if (more := len(found.comparisons) - _MOST_COMPARISONS) > 0:
        yield Text(f"{more:,} more are in the JSON.")
    yield from ("", note_list(found.warnings, found.remarks))


def _values(found: Evaluation, places: int) -> Sheet:
    rows = [Row(["the log", "", *_cells(found.logged, places), "", ""])]
    for position, result in enumerate(found.results):
        sizes = [f"{result.effective_sample_size:,.0f}", f"{result.rows_learnt:,.0f}"]
        robust = _cells(result.doubly_robust, places)
        rows += [
            Row([result.label, "doubly robust", *robust, *sizes], position),
            Row(["", "SNIPS", *_cells(result.snips, places), "", ""], minor=True),
            Row(["", "replay", *_cells(result.replay, places), "", ""], minor=True),
        ]
    return Sheet(["Agent", "Estimate", "Reward", "95% interval", "Eff. rows", "Learnt"], rows)


def _gains(found: Evaluation, places: int) -> Sheet:
    rows = []
    for gain in found.comparisons[:_MOST_COMPARISONS]:
        cells = _cells(gain.difference, places, "+")
        rows.append(Row([f"{gain.first} − {gain.second}", *cells, gain.verdict]))
    return Sheet(["Comparison", "Gain", "95% interval", "The first is"], rows)


def _cells(estimate: Estimate, places: int, sign: str = "-") -> list[str]:
    return [amount(estimate.mean, places, sign), interval(estimate.ci95, places, 0)]
