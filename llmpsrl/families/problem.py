"""What agents may know of a task: its rules and, for most families, an exact prior."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.core.protocols import Array, State, Step

Hypothesis = Any
"""One possible environment for each trial. Each family has its own type."""


class Posterior(Protocol):
    def update(self, steps: Sequence[Step]) -> None: ...
    def sample(self, rng: np.random.Generator) -> Hypothesis: ...


@runtime_checkable
class Averageable(Protocol):
    """A posterior whose mean is itself a hypothesis, which greedy play acts on."""

    def mean(self) -> Hypothesis: ...


class Problem(Protocol):
    @property
    def horizon(self) -> int: ...

    @property
    def fits_in_prompt(self) -> bool:
        """Whether a whole hypothesis is short enough to ask a model for."""

    def random_action(self, state: State, rng: np.random.Generator) -> Array: ...


@runtime_checkable
class ListsStates(Protocol):
    """A problem that can list beforehand every point at which one trial may have to act."""

    def situations(self) -> list[State]: ...


@runtime_checkable
class ListsAnswers(Protocol):
    """A problem whose hidden instance has a name, such as a secret word."""

    @property
    def answers(self) -> Array | None:
        """Every name that the public rules allow, as strings. None if they cannot be listed."""

    @property
    def public(self) -> "Enumerable | None":
        """The problem with `answers` as its hypotheses. None unless the rules define feedback."""


def answers_of(problem: Problem) -> Array | None:
    return problem.answers if isinstance(problem, ListsAnswers) else None


@runtime_checkable
class Numeric(Problem, Protocol):
    """A problem on arrays, which is played in blocks of trials and has an exact planner."""

    @property
    def size(self) -> int:
        """About how many numbers one trial's posterior and plan hold."""

    def solve(self, hypothesis: Hypothesis, rng: np.random.Generator) -> Callable[[State], Array]:
        """The optimal policy of each trial, if its hypothesis is true."""


@runtime_checkable
class Solvable(Numeric, Protocol):
    """A problem with an exact prior too, and so with all three exact roles."""

    def prior(self, trials: int) -> Posterior: ...


class FinitePosterior(Posterior, Protocol):
    """A posterior over a finite set of hypotheses."""

    def possible(self) -> Array:
        """`(trials, hypotheses)`, true for those that fit all that has been seen."""


@runtime_checkable
class Enumerable(Solvable, Protocol):
    """A problem with finitely many hypotheses, under each of which every outcome is certain."""

    @property
    def hypotheses(self) -> int: ...

    @property
    def lists_every_plan(self) -> bool:
        """Whether `plans` has all that the rules allow, in order, or only some worth trying."""

    def plans(self) -> Array:
        """`(plans, horizon, ...)`: the actions of each way to play an episode."""

    def table(self) -> OutcomeTable:
        """The outcome of every plan under every hypothesis. It is slow to build, and cached."""

    def prior(self, trials: int) -> FinitePosterior: ...

    def __hash__(self) -> int: ...
