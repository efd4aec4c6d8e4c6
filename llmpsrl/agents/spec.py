"""Read `agent,option=value,role.setting=value,...`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from llmpsrl.agents.catalog import AGENTS, fitting
from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.user import user_kind
from llmpsrl.core import usercode
from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.options import Options, read_value, split_options, validate
from llmpsrl.core.protocols import Agent
from llmpsrl.families.problem import Problem
from llmpsrl.llm.providers.spec import ModelSpec, parse_model
from llmpsrl.llm.question import Role
from llmpsrl.llm.weighing import Method, choose_method

USER_CODE = "python:"


@dataclass(frozen=True)
class AgentSpec:
    name: str
    given: Mapping[str, str]
    """Every option but the label, as text."""
    label: str | None
    kind: AgentKind
    options: Options

    @property
    def text(self) -> str:
        return ",".join([self.name, *(f"{key}={value}" for key, value in self.given.items())])

    def build(self, context: AgentContext) -> Agent:
        return self.kind.build(context, self.options)

    def roles(self, problem: Problem) -> Sequence[Role]:
        """Raises `BadInput` if the agent does not fit the problem."""
        if not self.kind.fits(problem, self.options):
            others = ", ".join(fitting(problem))
            why = ""
            if self.kind.textual and not problem.fits_in_prompt:
                why = ": one hypothesis about it is too long for a model to write"
            elif self.name in fitting(problem):
                why = " with these options"
            raise BadInput(f"{self.text} does not fit this task{why}. These do: {others}.")
        roles = self.kind.roles(problem, self.options)
        prompted = [role.name for role in roles if role.prompted]
        for key in self.given:
            role, dot, _ = key.partition(".")
            if dot and role not in prompted:
                hint = suggest(role, prompted)
                raise BadInput(f"{self.name}: '{key}' names no role that a model plays. {hint}")
        return roles

    def model_for(self, role: str, default: ModelSpec) -> ModelSpec:
        prefix = f"{role}."
        settings = {
            k.removeprefix(prefix): v for k, v in self.given.items() if k.startswith(prefix)
        }
        if name := settings.pop("model", None):
            return read_model(",".join([name, *map("=".join, settings.items())]))
        return default.with_settings(settings)

    def weighers(self, problem: Problem, default: ModelSpec) -> list[ModelSpec]:
        """The model of each role that weighs."""
        return [self.model_for(role.name, default) for role in self.roles(problem) if role.weighs]

    def weighing(
        self, problem: Problem, default: ModelSpec, beside: Sequence[ModelSpec] = ()
    ) -> Method | None:
        """How its models weigh. `beside` are those that it will be compared with."""
        models = self.weighers(problem, default)
        wanted = getattr(self.options, "weights", "auto")
        return choose_method(wanted, models, beside) if models else None


def read_model(text: str) -> ModelSpec:
    """Parse a model's spec. The path of a user's Python model is made absolute."""
    name, comma, settings = text.partition(",")
    return parse_model(_anchored(name.strip()) + comma + settings)


def parse_agent(text: str) -> AgentSpec:
    name, given = split_options(text)
    label = given.pop("label", None)
    if name.startswith(USER_CODE):
        return _user_agent(_anchored(name), given, label)
    name = name.lower()
    if name not in AGENTS:
        raise BadInput(f"There is no agent '{name}'. {suggest(name, AGENTS)}")
    # `sampler=python:roles.py:draw` is short for `sampler.model=...`.
    short = {key for key, value in given.items() if value.startswith(USER_CODE) and "." not in key}
    given = {f"{k}.model" if k in short else k: _anchored(v) for k, v in given.items()}
    plain = {key: value for key, value in given.items() if "." not in key}
    options = validate(AGENTS[name].options, plain, name)
    return AgentSpec(name, dict(sorted(given.items())), label, AGENTS[name], options)


def _user_agent(name: str, given: dict[str, str], label: str | None) -> AgentSpec:
    options = {key: read_value(value) for key, value in given.items() if "." not in key}
    given = {key: _anchored(value) if "." in key else value for key, value in given.items()}
    kind = user_kind(name.removeprefix(USER_CODE), options)
    return AgentSpec(name, dict(sorted(given.items())), label, kind, Options())


def _anchored(text: str) -> str:
    if not text.startswith(USER_CODE):
        return text
    return USER_CODE + usercode.anchor(text.removeprefix(USER_CODE), Path.cwd())
