"""The record of a family of tasks, and what a loaded task gives the runner."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

from pydantic import BaseModel, BeforeValidator, Field

from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Environment
from llmpsrl.families.problem import Problem
from llmpsrl.families.text import TextForm
from llmpsrl.llm.ask import Ask
from llmpsrl.llm.question import Role

MAX_REWARD = 1e12

Reward = Annotated[float, Field(ge=-MAX_REWARD, le=MAX_REWARD)]
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
"""For a key whose value is one of a few words."""


class StepLost(Exception):
    """A live step began and its outcome was never recorded. It must not be taken again."""


class OutcomeJournal(Protocol):
    async def __call__(
        self, produce: Callable[[], Awaitable[Any]], *, live: bool, placeholder: Any
    ) -> Any:
        """The JSON that a user's environment returns next, journalled.

        On resume, `produce` runs again and must agree, unless it is `live`. A dry run of a live
        task gets `placeholder`.
        """


@dataclass(frozen=True)
class Services:
    """What the runner provides to the environment of a single trial."""

    ask: Ask
    journalled: OutcomeJournal
    description: str


class Traits(BaseModel, frozen=True):
    """What a report needs to know of a task, so that it never asks which task it is."""

    horizon: int
    reference: str | None = "psrl"
    """The agent that others are compared with."""
    beside: tuple[str, ...] = ("psrl",)
    """The agents that run beside `llm-psrl` when none is named."""
    explorer: str = "psrl"
    """The exact agent that greedy play must lose to, if the setting is to test exploration."""
    game: bool = False
    """An episode costs 1 until the trial is solved."""
    bandit: bool = False
    live: bool = False
    caveats: tuple[str, ...] = ()
    """What to bear in mind about a prompted agent's results."""
    regret_caveats: tuple[str, ...] = ()
    """What to bear in mind about regret, if the task turns out to give any."""
    notes: tuple[str, ...] = ()
    """How the task's data were read."""
    rows: int | None = None
    """The number of episodes after which a trial sees the same contexts again."""


@dataclass(frozen=True)
class LoadedTask:
    """A task, ready to play."""

    problem: Problem
    traits: Traits
    environment: Callable[[int, range, Services | None], Environment]
    """Takes the seed and a block of trials. Only a block of one has services."""
    roles: tuple[Role, ...] = ()
    """The roles in which a model plays the task's world."""
    templates: Mapping[str, Path] = field(default_factory=dict)
    """The task's template files, by name."""


class Parameters(Options):
    """A task file's `[parameters]`. Once files are read into them, they are stored with a run."""

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        """`given`, with the files that it names read in. `path_of` gives the path under a key."""
        return given

    def completed(self) -> Self:
        """A copy with values for the unset parameters that depend on others.

        A run stores these values. The fields' own defaults serve the runs that stored none.
        """
        return self

    def defaults(self) -> dict[str, Any]:
        """Values for the keys above `[parameters]` that a task file leaves out."""
        return {}

    def load(self) -> LoadedTask:
        raise NotImplementedError


@dataclass(frozen=True)
class Family:
    """What a task file names with `family =`."""

    parameters: type[Parameters]
    forms: tuple[type[TextForm], ...]
    """The text form of each kind of problem that it loads. An `ExactForm` can be audited."""
    presets: Mapping[str, type[Parameters]] = field(default_factory=dict)
    """Further names for `family =`. Each is also a shipped task, which is its starter."""
    templates: tuple[str, ...] = ()
    """The templates that its starter copies, besides those of its forms."""

    @property
    def starter(self) -> Path:
        """The folder that `llmpsrl new` copies."""
        return Path(inspect.getfile(self.parameters)).with_name("starter")
