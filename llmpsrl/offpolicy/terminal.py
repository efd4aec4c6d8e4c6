"""Lay an evaluation out for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from llmpsrl.core.text import printable
from llmpsrl.reports.render.tables import Row, Sheet
from llmpsrl.reports.render.terminal import note_list, sheet_table
from llmpsrl.reports.statistics import Estimate
from llmpsrl.reports.wording import amount, count, decimals, interval

if TYPE_CHECKING:
    from llmpsrl.offpolicy.evaluation import Evaluation

_MOST_COMPARISONS = 30


def render(found: "Evaluation", width: int) -> Iterator[RenderableType]:
    log, config = found.log, found.config
    users = [count(log.user_count, "user")] * ("user" in log.read_as)
    sizes = [count(log.rows, "row"), *users, count(len(log.arms), "action")]
    heading = [log.source, *sizes, count(config.trials, "trial"), f"seed {config.seed}"]
    yield Text(printable(" · ".join(heading)), "bold")
    places = decimals(float(log.rewards.std()))
    yield from ("", sheet_table(_values(found, places), width))
    yield from ("", sheet_table(_gains(found, places), width))
    yield Text("Doubly robust differences in mean reward, each interval taken alone.", "dim")
    if (more := len(found.comparisons) - _MOST_COMPARISONS) > 0:
        yield Text(f"{more:,} more are in the JSON.")
    yield from ("", note_list(found.warnings, found.remarks))


def _values(found: "Evaluation", places: int) -> Sheet:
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


def _gains(found: "Evaluation", places: int) -> Sheet:
    rows = []
    for first, second, gain in found.comparisons[:_MOST_COMPARISONS]:
        low, high = gain.ci95 or (0, 0)
        verdict = "better" if low > 0 else "worse" if high < 0 else "cannot tell"
        rows.append(Row([f"{first} − {second}", *_cells(gain, places, "+"), verdict]))
    return Sheet(["Comparison", "Gain", "95% interval", "The first is"], rows)


def _cells(estimate: Estimate, places: int, sign: str = "-") -> list[str]:
    return [amount(estimate.mean, places, sign), interval(estimate.ci95, places, 0)]
