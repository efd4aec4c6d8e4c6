"""A single game in progress: one trial that a person can follow, pause, step through and edit."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from llmpsrl.core.errors import BadInput
from llmpsrl.llm.model import Place
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Answered, Asking, Event, Finished, Rejected, TrialEvent
from llmpsrl.runs.play.recorder import Turn
from llmpsrl.runs.run import Run
from llmpsrl.tui.state.background_run import BackgroundRun
from llmpsrl.tui.state.trial import TrialState, reference_entry

_POLL_SECONDS = 0.02
"""How often a held turn checks whether it may start."""


def seconds_per_turn(experiment: Experiment) -> float:
    """A pace that is slow enough to read with few turns, and fast with hundreds."""
    turns = experiment.episodes * (experiment.traits.horizon + 2)
    return min(1.1, max(0.15, 25 / turns))


class Game:
    def __init__(
        self, opening: Callable[[], Run], pace: float, *, paused: bool, earlier: "Game | None"
    ) -> None:
        """`earlier` is the same game before it stopped, whose turns are not waited for again."""
        self.pace, self.paused = pace, paused
        self.held: Turn | None = None
        """The turn that is waiting to start."""
        self.role: str | None = None
        """The role that is at work, or is next."""
        self.since = time.monotonic()
        self.over = False
        """Whether the run had closed at the last `catch_up`."""
        self.episode = 0
        self.editable = False
        self.rejection = ""
        self.typed_secret: str | None = earlier.typed_secret if earlier else None
        self.trial: TrialState | None = None
        self._reference: list[float] | None = earlier._reference if earlier else None
        self._seen_turns = earlier._turns if earlier else 0
        self._turns: int = 0
        self._steps_asked = self._steps_taken = 0
        self._turn_seconds = self._released = 0.0
        self._events: deque[Event | Turn] = deque()
        self.run = BackgroundRun(opening, self._events.append, self._gate)

    async def opened(self) -> TrialState:
        experiment = await self.run.opened()
        self._turn_seconds = seconds_per_turn(experiment)
        self.trial = TrialState(experiment, experiment.entries[0], self._reference)
        return self.trial

    def step(self) -> None:
        """Pause, or if already paused let one role take its turn."""
        if self.paused:
            self._steps_asked = self._steps_taken + 1
        self.paused = True

    def edit_belief(self, text: str) -> None:
        """Raises `BadInput` for text that the agent cannot take."""

        def edit() -> None:
            if not (self.held and self.held.edit_belief):
                raise BadInput("The game has moved on. Pause it, then edit the belief.")
            self.held.edit_belief(text)

        self.run.call(edit)

    def catch_up(self) -> bool:
        """Apply the events since the last call, and return whether there were any."""
        self.over = self.run.over.is_set()
        trial, count = self.trial, len(self._events)
        if trial is None:
            return False
        for _ in range(count):
            match event := self._events.popleft():
                case Turn(phase=phase):
                    self.episode = event.episode
                    self.editable = event.edit_belief is not None
                    roles = (role for role, due in trial.entry.phases.items() if due == phase)
                    self.role, self.since, self.rejection = next(roles, None), time.monotonic(), ""
                case Asking(Place(entry=0) as place):
                    self.role, self.since = place.role, time.monotonic()
                case Answered(call) if call.place.entry == 0:
                    trial.receive(call)
                case Rejected(Place(entry=0), fault):
                    self.rejection = fault
                case Finished(entry, scores) if entry == reference_entry(trial.experiment):
                    trial.reference = self._reference = scores.regret[0].tolist()
                case TrialEvent(entry=0):
                    trial.receive(event)
        return count > 0

    async def _gate(self, turn: Turn) -> None:
        """Runs on the run's loop. The time that a model takes counts towards the pause."""
        if turn.entry:  # The control plays unseen.
            return
        self._events.append(turn)
        self._turns += 1
        if self._turns < self._seen_turns:
            return
        self.held = turn
        try:
            while not self._may_go():
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self.held, self._released = None, time.monotonic()

    def _may_go(self) -> bool:
        if self._steps_taken < self._steps_asked:
            self._steps_taken += 1
            return True
        if self.trial is None or self.paused:
            return False
        return time.monotonic() >= self._released + self._turn_seconds * self.pace
