"""Bandits with finitely many hypotheses, in which one action can reveal what others pay.

`informative` and `sparse-linear` follow two examples of Russo and Van Roy (2014), on which
posterior sampling is far from the best.
"""

import itertools
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from llmpsrl.bayes.planning import draw
from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import Noise
from llmpsrl.families.bandit.env import BanditEnvironment
from llmpsrl.families.family import Family, LoadedTask, Parameters, Reward, Traits
from llmpsrl.families.finite.problem import Finite
from llmpsrl.families.finite.text import FiniteForm
from llmpsrl.families.labels import check_names

MAX_NAMES = 1000
"""The most hypotheses, and the most actions, in a task file's table."""

Weight = Annotated[float, Field(ge=1e-12, le=1e12)]


class Informative(Parameters):
    """One arm pays 1. Arm 0 is never best, but what it pays names the one that is."""

    arms: Annotated[int, Field(ge=2, le=MAX_NAMES)] = 10

    def load(self) -> LoadedTask:
        numbers = np.arange(1, self.arms + 1)
        rewards = np.column_stack([1 / (4 * numbers), np.eye(self.arms)])
        names = [f"arm {number} is best" for number in numbers]
        return _finite_task(names, list(map(str, range(self.arms + 1))), rewards)


class SparseLinear(Parameters):
    """One of `d` coordinates is 1. An action is a set of them, and pays their mean."""

    d: Annotated[int, Field(ge=2, le=16)] = 7

    def load(self) -> LoadedTask:
        numbers = range(1, self.d + 1)
        sets = [each for size in numbers for each in itertools.combinations(numbers, size)]
        rewards = np.array([[(number in each) / len(each) for each in sets] for number in numbers])
        names = [f"coordinate {number} is 1" for number in numbers]
        actions = ["+".join(map(str, each)) for each in sets]
        return _finite_task(names, actions, rewards, show_rewards=False)


class FiniteParameters(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    actions: Annotated[list[str], Field(min_length=2, max_length=MAX_NAMES)]
    rewards: Annotated[dict[str, list[Reward]], Field(min_length=1, max_length=MAX_NAMES)]
    """By the name of each hypothesis, what each action pays if it is true."""
    weights: dict[str, Weight] = Field(default_factory=dict)
    """The prior's relative weights. By default all hypotheses are equally likely."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_names(self.actions, "action")
        check_names(self.rewards, "hypothesis")
        for name, row in self.rewards.items():
            if len(row) != len(self.actions):
                raise ValueError(
                    f"'{name}' has {len(row)} rewards. Give one for each of the "
                    f"{len(self.actions)} actions"
                )
        if unknown := self.weights.keys() - self.rewards.keys():
            raise ValueError(f"weights names '{min(unknown)}', which rewards does not")
        if self.weights and (missing := self.rewards.keys() - self.weights.keys()):
            raise ValueError(f"'{min(missing)}' has no weight. Give every hypothesis one, or none")
        return self

    def load(self) -> LoadedTask:
        # Sorted, so that the order of a table's keys changes no draw.
        names = sorted(self.rewards)
        rewards = np.array([self.rewards[name] for name in names])
        weights = [self.weights[name] for name in names] if self.weights else None
        actions = [action.strip() for action in self.actions]
        return _finite_task([name.strip() for name in names], actions, rewards, weights)


def _finite_task(
    names: Sequence[str],
    actions: Sequence[str],
    rewards: Array,
    weights: Sequence[float] | None = None,
    *,
    show_rewards: bool = True,
) -> LoadedTask:
    """Build the task. Actions need no shuffle: the table is public, and each trial draws a row."""
    prior = np.ones(len(names)) if weights is None else np.array(weights)
    problem = Finite(tuple(names), tuple(actions), rewards, prior / prior.sum(), show_rewards)

    def environment(seed: int, trials: range, _: object) -> BanditEnvironment:
        rows = draw(problem.chances[None], Noise(seed, "hypothesis", trials).first(1)[:, 0])
        truth = problem.certain(rows)
        return BanditEnvironment(truth, rewards[rows], problem.actions, lambda mean, _: mean)

    traits = Traits(horizon=1, beside=("psrl", "ids"), explorer="ids", bandit=True)
    return LoadedTask(problem, traits, environment)


FINITE = Family(
    FiniteParameters, (FiniteForm,), {"informative": Informative, "sparse-linear": SparseLinear}
)
