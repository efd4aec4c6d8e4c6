"""Start or resume an audit, which is a run whose trials are probes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from llmpsrl.agents.spec import parse_agent
from llmpsrl.audits.probe import NOTES, play_probe
from llmpsrl.audits.records import ROLES
from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options, validate
from llmpsrl.families.text import ExactForm
from llmpsrl.runs.config.experiment import MAX_PROBES, Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import RunConfig, make_config
from llmpsrl.runs.run import Run


class _Size(Options):
    probes: Annotated[int, Field(ge=10, le=MAX_PROBES)]


def start_audit(task: Any, given: Mapping[str, Any]) -> Run:
    """`given` is as for a run, with `probes` in the place of `trials`."""
    options = {key: value for key, value in given.items() if value is not None}
    if "trials" in options:
        raise BadInput("An audit has probes and no trials. Give their number as probes.")
    size = validate(_Size, {"probes": options.pop("probes", 100)}, "audit")
    config = make_config(task, {**options, "trials": size.probes})
    config = config.model_copy(update={"agents": config.agents or ("llm-psrl",)})
    return replace(Run.start(config, _resolve), play_trial=play_probe)


def reopen(run: str | Path, **options: Any) -> Run:
    """Open a stored run or audit to play the rest of it. `options` are `Run.resume`'s."""
    reopened = Run.resume(run, **options)
    return replace(reopened, play_trial=play_probe) if reopened.experiment.audit else reopened


def _resolve(config: RunConfig) -> Experiment:
    experiment = resolve(config, extra_templates=(NOTES,))
    if not issubclass(experiment.task.form, ExactForm):
        raise BadInput(
            f"An audit has no exact posterior of {experiment.task.name} to compare the roles with. "
            "Audit a like task of the bandit, finite, tabular, guessing or things family."
        )
    entry, *others = experiment.entries
    if any(other.agent != entry.control for other in others):
        raise BadInput("An audit tests one agent, one model and one set of prompts. Give one each.")
    if not (entry.roles and set(ROLES) <= entry.steps.keys()):
        raise BadInput(
            f"{entry.agent} has no updater, sampler or planner that a model plays. "
            "Audit llm-psrl, llm-psrl-guided or llm-prior."
        )
    if getattr(parse_agent(entry.agent).options, "explore", "") == "information":
        raise BadInput("An audit tests draws of a hypothesis. Leave out explore=information.")
    probing = entry.model_copy(update={"calls": 1, "control": None})
    return experiment.model_copy(update={"audit": True, "entries": (probing,)})
