"""Ask a role for a typed reply: render, replay or call, validate, and ask again if need be."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import BaseModel

from llmpsrl.core.errors import InvalidReply, NoAnswer, Stopped
from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import derive
from llmpsrl.core.text import shorten
from llmpsrl.llm.billing.journal import Journal
from llmpsrl.llm.model import Message, MockAnswer, Model, Reply, Request, Scoring
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.question import Question, T, narrowed, schema_of
from llmpsrl.llm.replies import FAULTS, BadReply, after_thinking, has_begun, is_looping, read_reply

TRIES = 3
_ECHOED_CHARACTERS = 2000
_QUOTED_REFUSAL = 200
_LARGEST_LIMIT = 32_768


class Ask(Protocol):
    async def __call__(self, question: Question[Any, T]) -> T:
        """The answer. After three bad replies this raises `NoAnswer`."""


@dataclass(frozen=True)
class Backend:
    """The model behind one role."""

    model: Model
    name: str
    output_limits: tuple[int, int]
    """The first limit, and the one that follows a cut-off. Equal if a person has set it."""
    last_limit: int = 0
    """A still larger limit, for when the others leave no room for an answer."""
    stream: str = ""
    """Backends with the same stream get the same seeds in the same places."""
    plays_world: bool = False
    """Its failures stop the run, and do not count against the agent."""
    scores: Callable[[Request], Array] | None = None
    """Gives the result of a scoring request that has been answered."""

    def larger_limit(self, cut_off: Reply, used: int, room: int, role: str) -> int | None:
        """The next output limit, or None if the model is at fault: it looped or ran on too long."""
        if is_looping(cut_off.text, room):
            return None
        first, largest = self.output_limits
        if first < largest < _LARGEST_LIMIT:
            largest = min(largest + room, _LARGEST_LIMIT)
        if used < largest:
            return largest
        answering = has_begun(cut_off.text)
        if answering and room <= used:
            return None
        if used < self.last_limit:
            return self.last_limit
        raise Stopped(
            f"{self.name}, as the {role}, reached its limit of {used:,} output tokens before it "
            f"{'finished a long' if answering else 'began its'} answer (max_tokens= and effort= "
            "set that limit and its thinking from the start).",
            max_tokens=2 * used,
        )


@dataclass
class Asker:
    """The `Ask` of one trial."""

    seed: int
    prompts: Prompts
    backends: Mapping[str, Backend]
    journal: Journal
    _limits: dict[str, int] = field(default_factory=dict)
    """A role that has needed a larger output limit keeps it: each cut-off is paid for."""

    async def __call__(self, question: Question[Any, T]) -> T:
        role, backend = question.role, self.backends[question.role]
        reply: type[BaseModel] = question.reply
        schema, schema_text = schema_of(reply, self.prompts.asks_reason(question.prompt))
        messages = prompt = self.prompts.messages(question.prompt, schema_text)
        values = {} if isinstance(question.prompt, str) else question.prompt.variables
        enforced = narrowed(schema, question.constraints) if question.constraints else schema
        failures, (first, largest) = 0, backend.output_limits
        while True:
            limit = self._limits.get(role, max(first, min(question.room, largest)))
            place = self.journal.next_place(role)
            seed = derive(self.seed, backend.stream, *place[1:]) % 2**31
            request = Request(
                messages, enforced, limit, seed, place, values, schema, question.mock, question.room
            )
            earlier = self.journal.find(request)
            answer = earlier.reply if earlier else await backend.model.complete(request)
            if answer.ending == "cut-off" and not (earlier and earlier.fault):
                used = earlier.max_tokens if earlier else limit
                larger = backend.larger_limit(answer, used, question.room, role)
                if larger is not None:
                    self._limits[role] = larger
                    continue
            try:
                return question.read(read_reply(self._text_of(answer), reply))
            except InvalidReply as invalid:
                fault = (
                    invalid.worded(self.prompts) if isinstance(invalid, BadReply) else str(invalid)
                )
            # A conversation that holds a refusal goes on being refused, so that one starts again.
            # Runs that are older than `FAULTS` quoted it back, and must replay as they were stored.
            afresh = answer.ending == "refused" and FAULTS in self.prompts.sources
            if afresh:
                fault = f"{fault} {shorten(answer.text, _QUOTED_REFUSAL)}".strip()
            if not (earlier and earlier.fault):
                self.journal.reject(place, fault)
            # A resumed run gives the world's roles fresh tries.
            failures += not (backend.plays_world and earlier)
            if failures == TRIES:
                raise _failure(backend, role, fault)
            messages = prompt if afresh else (*prompt, *self._correction(answer, fault))

    async def score(self, role: str, prompt: str, scoring: Scoring, mock: MockAnswer) -> Array:
        """The log-probability of each reply, `(options, endings)`."""
        backend, place = self.backends[role], self.journal.next_place(role)
        messages = (Message("system", ""), Message("user", prompt))
        request = Request(messages, {}, 1, 0, place, mock_answer=mock, scoring=scoring)
        if not self.journal.find(request):
            await backend.model.complete(request)
        assert backend.scores is not None
        return backend.scores(request)

    def _text_of(self, answer: Reply) -> str:
        if answer.ending != "complete":
            raise InvalidReply(self._say(answer.ending.replace("-", "_"))())
        return answer.text

    def _correction(self, answer: Reply, fault: str) -> tuple[Message, Message]:
        said = after_thinking(answer.text)[-_ECHOED_CHARACTERS:] or "..."
        return Message("assistant", said), Message("user", self._say("ask_again")(fault))

    def _say(self, macro: str) -> Callable[..., str]:
        return self.prompts.macro("shared/replies", macro)


def _failure(backend: Backend, role: str, fault: str) -> Exception:
    if not backend.plays_world:
        return NoAnswer(f"The {role} gave no usable reply in {TRIES} tries. {fault}")
    return Stopped(f"{backend.name} gave no usable reply as the {role}: {fault}")
