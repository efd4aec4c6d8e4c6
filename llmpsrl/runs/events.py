"""The events that a run announces. The command line, the TUI and the store listen to them.

A `TrialEvent` records what happened in a textual trial, and is stored so that it can be replayed.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from llmpsrl.core.protocols import Array
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Place


@dataclass(frozen=True)
class TrialEvent:
    entry: int
    trial: int
    episode: int
    step: int


@dataclass(frozen=True)
class TrialBegan(TrialEvent):
    description: str
    scene: dict[str, Any]
    """See `TextForm.scene`."""


@dataclass(frozen=True)
class Noted(TrialEvent):
    topic: str
    """belief, weights, hypothesis, reason, advice or warning, from the agent; exact, for the exact
    posterior; edit, for a belief that a person wrote."""
    text: str


@dataclass(frozen=True)
class Stepped(TrialEvent):
    state: str
    action: str
    observation: str
    reward: float
    regret: float | None
    sketch: dict[str, Any] = field(default_factory=dict)
    """See `TextForm.sketch`."""


@dataclass(frozen=True)
class Abandoned(TrialEvent):
    """An episode ended early, because there was no usable action."""

    reason: str
    regret: float | None


@dataclass(frozen=True)
class TrialEnded(TrialEvent):
    solved: bool
    truth: str | None
    """The hidden instance in words."""


@dataclass(frozen=True)
class Asking:
    """A call to a role's model is about to be made."""

    place: Place


@dataclass(frozen=True)
class Answered:
    call: Call
    replayed: bool = False
    """Whether the reply came from the journal, at no new cost."""


@dataclass(frozen=True)
class Rejected:
    place: Place
    fault: str


@dataclass(frozen=True)
class Waiting:
    """An attempt failed and will be made again."""

    place: Place
    seconds: float
    reason: str

    def __str__(self) -> str:
        return f"Trying again in {self.seconds:.1f} s: {self.reason}"


@dataclass(frozen=True, eq=False)
class Scores:
    """Finished trials of one entry, in order."""

    trials: Array
    """Their numbers."""
    regret: Array
    """`(trials, episodes)`, for each episode alone. NaN where the task has no known optimum."""
    reward: Array
    """`(trials, episodes)`."""
    abandoned: Array
    """`(trials,)`: how many episodes ended early because there was no usable action."""
    edited: Array
    """`(trials,)`: true if a person changed the belief."""


@dataclass(frozen=True)
class Finished:
    entry: int
    scores: Scores


@dataclass(frozen=True)
class Halted:
    """An entry's trials have stopped. They can be resumed."""

    entry: int
    reason: str


@dataclass(frozen=True)
class Notice:
    text: str


Event = TrialEvent | Asking | Answered | Rejected | Waiting | Finished | Halted | Notice
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener that does nothing."""


def log(event: Event) -> None:
    """The listener that sends retries and notices to the `llmpsrl` logger."""
    if isinstance(event, Waiting):
        logging.getLogger("llmpsrl").warning("%s", event)
    elif isinstance(event, Notice):
        logging.getLogger("llmpsrl").info("%s", event.text)
