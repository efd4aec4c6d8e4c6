"""The one-method interface of a language model, and the values that cross it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from llmpsrl.core.errors import Stopped

Ending = Literal["complete", "cut-off", "refused"]
OPTION = "\0option\0"


class Place(NamedTuple):
    """Where in a run a call is made. Equal prompts in different places are different draws."""

    entry: int = 0
    trial: int = 0
    episode: int = 0
    step: int = 0
    role: str = ""
    attempt: int = 0


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    text: str


class MockCall(NamedTuple):
    """What the mock gives to the function that answers for it."""

    rng: np.random.Generator
    fault: str | None
    """A planted fault, which an audit should find."""
    any_valid: Callable[[], Any]
    """Draws JSON that fits the reply's schema."""


MockAnswer = Callable[[MockCall], Any]


class Scoring(NamedTuple):
    """Replies whose log-probabilities are wanted: one for each option and each ending."""

    pattern: str
    """The reply, with `OPTION` where the option goes."""
    options: Sequence[str]
    endings: tuple[str, ...]

    def replies(self) -> list[str]:
        return [self.pattern.replace(OPTION, o) + end for o in self.options for end in self.endings]


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    """A system message, which is the same from call to call and so worth caching, then turns."""
    schema: Mapping[str, Any]
    """The reply's JSON schema, which may be narrowed for this one call."""
    max_tokens: int
    seed: int
    """Below 2**31."""
    place: Place = field(default_factory=Place)
    values: Mapping[str, Any] = field(default_factory=dict)
    """The variables that the prompt was rendered from, for a function that plays a role."""
    stable_schema: Mapping[str, Any] | None = None
    """The schema that the system message states, for providers that limit new schemas."""
    mock_answer: MockAnswer | None = None
    room: int = 0
    """The tokens that a right reply may need, where that can be many."""
    scoring: Scoring | None = None
    """If set, the reply's text is a JSON list of log-probabilities. Only `hf:` and the mock can."""


@dataclass(frozen=True)
class Usage:
    """Token counts. `cache_read` and `cache_write` are parts of `input`; `thinking` of `output`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    thinking: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True)
class Reply:
    text: str
    """The answer, without any thinking that the provider returns apart from it."""
    usage: Usage
    served_model: str
    ending: Ending = "complete"
    cost: float | None = None
    """US dollars, where the provider itself states them."""
    thinking: str = ""
    """The thinking that the provider returns apart from the answer. It is only shown."""


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Make one attempt. Raises `Transient` if another may succeed, else `Stopped`."""
        ...


class Transient(Exception):
    """An attempt failed, and a later one may succeed."""

    def __init__(
        self,
        reason: str,
        *,
        retry_after: float | None = None,
        rate_limited: bool = False,
        maybe_billed: bool = False,
    ) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.maybe_billed = maybe_billed
        """The provider may have done the work, so the attempt stays charged."""


class ProviderStopped(Stopped):
    """A model cannot serve more calls. Its trials stop, and other models' go on."""

    def __init__(self, reason: str, *, maybe_billed: bool = False) -> None:
        super().__init__(reason)
        self.maybe_billed = maybe_billed


class QuotaSpent(ProviderStopped):
    """No call to this model can succeed today, so those that wait for their turn stop too."""


def estimate_tokens(text: str) -> int:
    """A rough token count, for estimates and for servers that report no usage."""
    return len(text.encode(errors="replace")) * 2 // 7 + 1
