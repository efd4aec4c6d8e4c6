"""`llmpsrl list`."""

from collections.abc import Iterable, Sequence

_TABLES = (
    ("FILE.csv", "A labelled table as a bandit, with --set label=COLUMN"),
    ("sklearn:NAME", "The table iris, wine, breast_cancer or digits (extra 'datasets')"),
    ("openml:ID", "A table from OpenML (extra 'datasets')"),
)


def show_list() -> None:
    """List the tasks, agents and models, and the runs in this folder."""
    from llmpsrl.agents.catalog import AGENTS
    from llmpsrl.core.toml import read_toml
    from llmpsrl.families.catalog import FAMILIES
    from llmpsrl.families.task import shipped_tasks
    from llmpsrl.runs.store.folders import past_runs

    tasks = shipped_tasks().items()
    _section("Tasks", [*((name, read_toml(file)["summary"]) for name, file in tasks), *_TABLES])
    _section(
        "Families (new --family)", [(name, ", ".join(f.presets)) for name, f in FAMILIES.items()]
    )
    _section("Agents (-a)", [(name, kind.summary) for name, kind in AGENTS.items()])
    _section("Models (-m)", _models())
    if runs := past_runs():
        _section("Runs", [(str(run.folder), run.progress) for run in runs])


def _models() -> Iterable[tuple[str, str]]:
    from llmpsrl.llm.connections import offers
    from llmpsrl.llm.mock import MOCK_NOTICE
    from llmpsrl.llm.providers.catalog import PROVIDERS

    yield "mock", f"Built in and free ({MOCK_NOTICE})"
    for offer in offers():
        state = "is set" if offer.ready else "is not set"
        yield f"{offer.provider}:ID", f"Such as {offer.model}; {offer.key_variable} {state}"
    for name, row in PROVIDERS.items():
        if row.self_hosted and row.url:
            yield f"{name}:ID", f"Your own server, at {row.url} unless base_url= is given"
    yield "compat:ID", "Any OpenAI-compatible server, with base_url=URL"
    yield "hf:REPO", "A Hugging Face chat model in this process (extra 'local')"
    yield "python:FILE:NAME", "Your own function"


def _section(title: str, rows: Iterable[Sequence[str]]) -> None:
    from rich.padding import Padding
    from rich.table import Column, Table

    from llmpsrl.cli.output import console
    from llmpsrl.core.text import printable

    table = Table.grid(Column(style="cyan", overflow="fold"), Column(), padding=(0, 2))
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(title, style="bold")
    console().print(Padding(table, (0, 0, 1, 2), expand=False))
