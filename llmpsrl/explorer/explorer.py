"""`llmpsrl.Explorer`, the agent for a user's loop. Sync and async calls share one event loop."""

import atexit
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakSet

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.files import expanded
from llmpsrl.core.options import validate
from llmpsrl.core.sync import LoopThread
from llmpsrl.explorer.config import merge_config
from llmpsrl.explorer.session import ExplorerSession
from llmpsrl.explorer.state import ActionRequest, Decision, ExplorerState, Observation, feedback_id
from llmpsrl.runs.store.database import FILE_NAME
from llmpsrl.runs.store.reader import EXPLORER
from llmpsrl.runs.store.writer import RunWriter

T = TypeVar("T")
Allowed = Iterable[str] | None
History = Iterable[Mapping[str, Any] | Observation]


class _Folder:
    """A folder that this process holds open, shared by all the explorers that name it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.users: WeakSet[Explorer] = WeakSet()
        self.open: tuple[ExplorerSession, LoopThread] | None = None
        atexit.register(self.close)

    def join(self, user: "Explorer", given: Mapping[str, Any]) -> None:
        """New settings apply to every user."""
        if not self._is_open_with(given):
            self.close()
            self.open = _open_session(self.path, given), LoopThread(f"The explorer in {self.path}")
        self.users.add(user)

    def close(self) -> None:
        if self.open and self.open[1].usable:
            session, thread = self.open
            try:
                thread.close(session.aclose)
            finally:
                session.state.store.close()

    def _is_open_with(self, given: Mapping[str, Any]) -> bool:
        if not (self.open and self.open[1].usable and (self.path / FILE_NAME).is_file()):
            return False
        config = self.open[0].config
        return merge_config(config.model_dump(mode="json"), given) == config


_folders: dict[Path, _Folder] = {}
_opening = threading.RLock()


class Explorer:
    """Chooses actions by posterior sampling, and learns from your feedback.

    Everything is saved in `folder` as it happens, and naming that folder again reopens it. A new
    explorer needs a `description` and a `model`. `more` takes `seed`, `batch`, `token_cap`,
    `max_tokens` and `concurrency`.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        description: str | None = None,
        prior: str | None = None,
        model: Any = None,
        actions: Allowed = None,
        agent: str | None = None,
        prompts: str | Path | None = None,
        max_cost: float | None = None,
        **more: Any,
    ) -> None:
        usercode.refuse_while_importing()
        given = {
            "description": description,
            "prior": prior,
            "model": model,
            "actions": validate(ActionRequest, {"actions": actions}, "Explorer").actions,
            "agent": agent,
            "prompts": prompts,
            "max_cost": max_cost,
        }
        self.folder = expanded(folder).resolve()
        with _opening:
            self._shared = _folders.get(self.folder) or _Folder(self.folder)
            _folders[self.folder] = self._shared
            self._shared.join(self, given | more)

    def act(
        self, situation: str = "", actions: Allowed = None, *, after: Decision | int | None = None
    ) -> Decision:
        """Draw a hypothesis and choose the best action under it.

        With no `actions`, here or at the start, the action is any text. `after` keeps the
        hypothesis of an earlier decision, for the later steps of one episode.
        """
        return self._thread.wait(self._act(situation, actions, after))

    async def act_async(
        self, situation: str = "", actions: Allowed = None, *, after: Decision | int | None = None
    ) -> Decision:
        return await self._thread.run(self._act(situation, actions, after))

    def observe(
        self, decision: Decision | int, reward: float, outcome: str = "", *, learn: bool = True
    ) -> None:
        """Give feedback on a decision, at any time. Repeating the same feedback has no effect."""
        self._thread.wait(self._observe(decision, reward, outcome, learn))

    async def observe_async(
        self, decision: Decision | int, reward: float, outcome: str = "", *, learn: bool = True
    ) -> None:
        await self._thread.run(self._observe(decision, reward, outcome, learn))

    def remember(self, history: History, *, learn: bool = True) -> None:
        """Learn from rows of `action` and `reward`, and any of `situation`, `outcome` and `id`."""
        self._thread.wait(self._remember(_observations(history), learn))

    async def remember_async(self, history: History, *, learn: bool = True) -> None:
        await self._thread.run(self._remember(_observations(history), learn))

    def learn(self) -> None:
        """Learn what is `unlearnt`. `act` and `best` do this first."""
        self.remember(())

    async def learn_async(self) -> None:
        await self.remember_async(())

    def best(self, situation: str = "", actions: Allowed = None) -> str:
        """The action with the highest expected reward under the belief, with no exploration."""
        return self._thread.wait(self._best(situation, actions))

    async def best_async(self, situation: str = "", actions: Allowed = None) -> str:
        return await self._thread.run(self._best(situation, actions))

    @property
    def belief(self) -> str:
        return self._on_loop(self._session.belief)

    @belief.setter
    def belief(self, text: str) -> None:
        self._on_loop(lambda: self._session.edit(text))

    @property
    def pending(self) -> list[Decision]:
        """The decisions that have had no feedback."""
        return self._on_loop(self._session.state.pending)

    @property
    def history(self) -> list[Observation]:
        return self._on_loop(self._session.state.observations.copy)

    @property
    def unlearnt(self) -> list[Observation]:
        """The observations that the belief does not hold yet."""
        return list(self._on_loop(self._session.state.unlearnt).values())

    def discard(self, observation: Observation) -> None:
        """Give up learning one of `unlearnt`, such as one that the model refuses to read."""
        self._on_loop(lambda: self._session.state.discard(observation))

    @property
    def cost_usd(self) -> float | None:
        """All that was ever spent from this folder, or None if a price is unknown."""
        costs = [row.cost for row in self._on_loop(self._session.state.store.spending)]
        return None if None in costs else sum(filter(None, costs), 0.0)

    def close(self) -> None:
        """The last explorer of a folder waits for the calls under way, and frees the folder.

        No data is lost if you omit this.
        """
        with _opening:
            self._shared.users.discard(self)
            if not self._shared.users:
                self._shared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _session(self) -> ExplorerSession:
        assert self._shared.open is not None
        return self._shared.open[0]

    @property
    def _thread(self) -> LoopThread:
        if self not in self._shared.users or self._shared.open is None:
            raise BadInput(f"The explorer in {self.folder} is closed. Open it again.")
        return self._shared.open[1]

    def _on_loop(self, function: Callable[[], T]) -> T:
        async def call() -> T:
            return function()

        return self._thread.wait(call())

    async def _act(
        self, situation: str, actions: Allowed, after: Decision | int | None
    ) -> Decision:
        question = validate(ActionRequest, {"situation": situation, "actions": actions}, "act")
        earlier = None if after is None else self._session.state.decision(after)
        return await _with_remedy(self._session.act(question, earlier))

    async def _best(self, situation: str, actions: Allowed) -> str:
        question = validate(ActionRequest, {"situation": situation, "actions": actions}, "best")
        return await _with_remedy(self._session.best(question))

    async def _observe(self, given: Decision | int, reward: float, seen: str, learn: bool) -> None:
        decision = self._session.state.decision(given)
        row = decision.model_dump(include={"situation", "action"})
        row |= {"reward": reward, "outcome": seen, "id": feedback_id(decision)}
        await self._remember([validate(Observation, row, "observe")], learn)

    async def _remember(self, observations: list[Observation], learn: bool) -> None:
        self._session.state.add_observations(observations)
        if learn:
            await _with_remedy(self._session.learn())


def _open_session(folder: Path, given: Mapping[str, Any]) -> ExplorerSession:
    if (folder / FILE_NAME).is_file():
        store = RunWriter.reopen(folder)
    elif given["description"] is None or given["model"] is None:
        raise BadInput(
            f"There is no explorer in {folder}. A new one needs description= and model=."
        )
    else:
        # Tried in memory first, so that a wrong setting leaves no folder behind.
        with RunWriter.in_memory({}) as trial:
            first = ExplorerSession(merge_config(None, given), ExplorerState(trial))
            first.belief()
        store = RunWriter.create(folder, {EXPLORER: first.config.model_dump(mode="json")})
    try:
        if (stored := store.meta(EXPLORER)) is None:
            raise BadInput(f"{folder} holds a run, and no explorer. Choose another folder.")
        session = ExplorerSession(merge_config(stored, given), ExplorerState(store))
        if (settings := session.config.model_dump(mode="json")) != stored:
            session.state.log("earlier settings", stored)
            store.set_meta(EXPLORER, settings)
    except BaseException:
        store.close()
        raise
    return session


def _observations(history: History) -> list[Observation]:
    observations = []
    for number, row in enumerate(history, start=1):
        if not isinstance(row, Mapping | Observation):
            raise BadInput("A history is a list of dicts, each with an 'action' and a 'reward'.")
        # A file's byte-order mark stays in its first column's name.
        named = {str(key).strip("\ufeff ").lower(): value for key, value in dict(row).items()}
        observations.append(validate(Observation, named, f"Row {number} of the history"))
    return observations


async def _with_remedy(work: Awaitable[T]) -> T:
    try:
        return await work
    except Stopped as stop:
        advice = stop.with_remedy(lambda limit: f"Explorer(folder, {limit}=...)")
        raise Stopped(advice, **stop.needs) from stop
