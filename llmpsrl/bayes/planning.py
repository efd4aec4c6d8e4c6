"""Optimal play in known finite-horizon MDPs, for many MDPs at once."""

from collections.abc import Callable

import numpy as np

from llmpsrl.core.protocols import Array


def backward_induction(
    transitions: Array,
    rewards: Array,
    horizon: int,
    terminal: Array,
    prefer: Callable[..., Array] = np.maximum.reduce,
) -> Array:
    """Action values `(horizon, mdps, actions, states)`, under the play that `prefer` picks.

    transitions: `(mdps, actions, states, states)`. rewards: `(mdps, actions, states)`.
    terminal: `(states,)`, true where an episode ends, so that nothing more is earned.
    """
    mdps, actions, states = rewards.shape
    if terminal.any():
        transitions, rewards = transitions * ~terminal[:, None], rewards * ~terminal
    rows = transitions.reshape(mdps, actions * states, states)
    values = np.empty((horizon, mdps, actions, states))
    values[-1] = rewards
    for step in range(horizon - 2, -1, -1):
        later = prefer(values[step + 1], axis=1)
        np.add(rewards, np.matvec(rows, later).reshape(rewards.shape), out=values[step])
    return values


def best(values: Array, rng: np.random.Generator, axis: int = -1) -> Array:
    """The index of the greatest value along `axis`, with ties broken at random."""
    is_best = values == values.max(axis=axis, keepdims=True)
    if np.count_nonzero(is_best) * values.shape[axis] > values.size:
        is_best = is_best + rng.random(values.shape)
    index: Array = is_best.argmax(axis=axis)
    return index
