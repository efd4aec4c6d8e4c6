"""A user's task as a Python class on plain strings."""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.core.text import shorten
from llmpsrl.envs.family import Parameters, Services, Traits, World
from llmpsrl.envs.tabular import MAX_HORIZON
from llmpsrl.problems.open import Open, Situation, boxed

DEFAULT_HORIZON = 20


class PythonParameters(Parameters):
    """Keys other than these are passed to the class."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    source: str = Field(alias="class")
    horizon: Annotated[int, Field(ge=1, le=MAX_HORIZON)] | None = None
    live: bool = False

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        if not isinstance(given.get("class"), str):
            return given
        return {**given, "class": usercode.anchor(str(path_of("class")), Path.cwd())}

    def world(self) -> World:
        task, arguments = usercode.load(self.source), self.model_extra or {}
        for method in ("reset", "step"):
            if not (inspect.isclass(task) and callable(getattr(task, method, None))):
                raise BadInput(f"{self.source} must be a class with a method `{method}`.")
        try:
            inspect.signature(task).bind(None, **arguments)
        except TypeError as error:
            raise BadInput(
                f"{task.__name__}(rng{''.join(f', {key}=...' for key in arguments)}) cannot be "
                f"made: {error}. Its constructor takes a generator, then the task's parameters."
            ) from None
        return open_world(
            lambda rng: task(rng, **arguments),
            horizon=self.horizon or getattr(task, "horizon", DEFAULT_HORIZON),
            live=self.live or bool(getattr(task, "live", False)),
        )


def open_world(make: Callable[[np.random.Generator], Any], horizon: int, live: bool) -> World:
    def environment(seed: int, trials: range, services: Services | None) -> "PythonEnvironment":
        assert services is not None
        return PythonEnvironment(make, (seed, "task", trials.start), horizon, live, services)

    traits = Traits(horizon=horizon, reference=None, beside=(), live=live)
    return World(Open(horizon), traits, environment)


class PythonEnvironment:
    """One trial. The instance is made by `briefing`, which comes first."""

    truth = None
    solved = False

    def __init__(
        self,
        make: Callable[[np.random.Generator], Any],
        stream: tuple[int | str, ...],
        horizon: int,
        live: bool,
        services: Services,
    ) -> None:
        self.episode_over = False
        self._make, self._stream, self._horizon = make, stream, horizon
        self._live, self._tape = live, services.tape
        self._rng = generator(*stream)
        self._state = State(0, boxed(Situation("")))
        self._episode, self._earned = 0, 0.0
        self._optimal: float | None = None
        self._worst_reward = 0.0

    async def briefing(self) -> Briefing:
        self._task = await usercode.call(self._make, self._rng)
        self._worst_reward = min(0.0, getattr(self._task, "worst_reward", 0.0))
        return Briefing(text=inspect.cleandoc(str(getattr(self._task, "description", ""))))

    async def reset(self, episode: int) -> State:
        self._episode, self._earned = episode, 0.0
        self._state = State(0, self._state.value)
        blank = ["...", self._listed_actions(), None]
        text, actions, self._optimal = await self._tape(
            self._reset, live=self._live, placeholder=blank
        )
        self._state = State(0, boxed(Situation(text, tuple(actions))))
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        state = self._state
        outcome = await self._tape(
            lambda: self._step(str(action[0])),
            live=self._live,
            placeholder=["...", 0.0, 0.0, True, []],
        )
        observation, reward, expected, done, actions = outcome
        self._earned += expected
        self._worst_reward = min(self._worst_reward, reward)
        self._state = State(state.step + 1, boxed(Situation(observation, tuple(actions))))
        self.episode_over = done or self._state.step == self._horizon
        step = Step(state, action, boxed(observation), np.array([reward]), self._state)
        return step, self._regret() if self.episode_over else np.zeros(1)

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        penalty = penalise * self._worst_reward * (self._horizon - self._state.step)
        self._earned += penalty
        return self._regret(), np.array([penalty])

    def _listed_actions(self) -> list[str]:
        """The actions, where they can be known without running any of the task's code."""
        actions = inspect.getattr_static(self._task, "actions", None)
        return list(map(str, actions)) if isinstance(actions, list | tuple) else []

    def _regret(self) -> Array:
        return np.array([math.nan if self._optimal is None else self._optimal - self._earned])

    async def _reset(self) -> list[Any]:
        self._reseed(-1)
        text = await usercode.call(self._task.reset)
        optimal = await self._attribute("optimal_value")
        optimal = None if optimal is None else self._number(optimal, "optimal_value")
        return ["" if text is None else str(text), await self._actions(), optimal]

    async def _step(self, action: str) -> list[Any]:
        self._reseed(self._state.step)
        expectation = getattr(self._task, "expected_reward", None)
        expected = await usercode.call(expectation, action) if expectation else None
        result = await usercode.call(self._task.step, action)
        if not (isinstance(result, tuple | list) and len(result) == 3):
            raise self._misuse("step must return (observation, reward, done)", result)
        observation, reward = str(result[0]), self._number(result[1], "a reward")
        expected = reward if expected is None else self._number(expected, "expected_reward")
        return [observation, reward, expected, bool(result[2]), await self._actions()]

    def _reseed(self, step: int) -> None:
        """Keep the noise paired across agents, however many draws their earlier actions used."""
        fresh = generator(*self._stream, self._episode, step)
        self._rng.bit_generator.state = fresh.bit_generator.state

    async def _attribute(self, name: str) -> Any:
        value = await usercode.call(lambda: getattr(self._task, name, None))
        return await usercode.call(value) if callable(value) else value

    async def _actions(self) -> list[str]:
        actions = await self._attribute("actions")
        if isinstance(actions, str) or not (actions is None or hasattr(actions, "__iter__")):
            raise self._misuse("actions must be a list of strings", actions)
        listed = [] if actions is None else list(dict.fromkeys(map(str, actions)))
        return sorted(listed) if isinstance(actions, set | frozenset) else listed

    def _number(self, value: Any, what: str) -> float:
        if not (isinstance(value, int | float | np.number | np.bool_) and math.isfinite(value)):
            raise self._misuse(f"{what} must be a finite number", value)
        return float(value)

    def _misuse(self, rule: str, value: object) -> Stopped:
        name, shown = type(self._task).__name__, shorten(repr(value), 60)
        return Stopped(f"{name}: {rule}, not {shown}. Mend the code, then resume.")
