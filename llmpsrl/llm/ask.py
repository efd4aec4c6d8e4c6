"""Ask a role for a typed reply: render, replay or call, validate, and ask again if need be."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from llmpsrl.core.errors import InvalidReply, NoAnswer, Stopped
from llmpsrl.core.seeds import derive
from llmpsrl.llm.journal import Journal
from llmpsrl.llm.model import Message, Model, Place, Reply, Request
from llmpsrl.llm.prompts import Prompts
from llmpsrl.llm.replies import read_reply

ReplyT = TypeVar("ReplyT", bound=BaseModel)
T = TypeVar("T")

TRIES = 3
_ECHOED_CHARACTERS = 2000


class Ask(Protocol):
    async def __call__(
        self, template: str, reply: type[ReplyT], read: Callable[[ReplyT], T], **values: Any
    ) -> T:
        """`read` of the reply to `template`, such as `llm-psrl/sampler`, whose role is its stem.

        A role's further templates add a hyphen and a word to the stem. The value `_narrow` gives
        keywords, by the path of a field, that a provider may enforce but the prompt leaves out.

        `read` raises `InvalidReply` to have the role asked again. After three bad replies this
        raises `NoAnswer`. Values whose names start with `_` are for the mock, not the template.
        """
        ...


@dataclass(frozen=True)
class Backend:
    """The model behind one role."""

    model: Model
    name: str
    output_limits: tuple[int, int]
    """The first limit, and the one that follows a cut-off."""
    thinking_limit: int = 0
    """A still larger limit, for when thinking alone uses up the others."""
    stream: str = ""
    """Backends with the same stream get the same seeds in the same places."""
    scored: bool = True
    """False for a role that plays the world, whose failures must not count against the agent."""


@dataclass
class Asker:
    """The `Ask` of one trial. The runner keeps `episode` and `step` current."""

    entry: int
    trial: int
    seed: int
    prompts: Prompts
    backends: Mapping[str, Backend]
    journal: Journal
    episode: int = 0
    step: int = 0
    _attempts: Counter[tuple[int, int, str]] = field(default_factory=Counter)

    async def __call__(
        self, template: str, reply: type[ReplyT], read: Callable[[ReplyT], T], **values: Any
    ) -> T:
        role = template.rpartition("/")[2].partition("-")[0]
        backend = self.backends[role]
        schema, schema_text = _schema(reply)
        messages = prompt = self.prompts.messages(template, schema_text, values)
        values["_template"] = template
        narrow = _narrowed(schema, values["_narrow"]) if values.get("_narrow") else None
        limit, strikes = backend.output_limits[0], 0
        while True:
            place = self._next_place(role)
            seed = derive(self.seed, backend.stream, *place[1:]) % 2**31
            request = Request(messages, narrow or schema, limit, seed, place, values, schema)
            earlier = self.journal.find(request)
            answer = earlier.reply if earlier else await backend.model.complete(request)
            try:
                return read(read_reply(self._text_of(answer), reply))
            except InvalidReply as invalid:
                fault = str(invalid)
            if not (earlier and earlier.fault):
                self.journal.reject(place, fault)
            used = earlier.max_tokens if earlier else limit
            if larger := _larger_limit(answer, used, backend, role):
                limit = larger
                continue
            # A resumed run gives the world's roles fresh tries.
            strikes += backend.scored or not earlier
            if strikes == TRIES:
                raise _failure(backend, role, fault)
            messages = (*prompt, *self._correction(answer, fault))

    def _next_place(self, role: str) -> Place:
        self._attempts[key := (self.episode, self.step, role)] += 1
        return Place(self.entry, self.trial, *key, self._attempts[key] - 1)

    def _text_of(self, answer: Reply) -> str:
        if answer.ending != "complete":
            raise InvalidReply(self._say(answer.ending.replace("-", "_"))())
        return answer.text

    def _correction(self, answer: Reply, fault: str) -> tuple[Message, Message]:
        said = _visible(answer)[-_ECHOED_CHARACTERS:] or "..."
        return Message("assistant", said), Message("user", self._say("ask_again")(fault))

    def _say(self, macro: str) -> Callable[..., str]:
        return self.prompts.macro("shared/replies", macro)


def _visible(answer: Reply) -> str:
    return answer.text.rpartition("</think>")[2].partition("<think>")[0].strip()


def _larger_limit(answer: Reply, used: int, backend: Backend, role: str) -> int | None:
    """Our own limit is not the model's fault, unless the answer itself runs on past the largest."""
    if answer.ending != "cut-off":
        return None
    if used < backend.output_limits[1]:
        return backend.output_limits[1]
    if _visible(answer):
        return None
    if used < backend.thinking_limit:
        return backend.thinking_limit
    raise Stopped(
        f"{backend.name} used all {used:,} output tokens on thinking, as the {role}. Resume with "
        "a larger --max-tokens, or start a run with a lower effort= or a larger max_tokens=."
    )


def _failure(backend: Backend, role: str, fault: str) -> Exception:
    if backend.scored:
        return NoAnswer(f"The {role} gave no usable reply in {TRIES} tries. {fault}")
    return Stopped(f"{backend.name} gave no usable reply as the {role}: {fault} Resume to retry.")


@lru_cache(maxsize=512)
def _schema(reply: type[BaseModel]) -> tuple[dict[str, Any], str]:
    """The schema to enforce, closed so that no model runs on with more keys, and its text."""
    schema = _untitled(reply.model_json_schema())
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    for part in (schema, *schema.get("$defs", {}).values()):
        part["additionalProperties"] = False
    return schema, text


def _narrowed(schema: dict[str, Any], keywords: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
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
    """Pydantic titles every field with its own name, which only costs tokens."""
    if isinstance(node, list):
        return [_untitled(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = ((key, value) for key, value in node.items() if key != "title" or type(value) is not str)
    return {key: _untitled(value) for key, value in kept}
