"""Show how a task fares on the mock."""

import math

from rich import box
from rich.console import Console
from rich.table import Column, Table

from llmpsrl.cli.dry_run import print_prompts
from llmpsrl.cli.output import console
from llmpsrl.core.sync import wait_for
from llmpsrl.core.text import printable, shorten
from llmpsrl.core.usercode import without_paths
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, RunConfig
from llmpsrl.runs.events import Abandoned, Stepped
from llmpsrl.runs.play.check import EntryCheck, check_task

_STEPS_SHOWN = 8


def show_checkup(config: RunConfig) -> None:
    experiment, out = resolve(config), console()
    checkup, traits = wait_for(check_task(experiment)), experiment.traits
    for checked in checkup.entries:
        print_prompts(out, _name(checked), checked.prompts)
        if not traits.live:
            _print_play(out, checked)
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
    """Without its model, which the mock stands in for."""
    agent, prompts = without_paths(checked.entry.agent), checked.entry.prompts
    return agent if prompts in (None, DEFAULT_PROMPTS) else f"{agent} · {prompts}"


def _print_play(out: Console, checked: EntryCheck) -> None:
    trial_events, scores = checked.mock_trial.trial_events, checked.mock_trial.scores
    notice = f" ({MOCK_NOTICE})" if checked.mock_trial.calls else ""
    out.rule(printable(f"{_name(checked)}: one trial{notice}"), align="left")
    headings = ("Episode", "Action", "Observation", "Reward")
    table = Table(*(Column(name, overflow="fold") for name in headings), box=box.SIMPLE_HEAD)
    steps = [event for event in trial_events if isinstance(event, Stepped)]
    for step in steps[:_STEPS_SHOWN]:
        said = shorten(step.action, 60), shorten(step.observation, 240)
        table.add_row(str(step.episode + 1), *said, f"{step.reward:g}")
    out.print(table)
    regret = float(scores.regret.sum())
    scored = f"regret {regret:.3g}" if _has_regret(checked) else "no regret without a known optimum"
    out.print(f"{len(steps):,} steps in all: return {scores.reward.sum():.3g}, {scored}.")
    if lost := [event for event in trial_events if isinstance(event, Abandoned)]:
        out.print(printable(f"{len(lost):,} episodes ended with no action: {lost[0].reason}"))
    out.print()
