"""What the next single game is: its task, agent, model and prompts."""

import random
from dataclasses import dataclass
from typing import Any

from textual.content import Content

from llmpsrl.agents.spec import parse_agent, read_model
from llmpsrl.core.errors import BadInput
from llmpsrl.core.text import shorten
from llmpsrl.families.task import load_task
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, Limits, RunConfig, make_config
from llmpsrl.tui.text import CAUTION, KEY, MUTED, lines, plain


def fresh_seed() -> int:
    return random.SystemRandom().randrange(1, 1_000_000)


@dataclass(frozen=True)
class GameChoice:
    model: str
    task: str = "wordle"
    agent: str = "llm-psrl"
    prompts: str = DEFAULT_PROMPTS

    def config(self, seed: int, secret: str | None = None) -> RunConfig:
        """One trial of the agent, beside the task's reference. This reads the task's files."""
        agent, loaded = parse_agent(self.agent), load_task(self.task, {})[0].loaded
        if not agent.kind.textual:
            raise BadInput(f"{agent.name} takes no turns to watch. Use it in a comparison.")
        roles = agent.roles(loaded.problem)
        prompted = [role.name for role in roles if role.prompted]
        uses_model = loaded.roles or any(f"{name}.model" not in agent.given for name in prompted)
        given: dict[str, Any] = {
            "agents": [self.agent, *filter(None, [loaded.traits.reference])],
            "models": [self.model] if uses_model else None,
            "prompts": None if self.prompts == DEFAULT_PROMPTS else self.prompts,
            "set": None if secret is None else {"secret": secret},
        }
        return make_config(self.task, {**given, "trials": 1, "seed": seed})

    def check(self) -> Experiment:
        """Raises `BadInput` if such a game cannot be played."""
        return resolve(self.config(0))

    def check_secret(self, secret: str) -> None:
        if self.check().task.family != "guessing":
            raise BadInput("This task has no secret to type. Choose a guessing game.")
        try:
            resolve(self.config(0, secret))
        except BadInput as error:
            # The message begins with the task's file, which is not at fault here.
            fault = str(error).partition(": ")[2] or str(error)
            raise BadInput(fault[0].upper() + fault[1:]) from None

    @property
    def _models(self) -> list[ModelSpec]:
        """The chosen one, and those that the agent names for its roles."""
        given = parse_agent(self.agent).given
        named = (value for key, value in given.items() if key.endswith(".model"))
        return [read_model(model) for model in (self.model, *named)]

    @property
    def is_mock(self) -> bool:
        return all(model.provider == "mock" for model in self._models)

    @property
    def model_names(self) -> str:
        return " + ".join(dict.fromkeys(model.name for model in self._models))

    def introduce(self) -> Content:
        """What a key press will start, and whether it costs anything."""
        rows = [("t", "task", self.task), ("a", "agent", self.agent), ("m", "model", self.model)]
        if self.prompts != DEFAULT_PROMPTS:
            rows.append(("o", "prompts", self.prompts))
        settings = [
            Content.assemble((f"{key} ", KEY), (f"{name:<8}", MUTED), plain(shorten(value, 200)))
            for key, name, value in rows
        ]
        demo = Content.assemble(("\nd ", KEY), "watch a recording of a real model")
        return lines(*settings, Content(), self._cost_notice(), demo)

    def _cost_notice(self) -> Content:
        if self.is_mock:
            return Content.assemble(
                ("The mock is not a language model:", f"bold {CAUTION}"),
                " it computes exact answers, for free. For a real one, set OPENAI_API_KEY or "
                "ANTHROPIC_API_KEY and start again, or press ",
                ("m", KEY),
                " to pick one that runs on this machine.",
            )
        if all(model.self_hosted for model in self._models):
            return Content("This model is self-hosted. Nothing is called until you start a game.")
        return Content.assemble(
            ("This model costs money.", f"bold {CAUTION}"),
            f" Nothing is spent until you start a game, and a game stops at ${Limits().max_cost:g}."
            " For the free mock, press ",
            ("m", KEY),
            ".",
        )
