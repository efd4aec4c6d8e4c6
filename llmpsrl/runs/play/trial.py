"""Wire and play one trial through its text form."""

from dataclasses import dataclass, replace

import numpy as np

from llmpsrl.agents.context import AgentContext, PromptedContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.protocols import Agent, Environment
from llmpsrl.core.seeds import generator
from llmpsrl.core.usercode import without_paths
from llmpsrl.families.family import Services
from llmpsrl.families.forms import text_form
from llmpsrl.families.text import Setting
from llmpsrl.llm.ask import Asker
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.loop import play
from llmpsrl.runs.play.recorder import Gate, TrialRecorder


@dataclass(frozen=True)
class Trial:
    env: Environment
    agent: Agent
    context: AgentContext
    asker: Asker
    recorder: TrialRecorder


async def wire_trial(
    experiment: Experiment,
    backends: Backends,
    journal: TrialJournal,
    gate: Gate | None = None,
    instance: int | None = None,
) -> Trial:
    """`instance` is the trial whose hidden instance is played, if that is not the journal's."""
    entry, task, seed = experiment.entries[journal.entry], experiment.task, experiment.seed
    # Seeds follow the contestant and not its position, so other entries do not change its numbers.
    # Prompt sets share theirs, and so does the world: like the noise, they are paired.
    # The paths of users' code are left out, so that a moved folder gives the same numbers.
    models = tuple(sorted((role, without_paths(model)) for role, model in entry.roles.items()))
    stream = repr((without_paths(entry.agent), models))
    cast = {role: backends.backend(model, journal, stream) for role, model in entry.roles.items()}
    for role, model in experiment.world.items():
        cast[role] = backends.backend(model, journal, "world", scored=False)
    prompts = experiment.prompts_of(entry)
    asker = Asker(journal.entry, journal.trial, seed, prompts, cast, journal)
    services = Services(asker, journal.journalled, task.description)
    played = journal.trial if instance is None else instance
    env = task.loaded.environment(seed, range(played, played + 1), services)
    setting = Setting(task.description, task.prior, await env.briefing(), prompts)
    form = text_form(task.loaded.problem, setting)
    recorder = TrialRecorder(form, asker, journal, gate)
    voice = PromptedContext(form, asker, recorder.note, task.belief)
    rng = generator(seed, "agent", stream, journal.trial)
    context = AgentContext(task.loaded.problem, 1, rng, voice, episodes=experiment.episodes)
    return Trial(env, parse_agent(entry.agent).build(context), context, asker, recorder)


async def play_trial(
    experiment: Experiment, backends: Backends, journal: TrialJournal, gate: Gate | None = None
) -> Scores:
    trial = await wire_trial(experiment, backends, journal, gate)
    trial.recorder.began(trial.agent)
    block = range(journal.trial, journal.trial + 1)
    scores = await play(trial.env, trial.agent, block, experiment.episodes, trial.recorder)
    trial.recorder.ended(trial.env)
    return replace(scores, edited=np.array([trial.recorder.edited]))
