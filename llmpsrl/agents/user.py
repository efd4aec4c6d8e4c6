"""Adapt a user's class, which works on plain strings, to the `Agent` protocol."""

from collections.abc import Mapping
from functools import partial
from typing import Any, get_args

from llmpsrl.agents.context import PromptedContext, Topic, mock_action
from llmpsrl.agents.kind import AgentKind
from llmpsrl.core import usercode
from llmpsrl.core.errors import CodeError, InvalidReply, NoAnswer, suggest
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.llm.model import MockAnswer
from llmpsrl.llm.question import Role, Template
from llmpsrl.llm.user_ask import Declaration, UserAsk

_ACTOR = Role("actor", "act", "chooses an action")


def user_kind(reference: str, options: Mapping[str, Any]) -> AgentKind:
    """The `AgentKind` of a user's class. The class is imported only when it is first needed."""

    def load() -> Any:
        return usercode.load_class(reference, "act")

    def declared() -> Declaration:
        return Declaration() if "ask" in options else Declaration.of(load(), _ACTOR)

    def check(*_: object) -> None:
        usercode.check_arguments(load(), {**_arguments(load(), options), **options})

    return AgentKind(
        "A user's agent",
        lambda context, _: UserAgent(context, load(), declared(), options),
        roles=lambda problem, _: declared().roles,
        templates=lambda: declared().templates,
        textual=True,
        check=check,
    )


def _arguments(user_class: Any, options: Mapping[str, Any], **given: Any) -> dict[str, object]:
    """The arguments that the class's `__init__` takes."""
    names = ["description", "prior", "rng", *["ask"] * usercode.takes(user_class, "ask")]
    return usercode.wanted(user_class, {**{name: given.get(name) for name in names}, **options})


class AgentAsk(UserAsk):
    """An agent's `ask`, which can also ask for an action and leave notes."""

    def __init__(self, context: PromptedContext, declared: Declaration) -> None:
        super().__init__(context.ask, declared)
        self._context = context
        self.state: State | None = None
        """The state in which the agent is acting. None outside `act`."""

    async def action(self, prompt: str | Template, *, role: str | None = None) -> str:
        """An action that the task allows now. A model that names another is asked again."""
        if self.state is None:
            raise ValueError("ask.action can be used only in act")
        question = self._context.action_question(*self._resolved(role, prompt), self.state)
        return self._context.form.show_action(await self._in_turn(question))

    def note(self, topic: Topic, text: str) -> None:
        """Add text to the trial's record, which the TUI and transcripts show."""
        if topic not in get_args(Topic):
            raise ValueError(f"'{topic}' is not a topic. {suggest(topic, get_args(Topic))}")
        self._context.note(topic, str(text))

    def _mock_answer(self) -> MockAnswer | None:
        state = self.state
        return None if state is None else partial(mock_action, self._context.form, state)


class UserAgent:
    def __init__(
        self,
        context: PromptedContext,
        user_class: Any,
        declared: Declaration,
        options: Mapping[str, Any],
    ) -> None:
        self._context, self._class, form = context, user_class, context.form
        self._ask = ask = AgentAsk(context, declared)
        given = {"description": form.description, "prior": form.prior, "rng": context.rng}
        self._arguments = _arguments(user_class, options, ask=ask, **given)
        self._agent: Any = None

    async def begin_episode(self) -> None:
        if self._agent is None:
            self._agent = await usercode.call(self._class, **self._arguments)
        await self._call("begin_episode")

    async def act(self, state: State) -> Array:
        form, name, self._ask.state = self._context.form, self._class.__name__, state
        try:
            action = await self._call("act", form.show_state(state), [*form.choices(state).labels])
        finally:
            self._ask.state = None
        if action is None:
            raise CodeError(f"{name}.act returned nothing.")
        try:
            return form.read_action(state, str(action))
        except InvalidReply as invalid:
            raise NoAnswer(f"{name} chose an illegal action. {invalid}") from None

    async def observe(self, step: Step) -> None:
        await self._learn("observe", self._context.form.show_step(step))

    async def end_episode(self) -> None:
        await self._learn("end_episode")

    async def _learn(self, method: str, *args: object) -> None:
        try:
            await self._call(method, *args)
        except NoAnswer as failure:
            self._context.note("warning", f"{failure} The rest of {method} was skipped.")

    async def _call(self, method: str, *args: object) -> Any:
        function = getattr(self._agent, method, None)
        return function and await self._ask.call(function, *args)
