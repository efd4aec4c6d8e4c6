"""A task: a family, its parameters, a description and a prior, read from a TOML file."""

import inspect
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import SHIPPED_TASKS, expanded
from llmpsrl.core.options import Location, Options, validate
from llmpsrl.core.text import shorten
from llmpsrl.core.toml import locate, read_toml
from llmpsrl.families.catalog import PARAMETERS, family_of
from llmpsrl.families.classification.datasets import is_public
from llmpsrl.families.family import LoadedTask, Parameters
from llmpsrl.families.tables.reader import TABLE_SUFFIXES
from llmpsrl.families.text import TextForm

TASK_FILE = "task.toml"
"""The task file of a folder."""
MAX_EPISODES = 1_000_000
Episodes = Annotated[int, Field(ge=1, le=MAX_EPISODES)]


class TaskFile(Options):
    family: str
    summary: str = ""
    """One line for lists of tasks."""
    description: str = ""
    """What the task is about, in prose. The family adds the rules."""
    prior: str | None = None
    """The first belief, in prose. Left out, the family states its exact prior."""
    belief: str | None = None
    """The first belief of agents that keep a structured one."""
    episodes: Episodes = 20
    prompts: str | None = None
    """A folder of templates."""
    parameters: dict[str, Any] = Field(default_factory=dict)

    @field_validator("family")
    @classmethod
    def _known(cls, family: str) -> str:
        if family.strip().lower() not in PARAMETERS:
            raise ValueError(f"there is no family '{family}'. {suggest(family, PARAMETERS)}")
        return family.strip().lower()


class Task(BaseModel, frozen=True):
    """A task with its files read in, as a run stores it."""

    name: str
    family: str
    description: str
    prior: str | None
    belief: str | None
    parameters: dict[str, Any]

    @cached_property
    def loaded(self) -> LoadedTask:
        """Imports the user's code, if the task has any."""
        return validate(PARAMETERS[self.family], self.parameters, self.name).load()

    @property
    def form(self) -> type[TextForm]:
        forms = family_of(self.family).forms
        return next(form for form in forms if isinstance(self.loaded.problem, form.problem_type))


def shipped_tasks() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED_TASKS.glob("*.toml"))}


def is_named(task: str) -> bool:
    """Whether it is found by its name alone, from any folder."""
    return task.lower() in shipped_tasks() or is_public(task)


def find_task(name: str | Path) -> Path:
    """A file, a folder with a `task.toml`, or a shipped task's name."""
    path, shipped = expanded(name), shipped_tasks()
    if isinstance(name, str) and name.lower() in shipped:
        return shipped[name.lower()]
    if path.suffix == ".py":
        raise BadInput(f"Name the task's class as well, as in {name}:MyTask.")
    for file in (path, path / TASK_FILE, Path(f"{path}.toml")):
        if os.path.isfile(file):  # noqa: PTH113  Path.is_file raises for a name that is too long.
            return file
    shown = shorten(str(name), 200)
    raise BadInput(f"'{shown}' is neither a task's name nor a file. {suggest(shown, shipped)}")


def load_task(source: str | Path | type, overrides: Mapping[str, Any]) -> tuple[Task, TaskFile]:
    """`overrides` replace parameters. The `TaskFile`'s folder of prompts comes back as a path."""
    name, path, file = _read(source)
    folder = path.parent if path else Path.cwd()
    given = {**file.parameters, **overrides}

    def where(location: Location) -> str:
        if location and location[0] in overrides:
            return "--set"
        place = locate(path, ("parameters", *location)) if path else name
        return f"{place}, with --set" if overrides and not location else place

    def path_of(key: str) -> Path:
        return _path(given[key], Path() if key in overrides else folder)

    family = PARAMETERS[file.family]
    if key := min(given.keys() & TaskFile.model_fields.keys(), default=None):
        remedy = "Set it in the task file" if key in overrides else "Move it above [parameters]"
        if key == "episodes" and key in overrides:
            remedy = "Use --episodes"
        raise BadInput(f"{where([key])}: '{key}' is not a parameter. {remedy}.")
    # A class that was named directly has its absolute path already.
    if path or file.family != "python":
        given = family.read_files(given, path_of)
    parameters = validate(family, given, where).completed()
    file = validate(TaskFile, parameters.defaults() | file.model_dump(exclude_unset=True), name)
    task = Task(
        name=name,
        family=file.family,
        description=file.description.strip(),
        prior=inspect.cleandoc(file.prior or "").strip() or None,
        belief=file.belief,
        parameters=parameters.model_dump(mode="json", exclude_unset=True),
    )
    prompts = file.prompts and str(_path(file.prompts, folder))
    return task, file.model_copy(update={"prompts": prompts})


def _path(written: str, folder: Path) -> Path:
    return folder / expanded(written.strip().replace("\\", "/"))


def _read(source: object) -> tuple[str, Path | None, TaskFile]:
    if isinstance(source, str) and ".py:" in source:
        return _of_class(usercode.anchor(source, Path.cwd()))
    if inspect.isclass(source):
        return _of_class(usercode.name_object(source))
    if not isinstance(source, str | Path):
        raise BadInput("Pass a task's name, its file or its class. Each trial makes an instance.")
    if is_public(str(source)) or _is_table(Path(source)):
        name = str(source).lower() if is_public(str(source)) else Path(source).stem
        return name, None, TaskFile(family="classification", parameters={"table": str(source)})
    path = find_task(source)
    written = read_toml(path)
    family = PARAMETERS.get(str(written.get("family")).strip().lower(), Parameters)
    for key, field in family.model_fields.items():
        if (key := field.alias or key) in written:
            raise BadInput(f"{locate(path, [key])}: '{key}' belongs under [parameters].")
    name = path.resolve().parent.name if path.name == TASK_FILE else path.stem
    return name, path, validate(TaskFile, written, lambda location: locate(path, location))


def _is_table(path: Path) -> bool:
    # Notepad saves a task file as `task.toml.txt`.
    return path.suffix.lower() in TABLE_SUFFIXES and ".toml" not in path.suffixes


def _of_class(reference: str) -> tuple[str, None, TaskFile]:
    name = usercode.without_paths(f"python:{reference}")
    return name, None, TaskFile(family="python", parameters={"class": reference})
