"""A trial's journal: what it has already been told is replayed, and the rest is written down."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from llmpsrl.core.errors import Stopped
from llmpsrl.core.text import shorten
from llmpsrl.families.family import StepLost
from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Message, Place, Request
from llmpsrl.runs.events import Answered, Asking, Listener, Rejected
from llmpsrl.runs.store.writer import RunWriter


class Diverged(Stopped):
    def __init__(self, trial: int, cause: str) -> None:
        super().__init__(
            f"Trial {trial + 1} no longer replays as it was journalled: {cause}. Undo the change "
            "to the code, or resume with --restart-unfinished to play unfinished trials anew."
        )


class CaughtUp(Exception):
    """A rehearsal has reached the end of the journal."""


@dataclass
class TrialJournal:
    store: RunWriter
    entry: int
    trial: int
    listener: Listener
    before_new: Callable[[], None]
    """Called before anything is paid for or done to the real world. It may raise to stop that."""
    _earlier: dict[Place, Call] = field(init=False)
    _outcomes: dict[int, Any] = field(init=False)
    _position: int = 0

    def __post_init__(self) -> None:
        self._earlier = {call.place: call for call in self.store.calls(self.entry, self.trial)}
        self._outcomes = self.store.inputs(self.entry, self.trial, "world")

    def find(self, request: Request) -> Call | None:
        call = self._earlier.pop(request.place, None)
        if call and call.messages != request.messages:
            cause = _difference(call.messages, request.messages)
            raise Diverged(self.trial, f"the {request.place.role}'s prompt {cause}")
        if call is None:
            if self._earlier:
                raise Diverged(self.trial, f"it makes a new call to the {request.place.role}")
            self.before_new()
        self.listener(Answered(call, replayed=True) if call else Asking(request.place))
        return call

    def charge(self, place: Place, model: str, worst: Spend, cost: float | None) -> int:
        return self.store.charge(place, model, worst, cost)

    def refund(self, charge: int) -> None:
        self.store.refund(charge)

    def settle(self, charge: int | None, call: Call, spend: Spend) -> None:
        self.store.settle(charge, call, spend)
        self.listener(Answered(call))

    def reject(self, place: Place, fault: str) -> None:
        self.store.reject(place, fault)
        self.listener(Rejected(place, fault))

    async def journalled(
        self, produce: Callable[[], Awaitable[Any]], *, live: bool, placeholder: Any
    ) -> Any:
        position, self._position = self._position, self._position + 1
        if position not in self._outcomes:
            self.before_new()
            if live:
                self._record(position, None)
            return self._record(position, await produce())
        earlier = self._outcomes.pop(position)
        if live and earlier is None:
            raise StepLost("A live step was interrupted, and is not taken again.")
        if not live and (again := await produce()) != earlier:
            was, now = (shorten(repr(outcome), 60) for outcome in (earlier, again))
            raise Diverged(self.trial, f"the task returned {was} then and {now} now")
        return earlier

    def _record(self, position: int, outcome: Any) -> Any:
        self.store.add_input(self.entry, self.trial, "world", position, outcome)
        return outcome


def _difference(was: tuple[Message, ...], now: tuple[Message, ...]) -> str:
    old, new = ("\n".join(message.text for message in each).split("\n") for each in (was, now))
    for before, after in zip(old, new, strict=False):
        if before != after:
            return f"had the line '{shorten(before, 60)}' and now has '{shorten(after, 60)}'"
    return "has changed in length"
