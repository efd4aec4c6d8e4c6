"""A user's task as a Python class on plain strings."""

import inspect
import math
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, CodeError
from llmpsrl.core.options import Options, validate
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.core.text import shorten
from llmpsrl.families.family import Family, LoadedTask, Parameters, Services, StepLost, Traits
from llmpsrl.families.open.problem import Open, Situation, boxed
from llmpsrl.families.open.text import OpenForm
from llmpsrl.families.tabular.mdp import Horizon
from llmpsrl.llm.question import Role
from llmpsrl.llm.user_ask import Declaration, UserAsk

Make = Callable[[np.random.Generator, UserAsk], Any]
Record = dict[str, Any]

_REALISED = (
    "Regret is the task's own optimal_value minus the reward received, so luck can make it "
    "negative. An expected_reward method in the task removes that noise."
)


class EpisodeRules(Options):
    """What must be known of a task before it has an instance."""

    horizon: Horizon = 20
    live: bool = False


class PythonParameters(Parameters):
    """Keys other than these are passed to the class."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    source: str = Field(alias="class")
    horizon: Horizon | None = None
    live: bool = False

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        if not isinstance(given.get("class"), str) or ".py:" not in given["class"]:
            return given
        return {**given, "class": usercode.anchor(str(path_of("class")), Path.cwd())}

    def defaults(self) -> dict[str, Any]:
        task = self._load()
        stated = _stated(task, "prior", "belief", "episodes")
        if hasattr(task, "description"):
            return stated
        return {**stated, "description": inspect.cleandoc(task.__doc__ or "")}

    def load(self) -> LoadedTask:
        task, arguments = self._load(), dict(self.model_extra or {})
        stated = _stated(task, "horizon", "live")
        if self.horizon:
            stated["horizon"] = self.horizon
        if self.live:
            stated["live"] = True
        rules = validate(EpisodeRules, stated, task.__name__)
        parameters = inspect.signature(task).parameters
        if not parameters:
            raise BadInput(f"{task.__name__} needs `__init__(self, rng)`, to draw what is hidden.")
        arguments |= {key: value for key, value in stated.items() if key in parameters}
        declared = Declaration() if "ask" in arguments else Declaration.of(task, Role("world"))

        def given(ask: UserAsk | None) -> dict[str, Any]:
            return {**arguments, "ask": ask} if declared.roles else arguments

        usercode.check_arguments(task, given(None), positional=1)
        caveats = () if hasattr(task, "expected_reward") else (_REALISED,)
        return text_task(lambda rng, ask: task(rng, **given(ask)), rules, declared, caveats)

    def _load(self) -> Any:
        return usercode.load_class(self.source, "reset", "step")


def _stated(task: type, *names: str) -> dict[str, Any]:
    return {name: getattr(task, name) for name in names if hasattr(task, name)}


def text_task(
    make: Make, rules: EpisodeRules, declared: Declaration, regret_caveats: tuple[str, ...] = ()
) -> LoadedTask:
    def environment(seed: int, trials: range, services: Services | None) -> "PythonEnvironment":
        assert services is not None
        return PythonEnvironment(make, (seed, "task", trials.start), rules, declared, services)

    traits = Traits(reference=None, beside=(), regret_caveats=regret_caveats, **dict(rules))
    return LoadedTask(Open(rules.horizon), traits, environment, declared.roles, declared.templates)


class PythonEnvironment:
    """One trial. The instance is made by `briefing`, which comes first."""

    def __init__(
        self,
        make: Make,
        stream: tuple[int | str, ...],
        rules: EpisodeRules,
        declared: Declaration,
        services: Services,
    ) -> None:
        self.truth: str | None = None
        self.solved: bool | None = None
        self.episode_over = False
        self._make, self._stream, self._rules = make, stream, rules
        self._ask, self._journalled = UserAsk(services.ask, declared), services.journalled
        self._rng = generator(*stream)
        self._state = State(0, boxed(Situation("")))
        self._episode, self._earned = 0, 0.0
        self._optimal: float | None = None
        self._worst_reward = 0.0
        self._labels: tuple[str, ...] = ()
        self._out_of_date = False
        """True if a live instance lacks changes made by calls that a resume replayed."""

    async def briefing(self) -> Briefing:
        self._task = await usercode.call(self._make, self._rng, self._ask)
        attributes = getattr(self._task, "__dict__", {})
        for name, value in self._rules:
            if attributes.get(name, value) != value:
                raise self._misuse(f"{name} must be set on the class or in the task file")
        worst = await self._attribute("worst_reward")
        self._worst_reward = min(0.0, self._number(worst or 0, "worst_reward"))
        # A sampler sees no state, so it learns of actions that never change from the description.
        fixed = isinstance(inspect.getattr_static(self._task, "actions", None), list | tuple)
        self._labels = tuple(await self._actions()) if fixed else ()
        description = inspect.cleandoc(_text(await self._attribute("description")))
        return Briefing(self._labels, description)

    async def reset(self, episode: int) -> State:
        self._episode, self._earned, self._out_of_date = episode, 0.0, False
        self._state = State(0, self._state.value)
        record = await self._outcome(self._reset, {"optimal": None})
        self._optimal = record["optimal"]
        self._state = _state(0, record)
        await self._read_truth()
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        state = self._state
        blank = {"action": action[0], "reward": 0.0, "expected": 0.0, "done": True}
        record = await self._outcome(lambda: self._step(str(action[0])), blank)
        self._earned += record["expected"]
        self._worst_reward = min(self._worst_reward, record["reward"])
        self._state = _state(state.step + 1, record)
        self.solved = record.get("solved")
        self.episode_over = record["done"] or self._state.step == self._rules.horizon
        await self._read_truth()
        # A replayed live step keeps the action that was taken, whatever the agent would take now.
        taken, seen = boxed(record["action"]), boxed(record["text"])
        step = Step(state, taken, seen, np.array([record["reward"]]), self._state)
        return step, self._regret() if self.episode_over else np.zeros(1)

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        penalty = penalise * self._worst_reward * (self._rules.horizon - self._state.step)
        self._earned += penalty
        return np.maximum(self._regret(), 0), np.array([penalty])

    def _regret(self) -> Array:
        return np.array([math.nan if self._optimal is None else self._optimal - self._earned])

    async def _outcome(self, produce: Callable[[], Awaitable[Record]], blank: Record) -> Any:
        """`blank` stands in for a call that a dry run cannot make."""
        blank = {"text": "...", "actions": self._labels, "changed": False, **blank}
        if not self._rules.live:
            return await self._journalled(produce, live=False, placeholder=blank)
        replayed = True

        async def watch() -> Record:
            nonlocal replayed
            if self._out_of_date:
                raise StepLost("A live episode was interrupted, and its instance is gone.")
            replayed, before = False, self._snapshot()
            return {**await produce(), "changed": self._snapshot() != before}

        record = await self._journalled(watch, live=True, placeholder=blank)
        self._out_of_date |= replayed and record["changed"]
        return record

    def _snapshot(self) -> object:
        """A value that changes whenever the instance does, or always if it has no `__dict__`."""
        return repr(vars(self._task)) if hasattr(self._task, "__dict__") else object()

    async def _reset(self) -> Record:
        self._reseed(-1)
        text = await self._ask.call(self._task.reset)
        optimal = await self._attribute("optimal_value")
        optimal = None if optimal is None else self._number(optimal, "optimal_value")
        return {"text": _text(text), "optimal": optimal, "actions": await self._actions()}

    async def _step(self, action: str) -> Record:
        expectation = getattr(self._task, "expected_reward", None)
        expected = await self._ask.call(expectation, action) if expectation else None
        self._reseed(self._state.step)
        result = await self._ask.call(self._task.step, action)
        if not (isinstance(result, tuple | list) and len(result) == 3):
            raise self._misuse("step must return (observation, reward, done)", result)
        observation, reward, done = result
        if not isinstance(done, int | np.bool_ | np.integer):
            raise self._misuse("done must be True or False", done)
        reward, solved = self._number(reward, "a reward"), await self._attribute("solved")
        if not isinstance(solved, int | np.bool_ | None):
            raise self._misuse("solved must be True or False", solved)
        done = done or solved
        return {
            **({} if solved is None else {"solved": bool(solved)}),
            "reward": reward,
            "text": _text(observation),
            "action": action,
            "expected": self._number(expected, "expected_reward") if expectation else reward,
            "done": bool(done),
            "actions": [] if done else await self._actions(),
        }

    async def _read_truth(self) -> None:
        truth = await self._attribute("truth")
        self.truth = None if truth is None else str(truth)

    def _reseed(self, step: int) -> None:
        """Reseed at each step, so that agents share noise however many draws they used before."""
        fresh = generator(*self._stream, self._episode, step)
        self._rng.bit_generator.state = fresh.bit_generator.state

    async def _attribute(self, name: str) -> Any:
        # Looked up statically first, or an AttributeError inside a property would pass for absence.
        if inspect.getattr_static(self._task, name, None) is None:
            return None
        value = await usercode.call(getattr, self._task, name)
        return await self._ask.call(value) if callable(value) else value

    async def _actions(self) -> list[str]:
        actions = await self._attribute("actions")
        if actions is None:
            return []
        if isinstance(actions, str) or not hasattr(actions, "__iter__"):
            raise self._misuse("actions must be a list of strings", actions)
        listed = list(dict.fromkeys(map(str, await usercode.call(list, actions))))
        return sorted(listed) if isinstance(actions, set | frozenset) else listed

    def _number(self, value: Any, what: str) -> float:
        if not (isinstance(value, int | float | np.number | np.bool_) and math.isfinite(value)):
            raise self._misuse(f"{what} must be a finite number", value)
        return float(value)

    def _misuse(self, rule: str, *value: object) -> CodeError:
        shown = f", not {shorten(repr(value[0]), 60)}" if value else ""
        return CodeError(f"{type(self._task).__name__}: {rule}{shown}.")


def _text(observation: object) -> str:
    return "" if observation is None else str(observation)


def _state(step: int, record: Record) -> State:
    return State(step, boxed(Situation(record["text"], tuple(record["actions"]))))


PYTHON = Family(PythonParameters, (OpenForm,))
