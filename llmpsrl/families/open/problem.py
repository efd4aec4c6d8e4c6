"""Problems that are plain text and have no exact roles.

States, actions and observations are object arrays of length one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State


class Situation(NamedTuple):
    text: str
    actions: tuple[str, ...] = ()
    """Empty allows any text."""


def boxed(value: object) -> Array:
    array = np.empty(1, dtype=object)
    array[0] = value
    return array


@dataclass(frozen=True)
class Open:
    horizon: int
    free_text: bool = False
    """True if it is known beforehand that there is no list of actions."""
    fits_in_prompt = True

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        actions = state.value[0].actions
        if not actions:
            raise BadInput("Random play needs a task that lists its `actions`.")
        return boxed(actions[rng.integers(len(actions))])
