"""A task: a family, its parameters, a story and a prior, read from a TOML file."""

import inspect
import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import SHIPPED_TASKS, read_text
from llmpsrl.core.options import Location, Options, validate
from llmpsrl.envs.bandit import BanditParameters
from llmpsrl.envs.family import Parameters, World
from llmpsrl.envs.guessing import GuessingParameters
from llmpsrl.envs.gym import GymParameters
from llmpsrl.envs.mdps import Chain, DeepSea, OwnTable, RiverSwim
from llmpsrl.envs.python_task import PythonParameters
from llmpsrl.envs.simulated import SimulatedParameters

FAMILIES: dict[str, type[Parameters]] = {
    "guessing": GuessingParameters,
    "bandit": BanditParameters,
    "tabular": OwnTable,
    "riverswim": RiverSwim,
    "chain": Chain,
    "deepsea": DeepSea,
    "simulated": SimulatedParameters,
    "python": PythonParameters,
    "gym": GymParameters,
}
MAX_EPISODES = 1_000_000
Episodes = Annotated[int, Field(ge=1, le=MAX_EPISODES)]


class TaskFile(Options):
    family: str
    summary: str = ""
    """One line for lists of tasks."""
    description: str = ""
    """The story. The family adds the rules."""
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
        if family.strip().lower() not in FAMILIES:
            raise ValueError(f"there is no family '{family}'. {suggest(family, FAMILIES)}")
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
    def world(self) -> World:
        """Imports the user's code, if the task has any."""
        return validate(FAMILIES[self.family], self.parameters, self.name).world()


def shipped_tasks() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED_TASKS.glob("*.toml"))}


def find_task(name: str | Path) -> Path:
    """A file, a folder with a `task.toml`, or a shipped task's name."""
    path, shipped = Path(name).expanduser(), shipped_tasks()
    if isinstance(name, str) and name.lower() in shipped:
        return shipped[name.lower()]
    for file in (path, path / "task.toml", Path(f"{path}.toml")):
        if file.is_file():
            return file
    raise BadInput(f"'{name}' is neither a task's name nor a file. {suggest(str(name), shipped)}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None


def locate(path: Path, location: Location) -> str:
    """The file, with the line of the key if that can be found."""
    text, position = read_text(path), 0
    for before, part in zip(("", *location), location, strict=False):
        key = re.escape(str(before if isinstance(part, int) else part))
        named = re.compile(rf"""(?m)^[^#\n]*?(?<![\w-])["']?{key}["']?\s*[=\].]""")
        matches = list(named.finditer(text, position))
        index = part if isinstance(part, int) else 0
        position = matches[index].start() if index < len(matches) else position
    return f"{path}, line {text.count(chr(10), 0, position) + 1}" if position else str(path)


def load_task(source: str | Path | type, overrides: Mapping[str, Any]) -> tuple[Task, TaskFile]:
    """`overrides` replace parameters. The `TaskFile`'s folder of prompts comes back absolute."""
    path = None
    if isinstance(source, str) and ".py:" in source:
        source = usercode.load(usercode.anchor(source, Path.cwd()))
    if isinstance(source, str | Path):
        path = find_task(source)
        name = path.resolve().parent.name if path.stem == "task" else path.stem
        file = validate(TaskFile, read_toml(path), lambda location: locate(path, location))
    else:
        name, file = _describe_class(source)
    folder = path.parent if path else Path.cwd()
    given = {**file.parameters, **overrides}

    def where(location: Location) -> str:
        if location and location[0] in overrides:
            return "--set"
        return locate(path, ("parameters", *location)) if path else name

    def path_of(key: str) -> Path:
        named = Path(given[key].replace("\\", "/")).expanduser()
        return named if key in overrides else folder / named

    family = FAMILIES[file.family]
    parameters = validate(family, family.read_files(given, path_of) if path else given, where)
    task = Task(
        name=name,
        family=file.family,
        description=file.description.strip(),
        prior=file.prior and file.prior.strip(),
        belief=file.belief,
        parameters=parameters.model_dump(mode="json", exclude_unset=True),
    )
    prompts = file.prompts and str(folder / file.prompts.replace("\\", "/"))
    return task, file.model_copy(update={"prompts": prompts})


def _describe_class(task: object) -> tuple[str, TaskFile]:
    if not inspect.isclass(task):
        raise BadInput("Pass a task's name, its file or its class. Each trial makes an instance.")
    stated = {
        key: getattr(task, key) for key in ("prior", "belief", "episodes") if hasattr(task, key)
    }
    story = "" if hasattr(task, "description") else inspect.cleandoc(task.__doc__ or "")
    file = {"family": "python", "description": story, **stated}
    parameters = {"class": usercode.name_object(task)}
    return task.__name__, validate(TaskFile, {**file, "parameters": parameters}, task.__name__)
