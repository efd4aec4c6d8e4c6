"""Turn a run config into an experiment, and refuse any invalid setting before anything runs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from llmpsrl.agents.spec import USER_CODE, AgentSpec, parse_agent, read_model
from llmpsrl.bayes.notation import read_belief
from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import expanded
from llmpsrl.core.keys import refuse_keys
from llmpsrl.core.options import write_assignments
from llmpsrl.core.text import shorten
from llmpsrl.core.usercode import without_paths
from llmpsrl.core.version import __version__
from llmpsrl.families.problem import Numeric, Problem
from llmpsrl.families.task import Task, load_task
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.runs.config.experiment import MAX_PROBES, Entry, Experiment, PromptSet
from llmpsrl.runs.config.run_config import DEFAULT_PROMPTS, RunConfig

MAX_SCORES = 100_000_000
"""Entries × trials × episodes."""
MAX_CALLS = 20_000_000
_BLOCK_NUMBERS = 2_000_000
_BLOCK_SCORES = MAX_SCORES // 10
"""Large, because each step has a fixed cost that would dominate small blocks of long trials."""
_BLOCK_TRIALS = 1000


def resolve(config: RunConfig, extra_templates: Sequence[str] = ()) -> Experiment:
    """`extra_templates` are stored with those that its agents and its world use."""
    task, file = load_task(config.task, config.set)
    problem, episodes = task.loaded.problem, config.episodes or file.episodes
    read_belief(task.belief or "")
    agents = [
        parse_agent(text) for text in config.agents or ("llm-psrl", *task.loaded.traits.beside)
    ]
    models = [read_model(text) for text in config.models or ("mock",)]
    prompts = Prompts.shipped().with_added(task.loaded.templates)
    for agent in agents:
        prompts = prompts.with_added(agent.kind.templates())
    sets = _prompt_sets(
        config.prompts, prompts.overridden(Path(file.prompts)) if file.prompts else prompts
    )
    agents += _controls(agents, problem)
    entries = _entries(agents, models, sets, task, episodes)
    _check_all_used(config, entries, sets, task, extra_templates)
    size = problem.size if isinstance(problem, Numeric) else _BLOCK_NUMBERS
    used = {name for agent in agents for name in _templates(agent, task)}
    used.update(extra_templates)
    experiment = Experiment(
        task=task,
        traits=task.loaded.traits,
        episodes=episodes,
        seed=config.seed,
        entries=entries,
        prompt_sets=tuple(_stored(name, prompts.only(used)) for name, prompts in sets.items()),
        world=_world_models(config, models, task),
        world_templates=_world_templates(task),
        totals=(config.trials,),
        block_size=max(1, min(_BLOCK_TRIALS, _BLOCK_NUMBERS // size, _BLOCK_SCORES // episodes)),
        limits=config.limits,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
        overrides=_for_title(config.set),
    )
    check_size(experiment)
    try:
        as_stored = experiment.model_dump_json()
    except ValueError:
        raise BadInput("A label, a path or an option is not UTF-8 text. Retype it.") from None
    refuse_keys(as_stored)
    return experiment


def check_size(experiment: Experiment) -> None:
    entries, trials = experiment.entries, experiment.trials
    if experiment.audit and trials > MAX_PROBES:
        raise BadInput(f"An audit may have {MAX_PROBES:,} probes, not {trials:,}. Ask for fewer.")
    sizes = (
        (len(entries) * trials * experiment.episodes, MAX_SCORES, "entries × trials × episodes"),
        (sum(entry.calls for entry in entries) * trials, MAX_CALLS, "calls"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise BadInput(
                f"This run has {size:,} {what}, and the limit is {limit:,}. "
                "Use fewer trials or episodes."
            )


def _for_title(overrides: Mapping[str, Any]) -> tuple[str, ...]:
    """The overrides for a title. A file's folder is left out, since titles get published."""
    named = {k: Path(v).name or v if isinstance(v, str) else v for k, v in overrides.items()}
    return tuple(shorten(setting, 30) for setting in write_assignments(named))


def _stored(name: str, prompts: Prompts) -> PromptSet:
    return PromptSet(name=name, sources=dict(prompts.sources), files=dict(prompts.files))


def _prompt_sets(folders: Sequence[str], base: Prompts) -> dict[str, Prompts]:
    paths = {folder: expanded(folder) for folder in folders or (DEFAULT_PROMPTS,)}
    names = Counter(path.resolve().name for path in paths.values())
    return {
        (path.resolve().name if names[path.resolve().name] == 1 else folder): (
            base if folder == DEFAULT_PROMPTS else base.overridden(path)
        )
        for folder, path in paths.items()
    }


def _templates(agent: AgentSpec, task: Task) -> list[str]:
    of_roles = [name for role in agent.roles(task.loaded.problem) for name in role.templates]
    shared = ("shared/replies", "shared/faults")
    return [*of_roles, *_world_templates(task), *shared, *task.form.templates]


def _world_templates(task: Task) -> tuple[str, ...]:
    return tuple(name for role in task.loaded.roles for name in role.templates)


def _controls(agents: Sequence[AgentSpec], problem: Problem) -> list[AgentSpec]:
    """The agents that show what a model adds, unless they are in the run already."""
    asked = {agent.text for agent in agents}
    wanted = dict.fromkeys(_control_of(agent, problem) for agent in agents)
    return [parse_agent(text) for text in wanted if text and text not in asked]


def _control_of(agent: AgentSpec, problem: Problem) -> str | None:
    text = agent.kind.control(agent.options)
    control = parse_agent(text) if text else None
    return text if control and control.kind.fits(problem, control.options) else None


def _entries(
    agents: Sequence[AgentSpec],
    models: Sequence[ModelSpec],
    sets: Mapping[str, Prompts],
    task: Task,
    episodes: int,
) -> tuple[Entry, ...]:
    entries: dict[object, Entry] = {}
    labels: dict[str, str | None] = {}
    weighers = [
        weigher
        for agent in agents
        for model in models
        for weigher in agent.weighers(task.loaded.problem, model)
    ]
    for agent in agents:
        if labels.setdefault(agent.text, agent.label) != agent.label:
            raise BadInput(f"{agent.text} is given twice under different labels. Keep one.")
        for model in models:
            for name, prompts in sets.items():
                entry = _entry(agent, model, task, episodes, weighers)
                if entry.roles:
                    digest = prompts.only(_templates(agent, task)).digest
                    label = f"{entry.label} · {name}" if len(sets) > 1 else entry.label
                    update = {"prompts": name, "prompts_hash": digest, "label": label}
                    entry = entry.model_copy(update=update)
                entries.setdefault((entry.identity, *entry.roles.values()), entry)
    return tuple(_with_unique_labels(entries.values()))


def _with_unique_labels(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Python objects take no label=, so those of the same name are numbered."""
    seen: Counter[str] = Counter()
    for entry in entries:
        seen[label := entry.label] += 1
        if seen[label] > 1 and USER_CODE not in f"{entry.agent}{entry.model}":
            raise BadInput(f"Two entries would be called '{label}'. Give each its own label=.")
        numbered = label if seen[label] == 1 else f"{label} ({seen[label]})"
        yield entry.model_copy(update={"label": numbered})


def _entry(
    agent: AgentSpec, model: ModelSpec, task: Task, episodes: int, weighers: Sequence[ModelSpec]
) -> Entry:
    """`weighers` are all the models that weigh in the run."""
    roles, horizon = agent.roles(task.loaded.problem), task.loaded.problem.horizon
    agent.kind.check(task.loaded.problem, agent.options, episodes)
    role_models = {role.name: agent.model_for(role.name, model) for role in roles if role.prompted}
    if shared := role_models.keys() & {role.name for role in task.loaded.roles}:
        raise BadInput(f"The agent and the task both have a role '{min(shared)}'. Rename one.")
    label = agent.label or without_paths(agent.text)
    if any(f"{name}.model" not in agent.given for name in role_models):
        label, played_by = f"{label} · {without_paths(model.label)}", model.text
    else:
        played_by = " + ".join(dict.fromkeys(spec.text for spec in role_models.values()))
    # Seeds follow the entry and not its position, so other entries do not change its numbers.
    # The paths of users' code are left out, so that a moved folder gives the same numbers.
    seeded = tuple(sorted((role, without_paths(m.identity)) for role, m in role_models.items()))
    return Entry(
        label=label,
        agent=agent.text,
        model=played_by or None,
        roles={name: spec.text for name, spec in role_models.items()},
        steps={role.name: role.doer for role in roles},
        phases={role.name: role.phase for role in roles},
        summaries={role.name: role.summary for role in roles},
        weighing=agent.weighing(task.loaded.problem, model, weighers),
        control=_control_of(agent, task.loaded.problem),
        version=agent.kind.version,
        reply_stream=repr((without_paths(agent.text), seeded)),
        mock=any(spec.provider == "mock" for spec in role_models.values()),
        textual=agent.kind.textual or not isinstance(task.loaded.problem, Numeric),
        block=agent.kind.block(task.loaded.problem, agent.options),
        calls=episodes * sum(role.calls(horizon) for role in (*roles, *task.loaded.roles)),
    )


def _world_models(config: RunConfig, models: Sequence[ModelSpec], task: Task) -> dict[str, str]:
    roles = [role.name for role in task.loaded.roles]
    if not roles and (config.world_model or config.judge_model):
        raise BadInput("No model plays the world of this task. Remove --world-model/--judge-model.")
    if config.judge_model and "judge" not in roles:
        raise BadInput("This task has no role called judge. Remove --judge-model.")
    first = next((model for model in models if model.provider != "mock"), models[0])
    world = read_model(config.world_model) if config.world_model else first
    judge = read_model(config.judge_model) if config.judge_model else world
    return {role: (judge if role == "judge" else world).text for role in roles}


def _check_all_used(
    config: RunConfig,
    entries: Sequence[Entry],
    sets: Mapping[str, Prompts],
    task: Task,
    extra_templates: Sequence[str],
) -> None:
    prompted = [entry for entry in entries if entry.roles]
    if config.models and not task.loaded.roles:
        asked = {read_model(text).text for text in config.models} - {"mock"}
        if unused := asked - {entry.model for entry in prompted}:
            raise BadInput(f"No agent here would call {min(unused)}. Add one, such as -a llm-psrl.")
    used = {name for entry in prompted for name in _templates(parse_agent(entry.agent), task)}
    used.update(_world_templates(task), extra_templates)
    for folder, name in zip(dict.fromkeys(config.prompts), sets, strict=False):
        found = {} if folder == DEFAULT_PROMPTS else sets[name].templates_in(expanded(folder))
        if found and not used & found.keys():
            raise BadInput(f"No agent here uses the templates in {folder} ({', '.join(found)}).")
        if len(sets) > 1 and all(entry.prompts != name for entry in prompted):
            raise BadInput(f"The prompt set '{name}' gives the same prompts as an earlier one.")
    # The world is the same for every entry, or else their results could not be paired.
    if len({prompts.only(_world_templates(task)).digest for prompts in sets.values()}) > 1:
        raise BadInput("Prompt sets that are compared must agree on the world's templates.")
