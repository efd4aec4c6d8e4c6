"""Print the results of `run --dry-run` and of `check`, which both play a trial on the mock."""

import math
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from llmpsrl.cli.output import console, print_json, print_note
from llmpsrl.core.errors import BadInput
from llmpsrl.core.sync import wait_for
from llmpsrl.core.text import printable, shorten
from llmpsrl.core.usercode import without_paths
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.llm.model import Message
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, RunConfig
from llmpsrl.runs.events import Abandoned, Stepped
from llmpsrl.runs.play.check import EntryCheck, check_task
from llmpsrl.runs.play.dry_run import EntryForecast, Forecast, forecast, show_spans
from llmpsrl.runs.run import check_models

_STEPS_SHOWN = 8


def show_forecast(config: RunConfig, *, json: bool) -> None:
    with redirect_stdout(sys.stderr):
        experiment = resolve(config)
        likely = wait_for(forecast(experiment))
    if json:
        entries = [_entry_json(estimate) for estimate in likely.estimates]
        print_json({"dry_run": True, **_spans_json(likely), "entries": entries})
    else:
        _print_forecast(experiment, likely)
    try:
        check_models(experiment)
    except BadInput as missing:
        print_note(f"Before a real run: {missing}")


def _print_prompts(out: Console, title: str, prompts: Mapping[str, tuple[Message, ...]]) -> None:
    for role, messages in prompts.items():
        out.rule(printable(f"{title}: the {role}'s first prompt"), align="left")
        for message in messages:
            out.print(f"({message.role})", style="dim")
            out.print(printable(message.text), end="\n\n", soft_wrap=True)


def _print_forecast(experiment: Experiment, likely: Forecast) -> None:
    out, shown = console(), set()
    for estimate in likely.estimates:
        entry = estimate.entry
        if (entry.agent, entry.prompts_hash) not in shown:
            shown.add((entry.agent, entry.prompts_hash))
            _print_prompts(out, entry.label, estimate.mock_trial.first_prompts)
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


def show_check(config: RunConfig) -> None:
    experiment, out = resolve(config), console()
    checkup, traits = wait_for(check_task(experiment)), experiment.traits
    for checked in checkup.entries:
        _print_prompts(out, _name(checked), checked.prompts)
        if not traits.live:
            _print_trial(out, checked)
    steps = "one step" if traits.horizon == 1 else f"up to {traits.horizon:,} steps"
    lines = [
        f"{experiment.task.name} is valid: family {experiment.task.family}, "
        f"{experiment.episodes:,} episodes of {steps}.",
        f"Agents that fit: {', '.join(checkup.fitting)}.",
        f"Edited templates: {', '.join(checkup.edited) or 'none'}.",
        *traits.notes,
        *traits.caveats,
        *(traits.regret_caveats if any(map(_has_regret, checkup.entries)) else ()),
    ]
    if traits.live:
        lines.append('It is live, so it was neither reset nor stepped. "..." stands for its text.')
    out.rule()
    out.print(printable("\n".join(lines)), soft_wrap=True)


def _has_regret(checked: EntryCheck) -> bool:
    return not math.isnan(checked.mock_trial.scores.regret.sum())


def _name(checked: EntryCheck) -> str:
    """The entry's name without its model, because the mock plays in the model's place."""
    agent, prompts = without_paths(checked.entry.agent), checked.entry.prompts
    return agent if prompts in (None, DEFAULT_PROMPTS) else f"{agent} · {prompts}"


def _print_trial(out: Console, checked: EntryCheck) -> None:
    events, scores = checked.mock_trial.trial_events, checked.mock_trial.scores
    notice = f" ({MOCK_NOTICE})" if checked.mock_trial.calls else ""
    out.rule(printable(f"{_name(checked)}: one trial{notice}"), align="left")
    headings = ("Episode", "Action", "Observation", "Reward")
    table = Table(*(Column(name, overflow="fold") for name in headings), box=box.SIMPLE_HEAD)
    steps = [event for event in events if isinstance(event, Stepped)]
    for step in steps[:_STEPS_SHOWN]:
        texts = shorten(step.action, 60), shorten(step.observation, 240)
        table.add_row(str(step.episode + 1), *texts, f"{step.reward:g}")
    out.print(table)
    regret = float(scores.regret.sum())
    scored = f"regret {regret:.3g}" if _has_regret(checked) else "no regret without a known optimum"
    out.print(f"{len(steps):,} steps in all: return {scores.reward.sum():.3g}, {scored}.")
    if lost := [event for event in events if isinstance(event, Abandoned)]:
        out.print(printable(f"{len(lost):,} episodes ended with no action: {lost[0].reason}"))
    out.print()
