"""`llmpsrl run` and `llmpsrl resume`."""

from functools import partial
from typing import Annotated

from llmpsrl.cli.options import (
    Agents,
    ClusterOption,
    Concurrency,
    JsonFlag,
    MaxCost,
    Models,
    Out,
    PromptFolders,
    RunFolder,
    SeedOption,
    Settings,
    TaskName,
    TokenCap,
    Workers,
    option,
    read_settings,
)


def run(
    task: TaskName,
    agents: Agents = None,
    models: Models = None,
    trials: Annotated[int | None, option(metavar="N", help="Hidden instances (20).")] = None,
    episodes: Annotated[int | None, option(metavar="K", help="Episodes a trial.")] = None,
    seed: SeedOption = None,
    settings: Settings = None,
    prompts: PromptFolders = None,
    out: Out = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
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
        "set": read_settings(settings),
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
        bool, option("--restart-unfinished", help="Play unfinished trials anew, paying again.")
    ] = False,
    token_cap: TokenCap = None,
    max_tokens: Annotated[
        int | None, option(metavar="N", help="More room for replies that thinking used up.")
    ] = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
    cluster: ClusterOption = None,
    json: JsonFlag = False,
) -> None:
    """Go on with a run, without repeating a call."""
    from llmpsrl.audits.start import reopen
    from llmpsrl.cli.playing import play_and_report

    limits = {
        "max_cost": max_cost,
        "token_cap": token_cap,
        "max_tokens": max_tokens,
        "concurrency": concurrency,
        "workers": workers,
    }
    opening = partial(
        reopen,
        run,
        trials=trials,
        limits=limits,
        restart_unfinished=restart_unfinished,
        cluster=cluster,
    )
    play_and_report(opening, json=json)
