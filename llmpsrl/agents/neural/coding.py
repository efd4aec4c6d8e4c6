"""Put a task's states and rewards on the unit scale that the networks' defaults assume."""

from typing import NamedTuple, Protocol

import numpy as np

from llmpsrl.agents.neural.replay import Transitions
from llmpsrl.core.protocols import Array, Step
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.tabular.problem import Tabular

_MOST_DEVIATIONS = 5
"""Features are clipped here, so that an outlier cannot upset the weights."""
_CLOCK_RANGE = 0.6
"""Kept small beside a state's weights, since those make an untried move uncertain."""


class Inputs(NamedTuple):
    features: Array
    """`(trials, rows, features)`."""
    category: Array | None = None
    """`(trials, rows)`: where the 1 is in a further, one-hot input."""


class Layout(NamedTuple):
    """The inputs that some transitions need. The rest are `(trials, transitions)`."""

    inputs: Inputs
    before: Array
    """The row of the inputs at which each starts."""
    after: Array
    steps_left: Array
    """The steps left in the episode after each transition."""


class Coding(Protocol):
    actions: int
    features: int
    categories: int
    decay: float
    """Weight decay, which helps only where the network must generalise."""

    def note(self, step: Step) -> tuple[Array, Array]:
        """Update the scales. Returns each trial's outcome, and whether its episode was running."""

    def inputs(self, steps: Array, states: Array) -> Inputs:
        """The network's inputs. Both arguments are `(trials, rows, ...)`."""

    def rewards(self, paid: Array) -> Array:
        """The rewards on the unit scale, `(trials, rows)`."""

    def lay_out(self, transitions: Transitions) -> Layout: ...


class TabularCoding:
    """A one-hot state and a clock, since the best action can depend on the time that is left."""

    decay = 0.0

    def __init__(self, problem: Tabular) -> None:
        self.actions, self.features, self.categories = problem.actions, 1, len(problem.states)
        self._problem = problem

    def note(self, step: Step) -> tuple[Array, Array]:
        return step.next_state.value, ~self._problem.terminal[step.state.value]

    def inputs(self, steps: Array, states: Array) -> Inputs:
        clock = _CLOCK_RANGE * (0.5 - steps / self._problem.horizon)
        return Inputs(clock[..., None], states)

    def rewards(self, paid: Array) -> Array:
        return paid / self._problem.reward_scale

    def lay_out(self, transitions: Transitions) -> Layout:
        """Transitions share most of their ends, so each distinct one is computed once."""
        step, state, _, reached, *_ = transitions
        left = (self._problem.horizon - step - 1) * ~self._problem.terminal[reached]
        before = step * self.categories + state
        after = np.where(left > 0, (step + 1) * self.categories + reached, before)
        situations, rows = _distinct(np.concatenate([before, after], axis=1))
        inputs = self.inputs(*np.divmod(situations, self.categories))
        return Layout(inputs, rows[:, : step.shape[1]], rows[:, step.shape[1] :], left)


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Each trial's distinct keys, padded with zeros, and where each key is among them."""
    trial, order = np.arange(len(keys))[:, None], keys.argsort(axis=1)
    ordered = keys[trial, order]
    ranks = (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(axis=1)
    distinct = np.zeros((len(keys), ranks.max() + 1), dtype=keys.dtype)
    places = np.empty_like(ranks)
    distinct[trial, ranks], places[trial, order] = ordered, ranks
    return distinct, places


class ContextualCoding:
    """Features and rewards, standardised by all that the trial has observed so far."""

    decay = 0.003

    def __init__(self, problem: Contextual, trials: int) -> None:
        self.actions, self.features, self.categories = problem.arms, problem.features, 0
        self._contexts = _Moments((trials, 1, problem.features))
        self._rewards = _Moments((trials, 1))

    def note(self, step: Step) -> tuple[Array, Array]:
        self._contexts.add(step.state.value[:, None])
        self._rewards.add(step.reward[:, None])
        return np.zeros_like(step.action), np.ones(len(step.action), dtype=bool)

    def inputs(self, steps: Array, states: Array) -> Inputs:
        return Inputs(self._contexts.standardise(states).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))

    def rewards(self, paid: Array) -> Array:
        return self._rewards.standardise(paid)

    def lay_out(self, transitions: Transitions) -> Layout:
        rows = np.indices(transitions.step.shape)[1]
        inputs = self.inputs(transitions.step, transitions.state)
        return Layout(inputs, rows, rows, np.zeros_like(rows))


class _Moments:
    """A running mean and spread (Welford 1962), which squares nothing and so cannot overflow."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._count = 0
        self._mean, self._spread = np.zeros((2, *shape))

    def add(self, values: Array) -> None:
        self._count += 1
        share, surprise = 1 / self._count, values - self._mean
        self._mean += share * surprise
        self._spread = np.sqrt(1 - share) * np.hypot(self._spread, np.sqrt(share) * surprise)

    def standardise(self, values: Array) -> Array:
        """A value that has never varied becomes 0."""
        standard: Array = (values - self._mean) / np.where(self._spread > 0, self._spread, np.inf)
        return standard
