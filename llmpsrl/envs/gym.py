"""Gymnasium environments with discrete actions. A transition table gives exact regret."""

from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.envs.family import Parameters, World
from llmpsrl.envs.labels import check_names
from llmpsrl.envs.python_task import open_world
from llmpsrl.envs.tabular import MAX_HORIZON, Outcome, tabular_world


class GymParameters(Parameters):
    """Keys other than these are passed to `gymnasium.make`."""

    model_config = ConfigDict(extra="allow")

    id: str
    horizon: Annotated[int, Field(ge=1, le=MAX_HORIZON)] | None = None
    """The environment's own step limit if left out."""
    actions: list[str] | None = None
    """Names, in the order of the action space."""

    def make(self) -> Any:
        try:
            import gymnasium
        except ImportError:
            raise missing_extra("A Gymnasium task", "gym") from None
        try:
            env = gymnasium.make(self.id, **(self.model_extra or {}))
        except (gymnasium.error.Error, TypeError, KeyError, ImportError) as error:
            raise BadInput(f"Gymnasium cannot make '{self.id}': {error}") from None
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise BadInput(f"{self.id} has the actions {env.action_space}; they must be Discrete.")
        return env

    def world(self) -> World:
        with self.make() as env:
            space, limit = env.action_space, env.spec.max_episode_steps
            horizon = self.horizon or limit
            if horizon is None:
                raise BadInput(f"{self.id} has no step limit of its own. Set `horizon`.")
            if limit is not None and horizon > limit:
                raise BadInput(f"{self.id} ends after {limit} steps. Set max_episode_steps too.")
            names = self.actions or [str(space.start + action) for action in range(space.n)]
            if len(names) != space.n:
                raise BadInput(f"{self.id} has {space.n} actions, but {len(names)} are named.")
            check_names(names, "action")
            exact = _as_table(env.unwrapped, names, horizon)
        return exact or open_world(lambda rng: _AsText(self.make(), names, rng), horizon, False)


def _as_table(env: Any, names: list[str], horizon: int) -> World | None:
    table, start = getattr(env, "P", None), getattr(env, "initial_state_distrib", None)
    # Taxi's fickle passenger changes the destination outside the table.
    if not isinstance(table, dict) or start is None or getattr(env, "fickle_passenger", False):
        return None
    rows = [
        (Outcome(state, action, chance, int(to), reward), bool(done))
        for state, moves in table.items()
        for action, listed in moves.items()
        for chance, to, reward, done in listed
        if chance > 0
    ]
    terminal = {outcome.next_state for outcome, done in rows if done}
    passed = _reachable(rows, set(np.flatnonzero(start).tolist()))
    if passed & terminal:
        return None  # Whether an episode ends is then no property of its state.
    width = getattr(env, "ncol", None) or getattr(env, "shape", (0, 8))[1]
    return tabular_world(
        [str(state) for state in range(len(table))],
        names,
        horizon,
        (outcome for outcome, _ in rows),
        start=np.asarray(start, dtype=float),
        terminal=terminal,
        layout=[divmod(state, int(width)) for state in range(len(table))],
    )


def _reachable(rows: list[tuple[Outcome, bool]], start: set[int]) -> set[int]:
    """The states in which an episode can be going on."""
    reached, frontier = set(start), start
    while frontier:
        onward = {row.next_state for row, done in rows if row.state in frontier and not done}
        frontier = onward - reached
        reached |= onward
    return reached


class _AsText:
    def __init__(self, env: Any, names: list[str], rng: np.random.Generator) -> None:
        self.actions = names
        self._env, self._rng = env, rng

    def reset(self) -> str:
        observation, _ = self._env.reset(seed=int(self._rng.integers(2**31)))
        return _shown(observation)

    def step(self, action: str) -> tuple[str, float, bool]:
        index = int(self._env.action_space.start) + self.actions.index(action)
        observation, reward, terminated, truncated, _ = self._env.step(index)
        return _shown(observation), float(reward), terminated or truncated


def _shown(observation: Any) -> str:
    if isinstance(observation, dict):
        return ", ".join(f"{key}: {_shown(value)}" for key, value in observation.items())
    if isinstance(observation, tuple):
        return f"({', '.join(map(_shown, observation))})"
    if isinstance(observation, np.ndarray):
        return np.array2string(observation, precision=4, separator=", ", suppress_small=True)
    return str(observation)
