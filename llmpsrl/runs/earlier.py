"""Use an earlier run: repeat its config, or reuse its results to avoid paying twice."""

from pathlib import Path

from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.errors import BadInput
from llmpsrl.families.task import is_named, load_task
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.config.resolve import resolve
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, RunConfig, make_config
from llmpsrl.runs.store.folders import past_runs


def config_like(experiment: Experiment, task: str | None = None) -> RunConfig:
    """A config with the same instances, agents and models, and the default prompts and cap.

    A run does not record where its task came from, so `task` names any that is not shipped.
    """
    stored = experiment.task
    if task is None and not is_named(stored.name):
        raise BadInput(f"{stored.name} is not a shipped task. Name its file.")
    # A parameter that was left unset may follow those that were set, as a horizon does.
    named = {override.partition("=")[0] for override in experiment.overrides}
    changed = {key: value for key, value in stored.parameters.items() if key in named}
    now = load_task(task or stored.name, changed)[0].parameters
    changed |= {key: value for key, value in stored.parameters.items() if now.get(key) != value}
    if load_task(task or stored.name, changed)[0] != stored:
        raise BadInput(f"{task or stored.name} is no longer the task that this run played.")
    models = [
        entry.model
        for entry in experiment.entries
        if any(f"{role}.model" not in parse_agent(entry.agent).given for role in entry.roles)
    ]
    given = {
        "agents": list(dict.fromkeys(entry.agent for entry in experiment.entries)),
        "models": list(dict.fromkeys(models)) or None,
        "world_model": experiment.world.get("world"),
        "judge_model": experiment.world.get("judge"),
        "set": changed,
    }
    sizes = experiment.model_dump(include={"episodes", "seed"})
    return make_config(task or stored.name, {**given, **sizes, "trials": experiment.trials})


def reuse(config: RunConfig) -> tuple[RunConfig, Path | None]:
    """In a comparison of prompts, leave out the default ones if a finished run has their trials.

    Also returns that run's folder, so that a report can join it with the new run.
    """
    others = tuple(folder for folder in config.prompts if folder != DEFAULT_PROMPTS)
    if not others or others == config.prompts:
        return config, None
    wanted = resolve(config.model_copy(update={"prompts": ()}))
    for run in past_runs():
        # A single trial may be a game whose belief was edited.
        if run.complete and wanted.trials > 1 and _covers(run.experiment, wanted):
            return _only_new(config.model_copy(update={"prompts": others}), wanted), run.folder
    return config, None


def _only_new(config: RunConfig, played: Experiment) -> RunConfig:
    """The config without those prompted agents that the new prompts do not affect."""
    known = {entry.identity for entry in played.entries if entry.roles}
    entries = resolve(config).entries
    needed = {entry.agent for entry in entries if entry.identity not in known}
    agents = tuple(agent for agent in config.agents if parse_agent(agent).text in needed)
    return config.model_copy(update={"agents": agents})


def _covers(earlier: Experiment, wanted: Experiment) -> bool:
    same = ("task", "episodes", "seed", "trials", "world", "version", "audit")
    if any(getattr(earlier, key) != getattr(wanted, key) for key in same):
        return False
    return {e.identity for e in wanted.entries} == {e.identity for e in earlier.entries}
