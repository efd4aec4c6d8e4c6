"""Gymnasium environments with discrete actions. A transition table gives exact regret."""

import math
from typing import Any

import numpy as np
from pydantic import ConfigDict, field_validator

from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.core.text import shorten
from llmpsrl.families.family import Family, LoadedTask, Parameters
from llmpsrl.families.labels import check_names
from llmpsrl.families.open.text import OpenForm
from llmpsrl.families.python.env import EpisodeRules, text_task
from llmpsrl.families.tabular.mdp import MAX_HORIZON, Horizon, Transition, tabular_task
from llmpsrl.families.tabular.text import TabularForm
from llmpsrl.llm.user_ask import Declaration

MAX_OBSERVED = 1000
"""Numbers in one observation. NumPy prints no more."""


class GymParameters(Parameters):
    """Keys other than these are passed to `gymnasium.make`."""

    model_config = ConfigDict(extra="allow")

    id: str
    horizon: Horizon | None = None
    """The environment's own step limit if left out."""
    actions: list[str] | None = None
    """Names, in the order of the action space."""

    @field_validator("actions")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        check_names(names, "action")
        return names

    def make(self) -> Any:
        try:
            import gymnasium
        except ImportError:
            raise missing_extra("A Gymnasium task", "gym") from None
        try:
            env = gymnasium.make(self.id, **(self.model_extra or {}))
        except Exception as error:  # An environment's constructor may raise anything.
            reason = shorten(f"{type(error).__name__}: {error}", 300)
            raise BadInput(f"Gymnasium cannot make '{self.id}'. {reason}") from None
        if math.prod(env.observation_space.shape or ()) > MAX_OBSERVED:
            raise BadInput(
                f"{self.id} shows over {MAX_OBSERVED:,} numbers a step, too many for text."
            )
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise BadInput(f"{self.id} has the actions {env.action_space}; they must be Discrete.")
        return env

    def load(self) -> LoadedTask:
        with self.make() as env:
            space, limit = env.action_space, env.spec.max_episode_steps
            horizon = self.horizon or limit
            if horizon is None or horizon > MAX_HORIZON:
                raise BadInput(f"{self.id} has no step limit up to {MAX_HORIZON:,}. Set `horizon`.")
            if limit is not None and horizon > limit:
                raise BadInput(f"{self.id} ends after {limit} steps. Set max_episode_steps too.")
            names = self.actions or [str(space.start + action) for action in range(space.n)]
            if len(names) != space.n:
                raise BadInput(f"{self.id} has {space.n} actions, but {len(names)} are named.")
            # A wrapper may change what the table says.
            plain = space.start == 0 and not env.spec.additional_wrappers
            if plain and (exact := _as_table(env.unwrapped, names, horizon)):
                self._check_repeatable(env.unwrapped.P)
                return exact
        return text_task(
            lambda rng, _: _AsText(self.make(), names, rng),
            EpisodeRules(horizon=horizon),
            Declaration(),
        )

    def _check_repeatable(self, table: object) -> None:
        with self.make() as again:
            if table != again.unwrapped.P:
                raise BadInput(f"{self.id} is different each time it is made. Give it a fixed map.")


def _as_table(env: Any, names: list[str], horizon: int) -> LoadedTask | None:
    table, start = getattr(env, "P", None), getattr(env, "initial_state_distrib", None)
    # Taxi's fickle passenger changes the destination outside the table.
    if not isinstance(table, dict) or start is None or getattr(env, "fickle_passenger", False):
        return None
    rows = [
        (Transition(state, action, chance, int(to), reward), bool(done))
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
    return tabular_task(
        [str(state) for state in range(len(table))],
        names,
        horizon,
        (outcome for outcome, _ in rows),
        start=np.asarray(start, dtype=float),
        terminal=terminal,
        layout=[divmod(state, int(width)) for state in range(len(table))],
    )


def _reachable(rows: list[tuple[Transition, bool]], start: set[int]) -> set[int]:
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


GYM = Family(GymParameters, (TabularForm, OpenForm))
