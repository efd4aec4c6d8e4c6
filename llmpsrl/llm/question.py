"""What a role asks a model, as one value, and the JSON schema of the reply."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from llmpsrl.core.protocols import Phase
from llmpsrl.llm.model import MockAnswer

ReplyT = TypeVar("ReplyT", bound=BaseModel)
T = TypeVar("T")
SchemaConstraints = Mapping[str, Mapping[str, Any]]
_MAX_ENUM = 250


@dataclass(frozen=True)
class Role:
    """One step of an agent's or a task's work. Each role can have its own model."""

    name: str
    phase: Phase = "act"
    summary: str = "answers"
    """What it does, in words that follow "the NAME"."""
    _: KW_ONLY
    templates: tuple[str, ...] = ()
    """The templates that its questions use. A run stores them."""
    each_step: bool | None = None
    """Whether it is asked at every step or once an episode. By default its phase decides."""
    weighs: bool = False
    """Whether it may ask a model to weigh options."""
    prompted: bool = True
    """False if code does it."""
    doer: str = "model"
    """Who does it, in words for a report."""

    def by_code(self, doer: str = "code") -> "Role":
        return Role(self.name, self.phase, self.summary, prompted=False, doer=doer)

    def calls(self, horizon: int) -> int:
        """The number of model calls in one episode."""
        each_step = self.phase == "act" if self.each_step is None else self.each_step
        return self.prompted * (horizon if each_step else 1)


class Template:
    """A prompt that is rendered from the template `name` with these variables."""

    def __init__(self, name: str, /, **variables: Any) -> None:
        self.name, self.variables = name, variables


@dataclass(frozen=True)
class Question(Generic[ReplyT, T]):
    role: str
    prompt: Template | str
    """A string is sent as written."""
    reply: type[ReplyT]
    read: Callable[[ReplyT], T]
    """Turns the reply into the answer. It raises `InvalidReply` to have the role asked again."""
    constraints: SchemaConstraints = field(default_factory=dict)
    """Schema keywords that a provider may enforce and the prompt leaves out, by a field's path."""
    room: int = 0
    """The tokens that a right reply may need, where that can be many."""
    mock: MockAnswer | None = None
    """The mock's reply. By default it is any value that fits the schema."""


def one_of(names: Iterable[str]) -> dict[str, Any]:
    """A constraint to these names, in their order, unless they are too many to enforce."""
    distinct = list(dict.fromkeys(names))
    return {"enum": distinct} if 0 < len(distinct) <= _MAX_ENUM else {}


@lru_cache(maxsize=512)
def schema_of(reply: type[BaseModel], reason: bool | None = None) -> tuple[dict[str, Any], str]:
    """The schema to enforce, closed so that no model runs on with more keys, and its text.

    `reason` puts a field of that name first, or takes it out. None leaves the reply as it is.
    """
    schema = _untitled(reply.model_json_schema())
    if reason is not None:
        fields = {name: field for name, field in schema["properties"].items() if name != "reason"}
        schema["properties"] = {"reason": {"type": "string"}, **fields} if reason else fields
        required = [name for name in schema.get("required", ()) if name != "reason"]
        schema["required"] = ["reason"] * reason + required
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    for part in (schema, *schema.get("$defs", {}).values()):
        part["additionalProperties"] = False
    return schema, text


def narrowed(schema: dict[str, Any], keywords: SchemaConstraints) -> dict[str, Any]:
    """A path is field names joined by dots, with `*` for the items of a list."""
    narrow = copy.deepcopy(schema)
    for path, added in keywords.items():
        node = narrow
        for name in path.split("."):
            node = node["items"] if name == "*" else node["properties"][name]
            if "$ref" in node:
                node = narrow["$defs"][node["$ref"].rpartition("/")[2]]
        node.update(added)
    return narrow


def _untitled(node: Any) -> Any:
    """Remove the titles that pydantic gives every field, which only cost tokens."""
    if isinstance(node, list):
        return [_untitled(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = ((key, value) for key, value in node.items() if key != "title" or type(value) is not str)
    return {key: _untitled(value) for key, value in kept}
