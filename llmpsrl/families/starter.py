"""Write a new task's folder: a starter that runs at once, and copies of its prompts."""

import os
from collections.abc import Sequence
from pathlib import Path

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.families.catalog import FAMILIES, PARAMETERS, family_of
from llmpsrl.families.task import TASK_FILE, shipped_tasks
from llmpsrl.llm.prompts.templates import DEFAULT_METHOD, Prompts


def write_starter(folder: Path, family: str, methods: Sequence[str] = ()) -> list[Path]:
    """Returns the files written. `methods` name the folders of shipped templates to copy."""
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


def _contents(name: str, methods: Sequence[str]) -> dict[str, str]:
    if name not in PARAMETERS:
        raise BadInput(f"There is no family '{name}'. {suggest(name, PARAMETERS)}")
    shipped = Prompts.shipped().sources
    method_of = {template: template.partition("/")[0] for template in shipped}
    for method in methods:
        if method not in method_of.values():
            hint = suggest(method, dict.fromkeys(method_of.values()))
            raise BadInput(f"There are no prompts of '{method}'. {hint}")
    family = family_of(name)
    chosen = [each for each in shipped if method_of[each] in (methods or (DEFAULT_METHOD,))]
    chosen += [each for form in family.forms for each in form.templates]
    chosen += family.templates
    if name in FAMILIES:
        starter = sorted(filter(Path.is_file, family.starter.iterdir()))
        files = {file.name: file.read_text(encoding="utf-8") for file in starter}
    else:
        files = {TASK_FILE: 'prompts = "prompts"\n' + shipped_tasks()[name].read_text("utf-8")}
    return files | {f"prompts/{each}.jinja": shipped[each] for each in chosen}
