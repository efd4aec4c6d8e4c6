"""What the runner knows of an agent: its options, the tasks that it fits and its roles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from llmpsrl.agents.context import AgentContext
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent
from llmpsrl.families.problem import Problem

Chance = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Role:
    """One step of an agent's work."""

    templates: tuple[str, ...] = ()
    """What a model is asked for it. None if code does it."""
    each_step: bool = False
    """Whether it is asked at every step, or once an episode."""
    doer: str = "model"
    """Who does it, in words for a report."""


CODE = Role(doer="code")


@dataclass(frozen=True)
class AgentKind:
    summary: str
    build: Callable[[AgentContext, Any], Agent]
    fits: Callable[[Problem, Any], bool]
    options: type[Options] = Options
    roles: Callable[[Problem, Any], Mapping[str, Role]] = lambda problem, options: {}
    """A prompted agent's roles. A template's stem is the name of the role that it asks."""
    textual: bool = False
    """It plays one trial at a time, through the text form."""
    sees_truth: bool = False
    plans_to_the_end: bool = False
    """It must know beforehand exactly how many episodes it will have."""
    block: Callable[[Problem, Any], int | None] = lambda problem, options: None
    """The most trials that it plays together, where each is costly in time or memory."""
    check: Callable[[Problem, Any, int], None] = lambda problem, options, episodes: None
    """Raises `BadInput` before a run, for a missing extra or a job that is too large."""
