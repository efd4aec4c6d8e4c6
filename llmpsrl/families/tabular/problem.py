"""The tabular problem and its conjugate posterior (Osband, Russo and Van Roy 2013)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llmpsrl.bayes.conjugate import Dirichlet, Normal
from llmpsrl.bayes.planning import backward_induction, best
from llmpsrl.core.protocols import Array, State, Step

MAX_MOVES_IN_PROMPT = 300


class Mdp(NamedTuple):
    transitions: Array
    """`(trials, actions, states, states)`."""
    rewards: Array
    """Means, `(trials, actions, states)`."""


@dataclass(frozen=True, eq=False)
class Tabular:
    states: tuple[str, ...]
    actions: int
    horizon: int
    terminal: Array
    """`(states,)`, true where an episode ends."""
    reward_scale: float
    """The prior's standard deviation of a mean reward."""
    reward_noise: float
    layout: tuple[tuple[int, int], ...]
    """The row and column at which a screen draws each state."""

    @property
    def size(self) -> int:
        return self.actions * len(self.states) * (len(self.states) + self.horizon)

    @property
    def endings(self) -> list[str]:
        return [name for name, ends in zip(self.states, self.terminal, strict=True) if ends]

    @property
    def fits_in_prompt(self) -> bool:
        return self.actions * len(self.states) <= MAX_MOVES_IN_PROMPT

    def prior(self, trials: int) -> "MdpPosterior":
        states = len(self.states)
        shape = (trials, self.actions, states)
        return MdpPosterior(
            Dirichlet(np.full((*shape, states), 1 / states)),
            Normal.of(np.zeros(shape), self.reward_scale, self.reward_noise),
        )

    def solve(self, hypothesis: Mdp, rng: np.random.Generator) -> Callable[[State], Array]:
        values = backward_induction(*hypothesis, self.horizon, self.terminal)
        policy = best(values, rng, axis=2)
        trial = np.arange(len(hypothesis.rewards))
        return lambda state: policy[state.step][trial, state.value]

    def situations(self) -> list[State]:
        playable = np.flatnonzero(~self.terminal)[:, None]
        return [State(step, state) for step in range(self.horizon) for state in playable]

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        return rng.integers(self.actions, size=len(state.value))


@dataclass(frozen=True)
class MdpPosterior:
    transitions: Dirichlet
    rewards: Normal

    def update(self, steps: Sequence[Step]) -> None:
        action = np.array([step.action for step in steps])
        state = np.array([step.state.value for step in steps])
        index = (np.arange(action.shape[1]), action, state)
        self.transitions.observe(index, np.array([step.next_state.value for step in steps]))
        self.rewards.observe(index, np.array([step.reward for step in steps]))

    def sample(self, rng: np.random.Generator) -> Mdp:
        return Mdp(self.transitions.sample(rng), self.rewards.sample(rng))

    def mean(self) -> Mdp:
        return Mdp(self.transitions.mean(), self.rewards.mean())
