"""An explorer's observations, decisions and belief. Each is stored as JSON before it is used."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, NonNegativeInt, field_validator

from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options
from llmpsrl.families.family import Reward
from llmpsrl.runs.store.writer import RunWriter

MAX_TEXT = 100_000
MAX_ACTIONS = 10_000


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Text = Annotated[str, Field(max_length=MAX_TEXT)]
Filled = Annotated[Text, AfterValidator(_filled)]
Actions = Annotated[tuple[Filled, ...], Field(min_length=1, max_length=MAX_ACTIONS)]


class ActionRequest(Options):
    situation: Text = ""
    actions: Actions | None = None
    """None allows any text."""

    @field_validator("actions", mode="before")
    @classmethod
    def _ordered(cls, actions: Any) -> Any:
        return sorted(actions, key=str) if isinstance(actions, set | frozenset) else actions


class Decision(Options):
    """An action, with what is needed to give feedback on it later."""

    id: int
    action: str
    situation: str
    hypothesis: str
    """The draw from the belief under which the action is best."""
    reason: str


class Observation(Options):
    """An action that was taken, and what came of it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Filled
    reward: Reward
    situation: Text = ""
    outcome: Text = ""
    id: Text | None = None
    """Observations with the same id count once."""


class BeliefProgress(Options):
    belief: str | None = None
    """None until the prior is first changed."""
    learnt: NonNegativeInt = 0
    """How many observations the belief holds. They are learnt in order."""
    discarded: tuple[int, ...] = ()


class ExplorerState:
    """The state in memory. The file is written first, so a failed write changes neither."""

    def __init__(self, store: RunWriter) -> None:
        self.store = store
        store.sync_every_commit()
        self._counter: int = store.meta("counter") or 0
        self.progress = BeliefProgress.model_validate(store.meta("progress") or {})
        self.decisions = {row["id"]: Decision(**row) for row in self._rows("decision")}
        batches = self._rows("observations")
        self.observations = [Observation(**row) for rows in batches for row in rows]
        self.times_tried = Counter(each.action for each in self.observations)
        self._by_id = {each.id: each for each in self.observations if each.id}

    def next_number(self) -> int:
        """A number that is unique in the journal. It also seeds the calls made under it."""
        self.store.set_meta("counter", self._counter + 1)
        self._counter += 1
        return self._counter

    def log(self, kind: str, value: object) -> None:
        self.store.add_input(0, 0, kind, self.next_number(), value)

    def add_decision(self, decision: Decision) -> None:
        self.log("decision", decision.model_dump())
        self.decisions[decision.id] = decision

    def decision(self, given: Decision | int | str) -> Decision:
        number = str(given.id if isinstance(given, Decision) else given)
        found = self.decisions.get(int(number)) if number.isdecimal() else None
        if found is None or (isinstance(given, Decision) and given != found):
            raise BadInput(
                f"{self.store.folder} made no such decision. Pass what `act` returned, or its id; "
                "add other actions with `remember`."
            )
        return found

    def pending(self) -> list[Decision]:
        return [each for each in self.decisions.values() if feedback_id(each) not in self._by_id]

    def add_observations(self, observations: Sequence[Observation]) -> None:
        """Add all of the observations, or none if one conflicts with an earlier one."""
        new: list[Observation] = []
        named: dict[str, Observation] = {}
        for observation in observations:
            key = observation.id or ""
            earlier = self._by_id.get(key) or named.get(key)
            if earlier and earlier != observation:
                raise BadInput(
                    f"'{key}' has been observed already, with other values (reward "
                    f"{earlier.reward:g}). To correct what was learnt, edit the belief."
                )
            if not earlier:
                new.append(observation)
                named.update({key: observation} if key else {})
        if new:
            self.log("observations", [observation.model_dump() for observation in new])
        self.observations += new
        self.times_tried.update(each.action for each in new)
        self._by_id |= named

    def unlearnt(self, limit: int | None = None) -> dict[int, Observation]:
        """By position, oldest first."""
        positions = range(self.progress.learnt, len(self.observations))
        kept = (at for at in positions if at not in self.progress.discarded)
        return {at: self.observations[at] for at in islice(kept, limit)}

    def discard(self, observation: Observation) -> None:
        positions = [at for at, each in self.unlearnt().items() if each == observation]
        if not positions:
            raise BadInput("Only an observation that is still `unlearnt` can be discarded.")
        self.advance(discarded=(*self.progress.discarded, positions[0]))

    def advance(self, **changes: object) -> None:
        """The belief and what it has learnt are one write, so a crash counts nothing twice."""
        progress = self.progress.model_copy(update=changes)
        self.store.set_meta("progress", progress.model_dump())
        self.progress = progress

    def _rows(self, kind: str) -> list[Any]:
        return [row for _, row in sorted(self.store.inputs(0, 0, kind).items())]


def feedback_id(decision: Decision) -> str:
    return f"decision {decision.id}"
