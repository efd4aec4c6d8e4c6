"""Write a new task's folder: a starter that runs at once, and copies of its prompts."""

import os
from collections.abc import Sequence
from pathlib import Path

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import SHIPPED_TASKS
from llmpsrl.families.task import shipped_tasks
from llmpsrl.llm.prompts.templates import DEFAULT_METHOD, Prompts

STARTERS = {
    "bandit": ("families/bandit",),
    "guessing": ("families/guessing",),
    "tabular": ("families/tabular",),
    "classification": ("families/contextual", "families/open"),
    "python": ("families/open",),
    "simulated": ("families/open", "simulated/world", "simulated/judge"),
    "gym": ("families/tabular", "families/open"),
}
"""The folders under `tasks/starters`, each with the templates that put its family into words."""


def write_starter(folder: Path, family: str, methods: Sequence[str] = ()) -> list[Path]:
    """Gives the files. `methods` name the folders of shipped templates to copy."""
    files = {folder / name: text for name, text in _contents(family.lower(), methods).items()}
    if str(folder).lower() in shipped_tasks():
        raise BadInput(f"'{folder}' is the name of a shipped task. Choose another.")
    # `llmpsrl run NAME` also finds NAME.toml, which the new folder would hide.
    if taken := [path for path in (*files, Path(f"{folder}.toml")) if os.path.lexists(path)]:
        raise BadInput(f"{taken[0]} exists, and nothing is overwritten. Choose another name.")
    try:
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as new:
                new.write(text)
    except OSError as error:
        raise BadInput(f"Cannot write in {folder}: {error.strerror}.") from None
    return list(files)


def _contents(family: str, methods: Sequence[str]) -> dict[str, str]:
    if family not in STARTERS:
        raise BadInput(f"There is no starter for '{family}'. {suggest(family, STARTERS)}")
    shipped = Prompts.shipped().sources
    method_of = {name: name.partition("/")[0] for name in shipped}
    for method in methods:
        if method not in method_of.values():
            hint = suggest(method, dict.fromkeys(method_of.values()))
            raise BadInput(f"There are no prompts of '{method}'. {hint}")
    chosen = [name for name in shipped if method_of[name] in (methods or (DEFAULT_METHOD,))]
    starter = sorted(filter(Path.is_file, (SHIPPED_TASKS / "starters" / family).iterdir()))
    return {
        **{file.name: file.read_text(encoding="utf-8") for file in starter},
        **{f"prompts/{name}.jinja": shipped[name] for name in (*chosen, *STARTERS[family])},
    }
