"""The two ways to show a predictor a bandit's history: an arm at a time, or all arms together."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.pfn.predictor import with_room
from llmpsrl.pfn.subclt import Prefixes, Reader


class History:
    """What a block of trials has observed. Rounds are the first axis."""

    def __init__(self, trials: int, arms: int, features: int) -> None:
        self.trials, self.arms, self.rounds = trials, arms, 0
        self.contexts = np.zeros((0, trials, features))
        self.actions = np.zeros((0, trials), dtype=np.intp)
        self.rewards = np.zeros((0, trials))
        self._moments = np.zeros((2, trials))

    def add(self, contexts: Array, actions: Array, rewards: Array) -> None:
        now, self.rounds = self.rounds, self.rounds + 1
        stores = (self.contexts, self.actions, self.rewards)
        self.contexts, self.actions, self.rewards = (with_room(s, self.rounds) for s in stores)
        self.contexts[now], self.actions[now], self.rewards[now] = contexts, actions, rewards
        moves = rewards - self.rewards[0]
        self._moments += moves, moves**2

    def reward_variance(self) -> Array:
        """The variance of each trial's rewards over all arms, `(trials,)`."""
        mean, square = self._moments / self.rounds
        return np.asarray(np.maximum(square - mean**2, 0))


class Encoding(ABC):
    per_arm: bool
    """Whether a trial has one history for each arm, or a single one."""

    def __init__(self, log: History, prefixes: Callable[[int, Reader], Prefixes]) -> None:
        self._log = log
        self.prefixes = prefixes(log.trials * (log.arms if self.per_arm else 1), self._read)

    @abstractmethod
    def locate(self, trials: Array, arms: Array, contexts: Array) -> tuple[Array, Array]:
        """The index of the history that holds each trial's arm, and the query row for that arm."""

    @abstractmethod
    def every_arm(self, trials: Array, contexts: Array) -> tuple[Array, Array]:
        """Histories, and queries `(histories, queries, features)`, in order of trial and arm."""

    @abstractmethod
    def _read(self, histories: Array, rows: int) -> tuple[Array, Array]: ...


class Separate(Encoding):
    per_arm = True

    def locate(self, trials: Array, arms: Array, contexts: Array) -> tuple[Array, Array]:
        return trials * self._log.arms + arms, contexts

    def every_arm(self, trials: Array, contexts: Array) -> tuple[Array, Array]:
        arms = self._log.arms
        histories, _ = self.locate(trials[:, None], np.arange(arms), contexts)
        return histories.ravel(), contexts.repeat(arms, axis=0)[:, None]

    def _read(self, histories: Array, rows: int) -> tuple[Array, Array]:
        log = self._log
        trials, arms = np.divmod(histories[:, None], log.arms)
        pulled = arms == log.actions[: log.rounds, trials[:, 0]].T
        rounds = np.argsort(~pulled, axis=1, kind="stable")[:, :rows]
        return log.contexts[rounds, trials], log.rewards[rounds, trials]


class Joint(Encoding):
    """The arm is a one-hot feature, ahead of the context."""

    per_arm = False

    def locate(self, trials: Array, arms: Array, contexts: Array) -> tuple[Array, Array]:
        return trials, np.concatenate([np.eye(self._log.arms)[arms], contexts], axis=-1)

    def every_arm(self, trials: Array, contexts: Array) -> tuple[Array, Array]:
        arms = np.tile(np.arange(self._log.arms), (len(trials), 1))
        return self.locate(trials, arms, contexts[:, None].repeat(self._log.arms, axis=1))

    def _read(self, histories: Array, rows: int) -> tuple[Array, Array]:
        log, place = self._log, (np.arange(rows), histories[:, None])
        _, x = self.locate(histories, log.actions[place], log.contexts[place])
        return x, log.rewards[place]
