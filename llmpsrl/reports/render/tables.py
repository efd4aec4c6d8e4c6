"""A report's tables as plain text, which the terminal and the HTML page both lay out."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from llmpsrl.reports import wording
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.comparisons import Comparison
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.results import Result
from llmpsrl.reports.wording import NONE, count
from llmpsrl.runs.config.run_config import MAX_TRIALS


@dataclass(frozen=True)
class Row:
    cells: list[str]
    entry: int | None = None
    """The position of the result that it is about."""
    minor: bool = False
    """Whether it is a part of the row above."""


@dataclass(frozen=True)
class Sheet:
    headers: list[str]
    rows: list[Row]
    prose: tuple[int, ...] = (0,)
    """The columns that hold words rather than numbers."""
    caption: str = ""


def letter(position: int) -> str:
    """A to Z, then AA: the mark of an entry."""
    rounds, last = divmod(position, len(ascii_uppercase))
    return (letter(rounds - 1) if rounds else "") + ascii_uppercase[last]


def heading(findings: Findings) -> str:
    experiment, seeds = findings.experiment, findings.seeds
    parts = [
        experiment.task.name,
        *experiment.overrides,
        count(experiment.episodes, "episode"),
        f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}",
    ]
    return " · ".join(parts if findings.complete else [*parts, "partial"])


def provenance(findings: Findings) -> list[str]:
    """Where the numbers come from: a line for each run, each prompted entry and the world."""
    lines = [
        f"Run {number}: seed {ran.seed}, {ran.created[:10]}, llmpsrl {ran.version}"
        for number, ran in enumerate(findings.experiments, 1)
    ]
    for result in findings.results:
        if result.entry.roles:
            models = _models(result.entry.roles, result.usage)
            lines.append(f"{result.title}: {models}; prompts {result.entry.prompts_hash}")
    if world := findings.experiment.world:
        lines.append(f"World: {_models(world, findings.world_usage)}")
    return lines


def _models(roles: Mapping[str, str], bill: Bill) -> str:
    models = " + ".join(dict.fromkeys(roles.values()))
    return f"{models}, served as {' + '.join(bill.served_models)}" if bill.calls else models


def scores(findings: Findings) -> Sheet:
    traits, results = findings.experiment.traits, findings.results
    places = _places(findings)
    headers = ["Entry", "Trials", findings.measure.capitalize(), "95% interval"]
    headers += ["Solved"] * (results[0].won is not None) + ["Suffix failures"] * traits.bandit
    rows = []
    for position, result in enumerate(results):
        mean = wording.amount(result.mean, places)
        interval = wording.interval(result.ci95, places, result.trials)
        rates = [wording.share(rate) for rate in (result.solved, result.suffix_failures) if rate]
        rows.append(Row([result.title, f"{result.trials:,}", mean, interval, *rates], position))
    return Sheet(headers, rows)


def _places(findings: Findings) -> int:
    return wording.decimals(*(result.mean for result in findings.results))


def differences(findings: Findings, names: Mapping[str, str]) -> Sheet:
    """`names` gives what to call each label."""
    places, comparisons = _places(findings), findings.comparisons
    rows = []
    for each in comparisons:
        pair = f"{names[each.first]} vs {names[each.second]}"
        difference = wording.amount(each.difference, places, "+")
        interval = wording.interval(each.ci95, places, each.trials)
        rows.append(Row([pair, difference, interval, wording.p_value(each.p_holm), _verdict(each)]))
    pairing = "Paired differences" if all(each.paired for each in comparisons) else "Differences"
    caption = f"{pairing} in {findings.measure}."
    if (tests := sum(each.p is not None for each in comparisons)) > 1:
        caption += f" p and the verdict allow for {tests:,} comparisons (Holm)."
    return Sheet(["Comparison", "Diff.", "95% interval", "p", "Verdict"], rows, (0, 4), caption)


def _verdict(comparison: Comparison) -> str:
    verdict, needed = comparison.verdict, comparison.trials_needed
    if needed and needed <= MAX_TRIALS:
        said = f"{verdict}; needs about {needed:,} trials"
    elif verdict == "cannot tell" and comparison.p is not None:
        said = f"{verdict}; {'the means are equal' if needed is None else 'the gap is tiny'}"
    elif verdict == "no verdict":
        said = f"{verdict}: the mock played"
    else:
        said = f"{verdict}: {comparison.cause}" if comparison.cause else verdict
    return said if comparison.paired else f"{said} (unpaired)"


def usage(findings: Findings, names: Mapping[str, str]) -> Sheet:
    """The whole bill. It has no rows if nothing could call a model or abandon an episode."""
    rows = []
    for position, result in enumerate(findings.results):
        if result.entry.textual:
            rows += _billed(names[result.label], result.usage, result, position)
    if findings.experiment.world:
        rows += _billed("The world", findings.world_usage, None, None)
    if sum(not row.minor for row in rows) > 1:
        rows.append(Row(["Total", *_charges(findings.bill), ""]))
    return Sheet(["Usage", "Calls", "Tokens", "Cost", "Latency", "Invalid", "Abandoned"], rows)


def _billed(name: str, bill: Bill, result: Result | None, position: int | None) -> list[Row]:
    abandoned = f"{result.abandoned:,}" if result else NONE
    parts = [Row([role, *_charges(part), ""], minor=True) for role, part in bill.by_role.items()]
    return [Row([name, *_charges(bill), abandoned], position), *parts]


def _charges(bill: Bill) -> list[str]:
    return [
        f"{bill.calls:,}",
        f"{bill.tokens:,}",
        wording.cost(bill),
        wording.seconds(bill.latency),
        f"{bill.invalid:,}",
    ]
