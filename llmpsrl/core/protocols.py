"""The agent and environment interfaces, and the values that pass between them.

Trials are the first axis of every array. A prompted trial is a block of one.
"""

from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray

Array = NDArray[Any]
Phase = Literal["begin", "act", "learn"]
"""When an agent works: as an episode begins, at each step, or after the episode."""


class State(NamedTuple):
    step: int
    """How many actions this episode has had."""
    value: Array


class Step(NamedTuple):
    state: State
    action: Array
    observation: Array
    reward: Array
    next_state: State


class Agent(Protocol):
    """The methods that the loop calls. `begin_episode` and `act` may raise `NoAnswer`."""

    async def begin_episode(self) -> None: ...
    async def act(self, state: State) -> Array: ...
    async def observe(self, step: Step) -> None: ...
    async def end_episode(self) -> None: ...


@runtime_checkable
class EditableBelief(Protocol):
    """An agent whose belief is text that a person may read and change."""

    def show_belief(self) -> str: ...

    def edit_belief(self, text: str) -> None:
        """Raises `BadInput` if the agent cannot take this text as its belief."""


@runtime_checkable
class KnownChances(Protocol):
    """An agent that can state the chances with which `act` chooses."""

    def action_chances(self, state: State) -> Array:
        """The chance of each action, `(trials, actions)`. It makes no random draw."""


class Briefing(NamedTuple):
    """What is public about one trial, beyond the rules of its task."""

    labels: tuple[str, ...] = ()
    """The names of the actions, by index."""
    text: str = ""


class Environment(Protocol):
    """A block of trials, each with its hidden instance."""

    episode_over: bool
    """Whether the episode has ended in every trial."""

    @property
    def solved(self) -> bool | None:
        """Whether every trial is won, which ends the block. None if the task cannot be won."""

    @property
    def truth(self) -> Any:
        """The hidden instances as a hypothesis, or None. Only the runner reads it."""

    async def briefing(self) -> Briefing:
        """The briefing of the block's first trial."""

    async def reset(self, episode: int) -> State: ...

    async def step(self, action: Array) -> tuple[Step, Array]:
        """The step, and its expected regret `(trials,)`, which is NaN with no known optimum."""

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        """End the episode early. Returns the further regret and reward, at worst if `penalise`."""
