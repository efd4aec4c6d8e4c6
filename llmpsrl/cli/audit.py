"""`llmpsrl audit`."""

from typing import Annotated

from llmpsrl.cli.options import (
    JsonFlag,
    MaxCost,
    Out,
    SeedOption,
    Settings,
    TaskName,
    TokenCap,
    option,
    read_settings,
)


def audit(
    task: TaskName,
    # Lists, so that a second value is refused and does not silently replace the first.
    model: Annotated[
        list[str] | None,
        option("-m", "--model", metavar="MODEL", help="PROVIDER:ID[,key=value...] (mock)."),
    ] = None,
    agent: Annotated[
        list[str] | None,
        option("-a", "--agent", metavar="AGENT", help="llm-psrl (default) or llm-psrl-guided."),
    ] = None,
    prompts: Annotated[list[str] | None, option(metavar="DIR", help="Your own templates.")] = None,
    probes: Annotated[
        int | None, option(metavar="N", help="Questions in all, at about one call each (100).")
    ] = None,
    seed: SeedOption = None,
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
        "set": read_settings(settings),
        "out": out,
        "concurrency": concurrency,
        "max_cost": max_cost,
        "token_cap": token_cap,
    }
    play_and_report(lambda: start_audit(task, given), json=json)
