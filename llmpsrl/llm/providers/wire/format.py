"""What a wire format consists of: a way to write a request and a way to read the response."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from llmpsrl.llm.model import Reply, Request
from llmpsrl.llm.providers.spec import ModelSpec

Sdk = Literal["openai", "anthropic"]
Json = dict[str, Any]
TokenCount = Annotated[int, Field(ge=0, le=10**9)]


@dataclass(frozen=True)
class Wire:
    sdk: Sdk | None
    """None for a format that many servers speak."""
    path: str
    write: Callable[[ModelSpec, Request], Json]
    read: Callable[[Json], Reply]
    """Counts that the server left out are 0. Raises `ValidationError`, `Unfinished`, `Overflow`."""
    headers: Callable[[ModelSpec], Mapping[str, str]] = lambda _: {}


class Unfinished(Exception):
    """The server broke off for a reason of its own, which is not the model's fault."""


class Overflow(Exception):
    """The prompt and the reply together filled the context."""


class Refused(Exception):
    """The server's policy refused this one prompt. The message is the server's own."""


class Part(BaseModel):
    """A part of a response. The SDKs validate nothing, and servers write null for absent."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class Details(Part):
    """The breakdown of a token count, in any of the three formats."""

    cached_tokens: TokenCount = 0
    cache_write_tokens: TokenCount = 0
    reasoning_tokens: TokenCount = 0
    thinking_tokens: TokenCount = 0
