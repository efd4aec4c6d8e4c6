"""Spend a capped budget on whole trials, in index order.

A trial starts only if the budget should cover it and all before it. If calls then cost more
than expected, later trials are held until earlier ones are done.
"""

from typing import Any

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.llm.billing.budget import Budget, Spend
from llmpsrl.llm.billing.journal import Call
from llmpsrl.llm.model import Usage
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.play.backends import meter_of

_GUESSED_CALL = Usage(input=1000, output=500)


class _Trend:
    """What an entry's calls cost: a least-squares line over episodes, since prompts may grow."""

    def __init__(self, guess: Spend) -> None:
        self._calls = self._episodes = self._squares = 0
        self._spent = self._products = Spend()
        self.add(0, guess)

    def __bool__(self) -> bool:
        return bool(self._spent)

    def add(self, episode: int, spend: Spend) -> None:
        self._calls += 1
        self._episodes += episode
        self._squares += episode * episode
        self._spent += spend
        self._products += spend * episode

    def at(self, episodes: Array) -> Array:
        """The dollars and tokens of a call in each of `episodes`, `(episodes, 2)`."""
        spent, products = (np.array([s.dollars, s.tokens]) for s in (self._spent, self._products))
        mean, middle = spent / self._calls, self._episodes / self._calls
        spread = self._squares - self._episodes * middle
        slope = np.maximum(products - middle * spent, 0) / max(spread, 1)
        expected: Array = mean + np.maximum(episodes - middle, 0)[:, None] * slope
        return expected


class Admission:
    def __init__(self, experiment: Experiment, budget: Budget) -> None:
        self._experiment, self._budget = experiment, budget
        self._trends = []
        for entry in experiment.entries:
            models = [*entry.roles.values(), *experiment.world.values()]
            meters = (meter_of(model, experiment.limits) for model in models)
            guess = sum((meter.expected(_GUESSED_CALL) for meter in meters), Spend())
            self._trends.append(_Trend(guess * (1 / max(1, len(models)))))
        self._made: dict[tuple[int, int], int] = {}
        """The calls so far of each running (entry, trial), in the order in which they began."""
        self._paces: dict[tuple[int, int], float] = {}
        """Each one's mean calls an episode. A user's agent may make more than it declares."""
        self._held: set[tuple[int, int]] = set()
        self._unreviewed = 0

    def is_capped(self, entry: int) -> bool:
        return bool(self._trends[entry])

    def holds(self, entry: int, trial: int) -> bool:
        return (entry, trial) in self._held

    def admit(self, entry: int, trial: int) -> bool:
        if not self.is_capped(entry):
            return True
        self._made[entry, trial] = 0
        self._review()
        if self.holds(entry, trial):
            self.ended(entry, trial)
        return (entry, trial) in self._made

    def answered(self, call: Call) -> None:
        entry, trial, episode = call.place[:3]
        if (entry, trial) in self._made:
            meter = meter_of(call.model, self._experiment.limits)
            self._trends[entry].add(episode, meter.spend(call.cost, call.reply.usage.total))
            self._made[entry, trial] += 1
            self._paces[entry, trial] = self._made[entry, trial] / (episode + 1)
            self._unreviewed += 1
            # A review reads every running trial, so more of them are reviewed less often.
            if 4 * self._unreviewed >= len(self._made) - len(self._held):
                self._review()

    def ended(self, entry: int, trial: int) -> None:
        self._paces.pop((entry, trial), None)
        if self._made.pop((entry, trial), None) is not None:
            self._review()

    def _review(self) -> None:
        """Hold the trials that the budget may not cover. The first runs on, to use up the cap."""
        self._unreviewed, running = 0, list(self._made)
        entries = np.array([entry for entry, _ in running])
        made, owed = np.array(list(self._made.values())), np.zeros((len(running), 2))
        paces = np.array([self._paces.get(trial, 0) for trial in running])
        for entry in set(entries.tolist()):
            rows, declared = entries == entry, self._experiment.entries[entry].calls
            calls = np.maximum(declared, paces[rows] * self._experiment.episodes)
            left = np.maximum(calls - made[rows], 1)
            halfway = self._experiment.episodes * (1 - left / calls / 2)
            owed[rows] = left[:, None] * self._trends[entry].at(halfway)
        room = self._budget.room
        over: Any = ((owed.cumsum(axis=0) > [room.dollars, room.tokens]) & (owed > 0)).any(axis=1)
        self._held = {trial for trial, late in zip(running[1:], over[1:], strict=True) if late}
