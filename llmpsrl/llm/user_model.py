"""A user's function or class as a `Model`."""

import inspect
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from typing import Any

from pydantic import BaseModel

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, CodeError
from llmpsrl.core.seeds import generator
from llmpsrl.llm.model import Reply, Request, Usage, estimate_tokens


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
            **request.values,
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
            raise CodeError(f"{self._name} returned nothing.")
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
            raise CodeError(
                f"{self._name} returned a Reply whose cost or token counts are not plain numbers "
                "from 0 up."
            )
        return replace(reply, text=self._as_text(reply.text))

    def _as_text(self, answer: object) -> str:
        if isinstance(answer, BaseModel):
            return answer.model_dump_json()
        try:
            return answer if isinstance(answer, str) else json.dumps(answer, default=_plain)
        except (TypeError, ValueError, AttributeError):
            kind = type(answer).__name__
            raise CodeError(f"{self._name} returned a {kind} that is not JSON.") from None


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    return value.tolist()
