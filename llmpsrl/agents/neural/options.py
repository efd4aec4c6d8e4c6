"""The settings of the neural agents."""

import math
from typing import Annotated

from pydantic import Field

from llmpsrl.agents.contextual.warmup import WarmupOptions
from llmpsrl.agents.kind import Chance

DRAWS = 8
"""Indices that a gradient step averages over, where there are too many to use them all."""
PRIOR_WIDTH = 64

Size = Annotated[int, Field(ge=1, le=1_000_000)]
Magnitude = Annotated[float, Field(ge=0, le=1000)]
LearningRate = Annotated[float, Field(gt=0, le=1)]


class LearningOptions(WarmupOptions):
    width: Size = 32
    """Units in the hidden layer."""
    lr: LearningRate = 0.01
    decay: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of each weight that a gradient step removes. The default depends on the task."""
    batch: Size = 256
    updates: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Gradient steps an episode. Left out, see `gradient_steps`."""
    memory: Size = 10_000
    """Distinct transitions that each trial keeps."""

    @property
    def copies(self) -> int:
        """About how many networks' worth of weights and activations a trial has."""
        return 1

    def gradient_steps(self, horizon: int, episode: int) -> int:
        """One step for every four actions, and up to 8 times as many in the first 100 episodes."""
        boost = min(max(100 / episode, 1), 8)
        return self.updates or round(boost * min(math.ceil(horizon / 4), 64))


class DQNOptions(LearningOptions):
    epsilon: Chance = 0.05


class DropoutOptions(LearningOptions):
    rate: Annotated[float, Field(gt=0, lt=1)] = 0.1

    @property
    def copies(self) -> int:
        return DRAWS


class RandomisedOptions(LearningOptions):
    prior: Magnitude = 1
    """The spread of the random prior functions, in units of reward."""
    noise: Magnitude = 0.1
    """The spread of what each index adds to each reward, in the same units."""
    bootstrap: bool = True
    """Each index weights the data in its own way."""


class EnsembleOptions(RandomisedOptions):
    members: Size = 10

    @property
    def copies(self) -> int:
        return self.members


class EpinetOptions(RandomisedOptions):
    lr: LearningRate = 0.005
    prior: Magnitude = 0.5
    dimensions: Size = 8
    """The size of the normal index."""

    @property
    def copies(self) -> int:
        return max(self.dimensions, DRAWS)
