"""An explorer's settings, which are stored in its folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from llmpsrl.agents.spec import parse_agent, read_model
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import read_belief
from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import expanded
from llmpsrl.core.options import validate
from llmpsrl.explorer.state import Actions, Filled
from llmpsrl.families.open.problem import Open
from llmpsrl.families.open.text import OpenForm
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.runs.config.run_config import Limits, name_of
from llmpsrl.runs.play.backends import check_model

AGENTS = ("llm-psrl", "llm-psrl-guided")
ADVISER = "explorer/adviser"
PROBLEM = Open(horizon=1)


class ExplorerConfig(Limits):
    description: Filled
    model: str
    prior: Filled | None = None
    actions: Actions | None = None
    agent: str = AGENTS[0]
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    batch: Annotated[int, Field(ge=1, le=1000)] = 20
    """Observations in one call to the updater."""
    templates: dict[str, str] = Field(default_factory=dict, repr=False)
    template_files: dict[str, str] = Field(default_factory=dict, repr=False)

    @property
    def prompts(self) -> Prompts:
        return Prompts(self.templates, self.template_files)

    @property
    def structured_prior(self) -> str | None:
        """The prior, if it holds statements that an agent with a structured belief can take."""
        stated = read_belief(self.prior or "")
        return None if stated == Belief(notes=stated.notes) else self.prior

    def role_models(self) -> dict[str, str]:
        """The model behind each role. The planner's also advises."""
        agent, model = parse_agent(self.agent), read_model(self.model)
        models = {
            role.name: agent.model_for(role.name, model).text for role in agent.roles(PROBLEM)
        }
        return {**models, "adviser": models["planner"]}


def merge_config(stored: Mapping[str, Any] | None, given: Mapping[str, Any]) -> ExplorerConfig:
    """The stored settings, with those `given` that are not None in their place."""
    given = {key: value for key, value in given.items() if value is not None}
    folder = given.pop("prompts", None)
    if "model" in given:
        given["model"] = read_model(name_of(given["model"])).text
    if "agent" in given:
        agent = parse_agent(str(given["agent"]))
        if agent.name not in AGENTS:
            raise BadInput(f"An Explorer's agent is {' or '.join(AGENTS)}, not {agent.name}.")
        given["agent"] = agent.text
    config = validate(ExplorerConfig, {**(stored or {}), **given}, "Explorer")
    if stored:
        _check_same_start(validate(ExplorerConfig, stored, "Explorer"), config)
    models = set(config.role_models().values())
    # Stored models are not checked, so that the belief can be read without their keys.
    for model in sorted(models) if given.keys() & {"model", "agent"} else ():
        check_model(model)
    return _with_prompts(config, folder and expanded(folder))


def _check_same_start(old: ExplorerConfig, new: ExplorerConfig) -> None:
    if new.prior != old.prior:
        raise BadInput(
            "This explorer began with another prior. Set its `belief`, or use a new folder."
        )
    if parse_agent(new.agent).name != (name := parse_agent(old.agent).name):
        raise BadInput(f"This explorer's belief is that of {name}. Use a new folder for another.")


def _with_prompts(config: ExplorerConfig, folder: Path | None) -> ExplorerConfig:
    roles = parse_agent(config.agent).roles(PROBLEM)
    used = {name for role in roles for name in role.templates}
    used |= {ADVISER, "shared/replies", "shared/faults", *OpenForm.templates}
    prompts = Prompts({**Prompts.shipped().sources, **config.templates}, config.template_files)
    if folder:
        if not used & prompts.templates_in(folder).keys():
            raise BadInput(f"{config.agent} uses none of the templates in {folder}.")
        prompts = Prompts.shipped().overridden(folder)
    prompts = prompts.only(used)
    update = {"templates": dict(prompts.sources), "template_files": dict(prompts.files)}
    return config.model_copy(update=update)
