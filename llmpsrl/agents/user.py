"""A user's own agent, role or model, behind the package's interfaces."""

import inspect
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from typing import Any

from pydantic import BaseModel

from llmpsrl.agents.context import AgentContext
from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, InvalidReply, NoAnswer, Stopped
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.llm.model import Reply, Request, Usage, estimate_tokens

_LENT = ("description", "prior", "rng")


def load_agent(reference: str, options: Mapping[str, Any]) -> Any:
    """The class, once it is known to take these options."""
    agent = usercode.load_class(reference, "act")
    lent = usercode.wanted(agent, {**dict.fromkeys(_LENT), **options})
    usercode.check_arguments(agent, {**lent, **options})
    return agent


class UserAgent:
    """A class on plain strings. Only `act` is required."""

    def __init__(self, context: AgentContext, reference: str, options: Mapping[str, Any]) -> None:
        assert context.voice is not None
        self._form = form = context.voice.form
        self._class = load_agent(reference, options)
        lent = dict(zip(_LENT, (form.description, form.prior, context.rng), strict=True))
        self._arguments = usercode.wanted(self._class, {**lent, **options})
        self._agent: Any = None

    async def begin_episode(self) -> None:
        if self._agent is None:
            self._agent = await usercode.call(self._class, **self._arguments)
        await self._tell("begin_episode")

    async def act(self, state: State) -> Array:
        actions = list(self._form.choices(state).labels)
        action = await usercode.call(self._agent.act, self._form.show_state(state), actions)
        if action is None:
            raise Stopped(f"{self._class.__name__}.act returned nothing. {usercode.MEND}")
        try:
            return self._form.read_action(state, str(action))
        except InvalidReply as invalid:
            raise NoAnswer(f"{self._class.__name__} chose an illegal action. {invalid}") from None

    async def observe(self, step: Step) -> None:
        await self._tell("observe", self._form.show_step(step))

    async def end_episode(self) -> None:
        await self._tell("end_episode")

    async def _tell(self, method: str, *args: object) -> None:
        if function := getattr(self._agent, method, None):
            await usercode.call(function, *args)


class UserModel:
    """A function, or an object's `complete`, that is given the values it names.

    One that takes `messages` or `request` is a model, and returns what a model would write.
    Any other plays a role, and returns the answer itself.
    """

    def __init__(self, reference: str) -> None:
        self._name = usercode.without_paths(f"python:{reference}")
        self._target = usercode.load(reference)
        # One thread, so that a user's code need not be safe on several.
        self._thread = ThreadPoolExecutor(1)
        if not callable(getattr(self._target, "complete", self._target)):
            raise BadInput(f"{reference} must be a function, or have a method `complete`.")

    async def complete(self, request: Request) -> Reply:
        if inspect.isclass(self._target):
            self._target = await usercode.call(self._target)
        function = getattr(self._target, "complete", self._target)
        offered = {
            **{key: value for key, value in request.values.items() if not key.startswith("_")},
            "messages": [{"role": role, "content": text} for role, text in request.messages],
            "request": request,
            "schema": request.schema,
            "role": request.place.role,
            "seed": request.seed,
            "rng": generator(request.seed),
        }
        arguments = usercode.wanted(function, offered)
        answer = await usercode.call_on(self._thread, function, **arguments)
        if answer is None:
            raise Stopped(f"{self._name} returned nothing. {usercode.MEND}")
        if isinstance(answer, Reply):
            return self._checked(answer)
        if not {"messages", "request"} & set(inspect.signature(function).parameters):
            if not isinstance(answer, Mapping | BaseModel):
                answer = {list(request.schema["properties"])[-1]: answer}
            return Reply(self._as_text(answer), Usage(), self._name)
        text = self._as_text(answer)
        prompt = sum(estimate_tokens(message.text) for message in request.messages)
        return Reply(text, Usage(prompt, estimate_tokens(text)), self._name)

    def _checked(self, reply: Reply) -> Reply:
        """A cost or a count that is no number would switch the cap off."""
        amounts = (reply.cost or 0, *astuple(reply.usage))
        if not all(isinstance(amount, int | float) and 0 <= amount < 1e9 for amount in amounts):
            raise Stopped(
                f"{self._name} returned a Reply whose cost or token counts are not plain numbers "
                f"from 0 up. {usercode.MEND}"
            )
        return replace(reply, text=self._as_text(reply.text))

    def _as_text(self, answer: object) -> str:
        if isinstance(answer, BaseModel):
            return answer.model_dump_json()
        try:
            return answer if isinstance(answer, str) else json.dumps(answer, default=_plain)
        except (TypeError, ValueError, AttributeError):
            kind = type(answer).__name__
            raise Stopped(
                f"{self._name} returned a {kind} that is not JSON. {usercode.MEND}"
            ) from None


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    return value.tolist()
