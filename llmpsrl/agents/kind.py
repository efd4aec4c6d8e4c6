"""What the runner knows of an agent: its options, the tasks that it fits and its roles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent
from llmpsrl.families.problem import Problem
from llmpsrl.llm.question import Role

Chance = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class AgentKind:
    summary: str
    build: Callable[[Any, Any], Agent]
    """Takes the context (a `PromptedContext` if the agent is `textual`) and the options."""
    fits: Callable[[Problem, Any], bool] = lambda problem, options: True
    options: type[Options] = Options
    roles: Callable[[Problem, Any], Sequence[Role]] = lambda problem, options: ()
    templates: Callable[[], Mapping[str, Path]] = dict
    """The agent's template files, by name. Those in `prompts/` need no listing."""
    control: Callable[[Any], str | None] = lambda options: None
    """The agent that is the same code with no model. It plays beside this one, where it fits."""
    version: int = 1
    """Raised when its method changes, so that a run is never continued with another method."""
    textual: bool = False
    """It plays one trial at a time, through the text form."""
    sees_truth: bool = False
    plans_to_the_end: bool = False
    """It must know beforehand exactly how many episodes it will have."""
    block: Callable[[Problem, Any], int | None] = lambda problem, options: None
    """The most trials in one block, for an agent whose trials take much time or memory."""
    check: Callable[[Problem, Any, int], None] = lambda problem, options, episodes: None
    """Raises `BadInput` before a run, for a missing extra or a job that is too large."""
