"""The environment of every contextual task, and the synthetic tasks with uniform contexts."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.families.contextual.functions import FRIEDMAN, LINEAR_TERMS, Friedman, Linear, Trees
from llmpsrl.families.contextual.problem import MAX_ARMS, Contextual, MeanRewards
from llmpsrl.families.contextual.text import ContextualForm
from llmpsrl.families.family import ANY_CASE, MAX_REWARD, Family, LoadedTask, Parameters, Traits
from llmpsrl.families.labels import labels, shuffles

TRAITS = Traits(horizon=1, reference="lin-ts", beside=("lin-ts", "lin-ucb"))
_NUMBERS_AHEAD = 1 << 15
_MOST_AHEAD = 128


class Rounds(NamedTuple):
    contexts: Array
    """`(episodes, trials, features)`"""
    means: Array
    """`(episodes, trials, arms)`"""
    rewards: Array
    """What each arm would pay, `(episodes, trials, arms)`."""


class ContextualEnvironment:
    """A block of contextual trials. Actions never affect contexts, so it draws episodes ahead."""

    episode_over = True
    solved = None

    def __init__(
        self,
        problem: Contextual,
        trials: int,
        truth: MeanRewards,
        draw: Callable[[range], Rounds],
        names: tuple[str, ...],
    ) -> None:
        self.truth = truth
        self._draw, self._names = draw, names
        self._trial = np.arange(trials)
        numbers = trials * (problem.features + problem.arms)
        self._ahead = min(_MOST_AHEAD, max(1, _NUMBERS_AHEAD // numbers))
        self._drawn = range(0)

    async def briefing(self) -> Briefing:
        return Briefing(self._names)

    async def reset(self, episode: int) -> State:
        if episode not in self._drawn:
            self._drawn = range(episode, episode + self._ahead)
            self._rounds = self._draw(self._drawn)
            self._gaps = self._rounds.means.max(axis=-1, keepdims=True) - self._rounds.means
        self._now = episode - self._drawn.start
        self._state = State(0, self._rounds.contexts[self._now])
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        chosen = (self._now, self._trial, action)
        reward = self._rounds.rewards[chosen]
        return Step(self._state, action, reward, reward, self._state), self._gaps[chosen]

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        worst = self._rounds.means[self._now].min(axis=1)
        return self._gaps[self._now].max(axis=1), np.minimum(worst, 0)


MAX_FEATURES = 200
_LEAST_FEATURES = {"friedman1": 5, "friedman2": 4, "friedman3": 4, "linear": LINEAR_TERMS}
_GRID = 1000


class ContextualParameters(Parameters):
    means: Annotated[Literal["friedman1", "friedman2", "friedman3", "linear", "trees"], ANY_CASE]
    features: Annotated[int, Field(ge=1, le=MAX_FEATURES)] = 10
    arms: Annotated[int, Field(ge=2, le=MAX_ARMS)] = 2
    noise: Annotated[float, Field(ge=0, le=MAX_REWARD)] = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.features < (least := _LEAST_FEATURES.get(self.means, 1)):
            raise ValueError(f"{self.means} needs at least {least} features")
        if self.means in FRIEDMAN and self.arms != 2:
            raise ValueError(f'{self.means} has 2 arms. For more, use means = "linear" or "trees"')
        return self

    def load(self) -> LoadedTask:
        problem, features = Contextual(self.arms, self.features), self.features

        def environment(seed: int, trials: range, _: object) -> ContextualEnvironment:
            truth = self._truth(seed, trials)
            uniform = Noise(seed, "contexts", trials)
            normal = Noise(seed, "rewards", trials, normal=True)

            def draw(episodes: range) -> Rounds:
                flat = uniform.span(episodes.start * features, len(episodes) * features)
                # Three decimals, so that a prompt shows exactly what a numeric agent sees.
                shown = (flat * _GRID).round() / _GRID
                contexts = shown.reshape(len(episodes), features, -1).transpose(0, 2, 1).copy()
                means, noise = truth(contexts), normal.span(episodes.start, len(episodes))
                return Rounds(contexts, means, means + self.noise * noise[..., None])

            names = labels(seed, None, shuffles(seed, trials, self.arms)[0, 0])
            return ContextualEnvironment(problem, len(trials), truth, draw, names)

        return LoadedTask(problem, TRAITS, environment)

    def _truth(self, seed: int, trials: range) -> MeanRewards:
        if self.means in FRIEDMAN:
            return Friedman(self.means, self.features, shuffles(seed, trials, 2)[:, 0] == 1)
        # These arms are drawn alike and independently, which shuffles them.
        kind = Linear if self.means == "linear" else Trees
        return kind(seed, trials, self.arms, self.features)


CONTEXTUAL = Family(ContextualParameters, (ContextualForm,))
