"""The commands that play a task: `run`, `resume`, `audit` and `check`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from llmpsrl.cli.options import Agents, JsonFlag, RunFolder, option

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A shipped name, or a file.")]
Models = Annotated[
    list[str] | None,
    option("-m", "--model", metavar="MODEL", help="PROVIDER:ID[,key=value...] (mock). Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    option("--set", metavar="KEY=VALUE", help="Override a parameter of the task. Repeatable."),
]
PromptFolders = Annotated[
    list[str] | None,
    option(
        "--prompts",
        metavar="DIR",
        help="Your own templates. Repeat it to compare sets; 'default' is the task's own.",
    ),
]
Seed = Annotated[int | None, option(metavar="S", help="Fixes instances and noise (0).")]
Out = Annotated[Path | None, option(metavar="DIR", help="The run's folder (a new one in runs/).")]
MaxCost = Annotated[float | None, option(metavar="USD", help="The cap for the whole run (5).")]
TokenCap = Annotated[
    int | None, option(metavar="N", help="The cap for hosted models of unknown price (2000000).")
]
Concurrency = Annotated[int | None, option(metavar="N", help="Prompted trials at once (32).")]
Workers = Annotated[int | None, option(metavar="N", help="Processes for numeric agents (1).")]
Cluster = Annotated[
    str | None, option(metavar="ADDRESS", help="A Dask scheduler to play numeric agents on.")
]


def run(
    task: TaskName,
    agents: Agents = None,
    models: Models = None,
    trials: Annotated[int | None, option(metavar="N", help="Hidden instances (20).")] = None,
    episodes: Annotated[int | None, option(metavar="K", help="Episodes per trial.")] = None,
    seed: Seed = None,
    settings: Settings = None,
    prompts: PromptFolders = None,
    out: Out = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    cluster: Cluster = None,
    max_cost: MaxCost = None,
    token_cap: TokenCap = None,
    world_model: Annotated[
        str | None, option(metavar="MODEL", help="Plays the world, in tasks such as support.")
    ] = None,
    judge_model: Annotated[
        str | None, option(metavar="MODEL", help="Judges such tasks (the world's model).")
    ] = None,
    dry_run: Annotated[
        bool, option("--dry-run", help="Show the first prompts and the likely cost; spend nothing.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Play agents on a task and compare their regret.

    TASK may also be an experiment file. Each prompted agent plays with each model. With no -a,
    llm-psrl plays beside the task's reference agents.
    """
    from llmpsrl.runs.config.run_config import make_config

    given = {
        "agents": agents or None,
        "models": models or None,
        "trials": trials,
        "episodes": episodes,
        "seed": seed,
        "set": _read_settings(settings),
        "prompts": prompts or None,
        "out": out,
        "concurrency": concurrency,
        "workers": workers,
        "max_cost": max_cost,
        "token_cap": token_cap,
        "world_model": world_model,
        "judge_model": judge_model,
    }
    config = make_config(task, given)
    if dry_run:
        from llmpsrl.cli.dry_run import show_forecast

        show_forecast(config, json=json)
        return
    from llmpsrl.cli.playing import play_and_report
    from llmpsrl.runs.run import Run

    play_and_report(partial(Run.start, config, cluster=cluster), json=json)


def resume(
    run: RunFolder,
    max_cost: MaxCost = None,
    trials: Annotated[int | None, option(metavar="N", help="A new, larger total.")] = None,
    restart_unfinished: Annotated[
        bool, option("--restart-unfinished", help="Restart unfinished trials and pay again.")
    ] = False,
    token_cap: TokenCap = None,
    max_tokens: Annotated[
        int | None,
        option(metavar="N", help="A larger limit on reply and thinking tokens."),
    ] = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    cluster: Cluster = None,
    json: JsonFlag = False,
) -> None:
    """Continue a run, without repeating a call."""
    from llmpsrl.audits.start import reopen
    from llmpsrl.cli.playing import play_and_report

    limits = {
        "max_cost": max_cost,
        "token_cap": token_cap,
        "max_tokens": max_tokens,
        "concurrency": concurrency,
        "workers": workers,
    }
    given = {"trials": trials, "restart_unfinished": restart_unfinished, "cluster": cluster}
    play_and_report(partial(reopen, run, limits=limits, **given), json=json)


def audit(
    task: TaskName,
    # Lists, so that a second value is refused and does not silently replace the first.
    model: Annotated[
        list[str] | None,
        option("-m", "--model", metavar="MODEL", help="PROVIDER:ID[,key=value...] (mock)."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        option(
            "-a",
            "--agent",
            metavar="AGENT",
            help="llm-psrl (default), llm-psrl-guided or llm-prior.",
        ),
    ] = None,
    prompts: Annotated[list[str] | None, option(metavar="DIR", help="Your own templates.")] = None,
    probes: Annotated[
        int | None, option(metavar="N", help="Questions in all, at about one call each (100).")
    ] = None,
    seed: Seed = None,
    settings: Settings = None,
    out: Out = None,
    concurrency: Annotated[int | None, option(metavar="N", help="Probes at once (32).")] = None,
    max_cost: MaxCost = None,
    token_cap: TokenCap = None,
    json: JsonFlag = False,
) -> None:
    """Test each role alone against the exact answer, and name the weakest.

    An audit is a run: it is capped, and `llmpsrl resume` and `llmpsrl report` take its folder.
    """
    from llmpsrl.audits.start import start_audit
    from llmpsrl.cli.playing import play_and_report

    given = {
        "agents": agent or None,
        "models": model or None,
        "prompts": prompts or None,
        "probes": probes,
        "seed": seed,
        "set": _read_settings(settings),
        "out": out,
        "concurrency": concurrency,
        "max_cost": max_cost,
        "token_cap": token_cap,
    }
    play_and_report(lambda: start_audit(task, given), json=json)


def check(
    task: TaskName, agents: Agents = None, settings: Settings = None, prompts: PromptFolders = None
) -> None:
    """Validate a task, show its prompts and play it on the mock.

    This spends nothing, stores nothing, and neither resets nor steps a live task.
    """
    from llmpsrl.cli.dry_run import show_check
    from llmpsrl.runs.config.run_config import make_config

    given = {"agents": agents or None, "set": _read_settings(settings), "prompts": prompts or None}
    show_check(make_config(task, given))


def _read_settings(settings: list[str] | None) -> dict[str, Any] | None:
    from llmpsrl.core.options import read_assignments

    return read_assignments(settings) if settings else None
