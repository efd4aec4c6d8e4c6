"""Show what a run would ask and cost."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from llmpsrl.cli.output import console, print_json, tell
from llmpsrl.core.errors import BadInput
from llmpsrl.core.sync import wait_for
from llmpsrl.core.text import printable
from llmpsrl.llm.model import Message
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import RunConfig
from llmpsrl.runs.play.dry_run import EntryForecast, Forecast, forecast, show_spans
from llmpsrl.runs.run import check_models


def show_forecast(config: RunConfig, *, json: bool) -> None:
    with redirect_stdout(sys.stderr):
        experiment = resolve(config)
        likely = wait_for(forecast(experiment))
    if json:
        entries = [_entry_json(estimate) for estimate in likely.estimates]
        print_json({"dry_run": True, **_spans_json(likely), "entries": entries})
    else:
        _print(experiment, likely)
    try:
        check_models(experiment)
    except BadInput as missing:
        tell(f"Before a real run: {missing}")


def print_prompts(out: Console, title: str, prompts: Mapping[str, tuple[Message, ...]]) -> None:
    for role, messages in prompts.items():
        out.rule(printable(f"{title}: the {role}'s first prompt"), align="left")
        for message in messages:
            out.print(f"({message.role})", style="dim")
            out.print(printable(message.text), end="\n\n", soft_wrap=True)


def _print(experiment: Experiment, likely: Forecast) -> None:
    out, shown = console(), set()
    for estimate in likely.estimates:
        entry = estimate.entry
        if (entry.agent, entry.prompts_hash) not in shown:
            shown.add((entry.agent, entry.prompts_hash))
            print_prompts(out, entry.label, estimate.mock_trial.first_prompts)
    out.print(
        printable(experiment.task.name),
        f"· {experiment.trials:,} trials × {experiment.episodes:,} episodes · nothing was spent",
    )
    if not likely.estimates:
        out.print("No model is called.")
        return
    table = Table("Entry", "Calls", "Tokens", "Cost", box=box.SIMPLE_HEAD)
    table.columns[0].overflow = "fold"
    for estimate in likely.estimates:
        table.add_row(printable(estimate.entry.label), *show_spans(estimate))
    if len(likely.estimates) > 1:
        table.add_row("Total", *show_spans(likely), style="bold")
    out.print(table)
    out.print("Estimated from a trial on the mock. Thinking and bad replies can cost more.")
    cap = experiment.limits.max_cost
    if likely.dollars is None:
        out.print(f"Hosted models of unknown price stop at {experiment.limits.token_cap:,} tokens.")
    elif odds := likely.odds_of_passing(cap):
        out.print(f"The run {odds} stop at its cap of ${cap:g}, which --max-cost raises.")


def _spans_json(estimate: EntryForecast | Forecast) -> dict[str, Any]:
    tokens = [round(end) for end in estimate.tokens]
    return {"calls": estimate.calls, "tokens": tokens, "cost_usd": estimate.dollars}


def _entry_json(estimate: EntryForecast) -> dict[str, Any]:
    entry, prompts = estimate.entry, estimate.mock_trial.first_prompts
    return {
        "label": entry.label,
        "agent": entry.agent,
        "model": entry.model,
        **_spans_json(estimate),
        "first_prompts": {role: [m._asdict() for m in each] for role, each in prompts.items()},
    }
