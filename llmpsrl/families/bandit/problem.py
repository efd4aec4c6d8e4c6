"""The bandit problem and its conjugate posterior. A hypothesis is the means, `(trials, arms)`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from llmpsrl.bayes.belief import Quantity, Rate
from llmpsrl.bayes.conjugate import Beta, Normal
from llmpsrl.bayes.planning import best
from llmpsrl.core.protocols import Array, State, Step

MAX_ARMS_IN_PROMPT = 200


@dataclass(frozen=True)
class Bandit:
    arms: int
    arm_prior: Rate | Quantity
    """The prior of every arm's mean. A rate means that rewards are 0 or 1."""
    horizon = 1

    @property
    def bernoulli(self) -> bool:
        return isinstance(self.arm_prior, Rate)

    @property
    def size(self) -> int:
        return 2 * self.arms

    @property
    def fits_in_prompt(self) -> bool:
        return self.arms <= MAX_ARMS_IN_PROMPT

    def prior(self, trials: int) -> "ArmMeans":
        prior, ones = self.arm_prior, np.ones((trials, self.arms))
        if isinstance(prior, Rate):
            return ArmMeans(Beta(prior.alpha * ones, prior.beta * ones), np.arange(trials))
        return ArmMeans(Normal.of(prior.mean * ones, prior.sd, prior.noise), np.arange(trials))

    def solve(self, hypothesis: Array, rng: np.random.Generator) -> Callable[[State], Array]:
        return lambda state: best(hypothesis, rng)

    def situations(self) -> list[State]:
        return [State(0, np.zeros(1, dtype=np.intp))]

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        return rng.integers(self.arms, size=len(state.value))


@dataclass(frozen=True)
class ArmMeans:
    means: Beta | Normal
    trial: Array

    def update(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self.means.observe((self.trial, step.action), step.reward)

    def sample(self, rng: np.random.Generator) -> Array:
        return self.means.sample(rng)

    def mean(self) -> Array:
        return self.means.mean()
