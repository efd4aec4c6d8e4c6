"""`llmpsrl evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from llmpsrl.cli.options import Agents, JsonFlag, option


def _column(holds: str, usual: str) -> Any:
    return option(metavar="COLUMN", help=f"The column of {holds} ({usual}).")


def evaluate(
    log: Annotated[Path, typer.Argument(metavar="LOG.csv", help="A row for each logged decision.")],
    agents: Agents = None,
    action: Annotated[str | None, _column("the actions taken", "action")] = None,
    reward: Annotated[str | None, _column("their rewards", "reward")] = None,
    propensity: Annotated[str | None, _column("their chances, or 'uniform'", "propensity")] = None,
    user: Annotated[str | None, _column("who they were for", "user")] = None,
    context: Annotated[
        str | None, option(metavar="A,B", help="The columns that agents see (all others).")
    ] = None,
    ignore: Annotated[str | None, option(metavar="A,B", help="Columns to leave out.")] = None,
    trials: Annotated[int | None, option(metavar="N", help="Replays for each agent (10).")] = None,
    seed: Annotated[int | None, option(metavar="S", help="Fixes every random draw (0).")] = None,
    in_order: Annotated[
        bool, option("--in-order", help="Replay the rows in the file's order, not shuffled.")
    ] = False,
    thin_to: Annotated[
        float | None,
        option(metavar="P", help="The share of rows to learn from (least propensity)."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Estimate from logged decisions what each agent would have earned. This calls no model."""
    from rich.progress import TaskID

    from llmpsrl import api
    from llmpsrl.cli.output import console, print_result
    from llmpsrl.cli.playing import bars_on
    from llmpsrl.core.text import shorten

    progress = bars_on(console(stderr=True))
    bars: dict[str, TaskID] = {}

    def show(label: str, share: float) -> None:
        if label not in bars:
            bars[label] = progress.add_task(shorten(label, 34), total=1, status="")
            progress.start()
        progress.update(bars[label], completed=share, status=f"{share:.0%}")

    try:
        found = api.evaluate(
            log,
            agents,
            action=action,
            reward=reward,
            propensity=propensity,
            user=user,
            context=context,
            ignore=ignore,
            trials=trials,
            seed=seed,
            in_order=in_order,
            thin_to=thin_to,
            on_progress=show,
        )
    finally:
        if not progress.disable:
            progress.stop()
    print_result(found, json=json)
