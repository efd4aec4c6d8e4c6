"""A trial's journal: it replays what is already stored, and stores the rest in order."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import Any

from llmpsrl.core.errors import Stopped
from llmpsrl.core.text import shorten
from llmpsrl.families.family import StepLost
from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Message, Place, Request
from llmpsrl.runs.events import Answered, Asking, Listener, Noted, Rejected, TrialEvent, ignore
from llmpsrl.runs.store.writer import RunWriter


class Diverged(Stopped):
    def __init__(self, trial: int, cause: str) -> None:
        super().__init__(
            f"Trial {trial + 1} no longer replays as it was journalled: {cause}. Undo the change "
            "to the code, or resume with --restart-unfinished to play unfinished trials anew."
        )


class CaughtUp(Stopped):
    """A replay has reached the end of the journal."""


@dataclass
class TrialJournal:
    store: RunWriter
    entry: int
    trial: int
    listener: Listener = ignore
    before_new: Callable[[], None] = lambda: None
    """Called before anything is paid for or done to the real world. It may raise to stop that."""
    world_roles: Collection[str] = ()

    def __post_init__(self) -> None:
        self._earlier = {call.place: call for call in self.store.calls(self.entry, self.trial)}
        self._outcomes = self.store.inputs(self.entry, self.trial, "world")
        self._now = (0, 0)
        self._attempts: Counter[tuple[int, int, str]] = Counter()
        self._calls = self._events = self._position = 0

    def move_to(self, episode: int, step: int) -> None:
        self._now = (episode, step)

    def next_place(self, role: str) -> Place:
        self._attempts[key := (*self._now, role)] += 1
        return Place(self.entry, self.trial, *key, self._attempts[key] - 1)

    def record(self, kind: type[TrialEvent], *values: Any) -> None:
        event = kind(self.entry, self.trial, *self._now, *values)
        self.store.add_event(self._events, event, self._calls)
        self._events += 1
        self.listener(event)

    def note(self, topic: str, text: str) -> None:
        self.record(Noted, topic, text)

    def find(self, request: Request) -> Call | None:
        place, call = request.place, self._earlier.get(request.place)
        if call and call.messages != request.messages:
            cause = _difference(call.messages, request.messages)
            raise Diverged(self.trial, f"the {place.role}'s prompt {cause}")
        if call:
            return self._replay(place)
        if self._earlier:
            raise Diverged(self.trial, f"it makes a new call to the {place.role}")
        self.before_new()
        self.listener(Asking(place))
        return None

    def _replay(self, place: Place) -> Call:
        call = self._earlier.pop(place)
        self._calls += 1
        self.listener(Answered(call, replayed=True))
        return call

    def charge(self, place: Place, model: str, worst: Spend, cost: float | None) -> int:
        return self.store.charge(place, model, worst, cost)

    def refund(self, charge: int) -> None:
        self.store.refund(charge)

    def settle(self, charge: int | None, call: Call, spend: Spend) -> None:
        self.store.settle(charge, call, spend)
        self._calls += 1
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
                self._store_outcome(position, None)
            return self._store_outcome(position, await produce())
        earlier = self._outcomes.pop(position)
        if live:
            self._replay_world()
        if live and earlier is None:
            raise StepLost("A live step was interrupted, and is not taken again.")
        if not live and (again := await produce()) != earlier:
            was, now = (shorten(repr(outcome), 60) for outcome in (earlier, again))
            raise Diverged(self.trial, f"the task returned {was} then and {now} now")
        return earlier

    def _replay_world(self) -> None:
        """Replay the world's calls of a live step, since the step itself is not taken again."""
        while (place := next(iter(self._earlier), None)) and place.role in self.world_roles:
            if (place.episode, place.step) != self._now:
                break
            self._replay(self.next_place(place.role))

    def _store_outcome(self, position: int, outcome: Any) -> Any:
        self.store.add_input(self.entry, self.trial, "world", position, outcome)
        return outcome


def _difference(was: tuple[Message, ...], now: tuple[Message, ...]) -> str:
    old, new = ("\n".join(message.text for message in each).split("\n") for each in (was, now))
    for before, after in zip(old, new, strict=False):
        if before != after:
            return f"had the line '{shorten(before, 60)}' and now has '{shorten(after, 60)}'"
    return "has changed in length"
