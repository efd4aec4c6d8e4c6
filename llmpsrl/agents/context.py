"""What the runner gives an agent, and how an agent speaks to its models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field, create_model

from llmpsrl.core.protocols import Array, State
from llmpsrl.families.problem import Hypothesis, Problem
from llmpsrl.families.text import Choices, TextForm
from llmpsrl.llm.ask import Ask, ReplyT

T = TypeVar("T")

Topic = Literal["belief", "hypothesis", "reason", "advice", "warning"]
_MAX_ENUM = 250


@dataclass(frozen=True)
class PromptedContext:
    """One trial's text form, with its models."""

    form: TextForm
    ask: Ask
    note: Callable[[Topic, str], None]
    """Tells whoever is watching."""
    stated_belief: str | None = None
    """The task's own structured prior, if it has one."""

    async def consult(
        self, template: str, reply: type[ReplyT], read: Callable[[ReplyT], T], **values: Any
    ) -> T:
        form = self.form
        values |= {"description": form.description, "_form": form}
        return await self.ask(template, reply, read, **values)

    async def choose(self, template: str, state: State, **values: Any) -> Array:
        """Ask for one action, with a reason."""
        form, choices = self.form, self.form.choices(state)

        def read(reply: Any) -> Array:
            action = form.read_action(state, reply.action)
            self.note("reason", reply.reason)
            return action

        values |= {"state": form.show_state(state), "actions": choices.labels, "_state": state}
        return await self.consult(template, _action_reply(choices), read, **values)


@dataclass(frozen=True)
class AgentContext:
    problem: Problem
    trials: int
    rng: np.random.Generator
    voice: PromptedContext | None = None
    """Present in a block of one that is played through the text form."""
    truth: Hypothesis = None
    """Given to the oracle alone."""
    episodes: int | None = None
    """How many a trial has. None where the loop is someone else's."""


def action_schema(choices: Choices) -> dict[str, Any]:
    """What a provider should enforce. Replies are still read leniently, for those that do not."""
    if 0 < len(choices.labels) <= _MAX_ENUM:
        return {"enum": sorted(choices.labels)}
    return {"pattern": choices.pattern} if choices.pattern else {}


@lru_cache(maxsize=256)
def _action_reply(choices: Choices) -> type[BaseModel]:
    return create_model(
        "Choice",
        __config__={"json_schema_extra": {"required": ["reason", "action"]}},
        reason=(str, Field(default_factory=str)),
        action=(str, Field(json_schema_extra=action_schema(choices))),
    )
