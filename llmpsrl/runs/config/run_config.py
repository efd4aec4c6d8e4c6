"""The settings of a run, as given on the command line, in Python, the TUI or a TOML file."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from llmpsrl.core import usercode
from llmpsrl.core.options import Options, validate, write_assignments
from llmpsrl.core.toml import locate, read_toml
from llmpsrl.families.task import Episodes, is_named

MAX_TRIALS = 1_000_000
DEFAULT_PROMPTS = "default"
"""The name of the task's unedited prompts, in a comparison of prompt sets."""

Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Several = Annotated[tuple[str, ...], BeforeValidator(lambda given: _names_of(given))]
"""One name or object, or a list of them."""
Named = Annotated[str, BeforeValidator(lambda given: name_of(given))]


class Limits(Options):
    """Limits on a run's spending and parallelism. None of them changes its results."""

    max_cost: NonNegativeFloat = 5.0
    token_cap: NonNegativeInt = 2_000_000
    """By default for hosted models with no known price. Any other value binds every model."""
    max_tokens: PositiveInt | None = None
    """A larger output limit, tried last when a model's thinking has used up the usual ones."""
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 32
    workers: Annotated[int, Field(ge=1, le=256)] = 1

    def has_own(self, cap: str) -> bool:
        """Whether the user chose this cap."""
        return bool(getattr(self, cap) != Limits.model_fields[cap].default)


class RunConfig(Limits):
    task: Any
    """A shipped name, a path or a class."""
    agents: Several = ()
    models: Several = ()
    world_model: Named | None = None
    """Plays the world, where models do. The first of `models` that is not the mock, if left out."""
    judge_model: Named | None = None
    trials: Trials = 20
    episodes: Episodes | None = None
    seed: Seed = 0
    set: dict[str, Any] = Field(default_factory=dict)
    prompts: Several = ()
    out: Path | None = None

    @property
    def limits(self) -> Limits:
        return Limits(**{key: getattr(self, key) for key in Limits.model_fields})

    def command(self) -> str:
        """The equivalent command line."""
        words = ["llmpsrl", "run", str(self.task)]
        for flag, values in (("-a", self.agents), ("-m", self.models), ("--prompts", self.prompts)):
            words += [word for value in values for word in (flag, value)]
        words += [word for setting in write_assignments(self.set) for word in ("--set", setting)]
        listed = {"task", "agents", "models", "prompts", "set"}
        for key, value in self.model_dump(exclude_defaults=True, exclude=listed).items():
            words += [f"--{key.replace('_', '-')}", str(value).removesuffix(".0")]
        return shlex.join(words)


def name_of(thing: object) -> str:
    """An agent or a model as text, which for a Python object is a reference to it."""
    if isinstance(thing, str | Path | int | float | dict):
        return str(thing)
    return f"python:{usercode.name_object(thing)}"


def _names_of(given: object) -> list[str]:
    return [name_of(item) for item in (given if isinstance(given, list | tuple) else [given])]


def make_config(task: Any, given: Mapping[str, Any]) -> RunConfig:
    """`task` may be an experiment file, whose settings are overridden by those `given`."""
    given = {key: value for key, value in given.items() if value is not None}
    is_toml = isinstance(task, str | Path) and Path(task).suffix.lower() == ".toml"
    filed = read_toml(Path(task)) if is_toml and Path(task).is_file() else {}
    if "task" not in filed and ("family" in filed or not filed.keys() & {"agents", "models"}):
        return validate(RunConfig, {**given, "task": task}, "run")
    path = Path(task)
    config = _rebased(validate(RunConfig, filed, partial(locate, path)), path.parent)
    merged = {**config, **given, "set": {**config["set"], **given.get("set", {})}}
    return validate(RunConfig, merged, "run")


def _rebased(config: RunConfig, folder: Path) -> dict[str, Any]:
    """The config's settings, with relative paths taken from the experiment file's folder."""

    def beside(name: Any) -> Any:
        return str(folder / name) if isinstance(name, str) and (folder / name).is_file() else name

    def code(text: str) -> str:
        return re.sub(r"(?<=python:)[^,]+", lambda ref: usercode.anchor(ref[0], folder), text)

    task = str(config.task)
    return {
        **dict(config),
        "task": task if is_named(task) else str(folder / task),
        "agents": [code(agent) for agent in config.agents],
        "models": [code(model) for model in config.models],
        "world_model": config.world_model and code(config.world_model),
        "judge_model": config.judge_model and code(config.judge_model),
        "prompts": [p if p == DEFAULT_PROMPTS else str(folder / p) for p in config.prompts],
        "set": {key: beside(value) for key, value in config.set.items()},
        "out": config.out and folder / config.out,
    }
