"""The `ask` of a user's agent or task, and the roles and templates that its class declares."""

import asyncio
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, InvalidReply, LlmpsrlError, suggest
from llmpsrl.core.files import expanded
from llmpsrl.core.protocols import Phase
from llmpsrl.llm.ask import Ask
from llmpsrl.llm.model import MockAnswer
from llmpsrl.llm.question import Question, ReplyT, Role, T, Template


@dataclass(frozen=True)
class Declaration:
    """The roles and templates of a user's class. It has none unless `__init__` takes `ask`."""

    roles: tuple[Role, ...] = ()
    templates: dict[str, Path] = field(default_factory=dict)
    """The template files, by names of the form `FOLDER/STEM`."""

    @classmethod
    def of(cls, user_class: Any, default: Role) -> "Declaration":
        if not usercode.takes(user_class, "ask"):
            return cls()
        templates, roles = _templates(user_class), _roles(user_class) or [default]
        return cls(tuple(replace(role, templates=tuple(templates)) for role in roles), templates)


def _roles(user_class: Any) -> list[Role]:
    listed, where = getattr(user_class, "roles", []), f"{user_class.__name__}.roles"
    if not (isinstance(listed, list | tuple) and all(isinstance(r, str | Role) for r in listed)):
        raise BadInput(f"{where} must be a list of names or of llmpsrl.Role.")
    roles = [Role(role) if isinstance(role, str) else role for role in listed]
    for role in roles:
        if not re.fullmatch(r"[\w-]+", role.name):
            raise BadInput(f"{where}: write '{role.name}' with only letters, digits, _ and -.")
        if role.phase not in get_args(Phase):
            hint = suggest(role.phase, get_args(Phase))
            raise BadInput(f"{where}: '{role.phase}' is not a phase. {hint}")
    if len({role.name for role in roles}) < len(roles):
        raise BadInput(f"{where} names a role twice. Keep one.")
    return roles


def _templates(user_class: Any) -> dict[str, Path]:
    name = getattr(user_class, "prompts", None)
    if name is None:
        return {}
    if not isinstance(name, str | Path):
        raise BadInput(f"{user_class.__name__}.prompts must name a folder of templates.")
    # A class in a notebook has no file, and starts from the working directory.
    file = getattr(inspect.getmodule(user_class), "__file__", None)
    folder = ((Path(file).parent if file else Path()) / expanded(name)).resolve()
    files = sorted(folder.glob("*.jinja"))
    if not files:
        raise BadInput(f"{user_class.__name__}.prompts: {folder} holds no .jinja file.")
    return {f"{folder.name}/{each.stem}".lower(): each for each in files}


class UserAsk:
    """Asks the run's models for one instance of a user's class."""

    def __init__(self, ask: Ask, declared: Declaration) -> None:
        self._ask = ask
        self._roles = [role.name for role in declared.roles]
        self._templates = {file.stem: name for name, file in declared.templates.items()}
        self._turn = asyncio.Lock()
        self._stop: LlmpsrlError | None = None

    async def __call__(
        self,
        prompt: str | Template,
        reply: type[ReplyT],
        *,
        role: str | None = None,
        check: Callable[[ReplyT], object] | None = None,
    ) -> ReplyT:
        """The model's reply. `check` may raise `ValueError`, whose text asks for another."""
        if not (inspect.isclass(reply) and issubclass(reply, BaseModel)):
            raise TypeError("ask needs a pydantic model as its reply")

        def read(answer: ReplyT) -> ReplyT:
            try:
                if check:
                    check(answer)
            except ValueError as error:
                raise InvalidReply(str(error)) from None
            return answer

        role, prompt = self._resolved(role, prompt)
        return await self._in_turn(Question(role, prompt, reply, read, mock=self._mock_answer()))

    async def call(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """Call the user's code. If one of its model calls was stopped, raise that error again.

        Otherwise code that catches every exception would be scored on an outage or a spent cap.
        """
        try:
            return await usercode.call(function, *args, **kwargs)
        finally:
            if self._stop:
                raise self._stop

    def _mock_answer(self) -> MockAnswer | None:
        return None

    def _resolved(self, role: str | None, prompt: str | Template) -> tuple[str, str | Template]:
        role = role or self._roles[0]
        if role not in self._roles:
            raise ValueError(f"'{role}' is not in the class's roles. {suggest(role, self._roles)}")
        if isinstance(prompt, str) and prompt.strip():
            return role, prompt
        if not isinstance(prompt, Template):
            raise TypeError("ask needs some text or an llmpsrl.Template as its prompt")
        name = prompt.name.removesuffix(".jinja")
        if name not in self._templates:
            hint = suggest(name, self._templates)
            raise ValueError(f"'{name}' is not in the class's folder of prompts. {hint}")
        return role, Template(self._templates[name], **prompt.variables)

    async def _in_turn(self, question: Question[Any, T]) -> T:
        """One trial's calls take turns, so that a resume meets them in the same order."""
        async with self._turn:
            await asyncio.sleep(0)  # A replayed call does not wait, so let the others queue.
            if self._stop:
                raise self._stop
            try:
                return await self._ask(question)
            except LlmpsrlError as stop:
                self._stop = stop
                raise
