"""What the guided roles tell a provider to enforce, and a model whose reply cannot be used."""

from collections.abc import Iterable
from typing import Any

from llmpsrl.agents.context import PromptedContext, action_schema
from llmpsrl.core.errors import InvalidReply
from llmpsrl.families.text import Choices

FAULTS = "llm-psrl-guided/faults"

Narrow = dict[str, dict[str, Any]]
"""Schema keywords by the path of a field, as `Ask` takes them."""


def one_of(names: Iterable[str]) -> dict[str, Any]:
    return action_schema(Choices(tuple(set(names))))


def complain(context: PromptedContext, fault: str, *details: object) -> InvalidReply:
    return InvalidReply(context.form.prompts.macro(FAULTS, fault)(*details))
