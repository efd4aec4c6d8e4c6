"""Set up and play one trial through its text form."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import numpy as np

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.protocols import Agent, Array, Environment
from llmpsrl.core.seeds import generator
from llmpsrl.families.family import Services
from llmpsrl.families.text import Setting, TextForm
from llmpsrl.llm.ask import Asker
from llmpsrl.llm.weighing import Weigher, Weighing
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores, TrialBegan
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.loop import play
from llmpsrl.runs.play.recorder import Gate, TrialRecorder
from llmpsrl.runs.store.reader import SOLVED

PlayTrial = Callable[[Experiment, Backends, TrialJournal, Gate | None], Awaitable[Scores]]


@dataclass(frozen=True)
class Trial:
    env: Environment
    agent: Agent
    form: TextForm


async def begin_trial(
    experiment: Experiment,
    backends: Backends,
    journal: TrialJournal,
    instance: int | None = None,
    on_weighed: Callable[[Weighing, Array], None] = lambda weighing, weights: None,
) -> Trial:
    """`instance` is the trial whose hidden instance is played, if that is not the journal's."""
    entry, task, seed = experiment.entries[journal.entry], experiment.task, experiment.seed
    by_role = {
        role: backends.backend(model, journal, entry.reply_stream)
        for role, model in entry.roles.items()
    }
    for role, model in experiment.world.items():
        by_role[role] = backends.backend(model, journal, "world", plays_world=True)
    prompts = experiment.prompts_of(entry)
    asker = Asker(seed, prompts, by_role, journal)
    services = Services(asker, journal.journalled, task.description)
    played = journal.trial if instance is None else instance
    env = task.loaded.environment(seed, range(played, played + 1), services)
    setting = Setting(task.description, task.prior, await env.briefing(), prompts)
    form = task.form(task.loaded.problem, setting)

    def warn(failure: NoAnswer) -> None:
        journal.note("warning", f"{failure} The options keep equal weights.")

    context = PromptedContext(
        task.loaded.problem,
        trials=1,
        rng=generator(seed, "agent", entry.draw_stream, journal.trial),
        episodes=experiment.episodes,
        form=form,
        ask=asker,
        note=journal.note,
        weigh=entry.weighing and Weigher(asker, entry.weighing, warn, on_weighed),
        stated_belief=task.belief,
        sorts_actions=entry.sorts_actions,
    )
    agent = parse_agent(entry.agent).build(context)
    journal.record(TrialBegan, form.description, form.scene())
    return Trial(env, agent, form)


async def play_trial(
    experiment: Experiment, backends: Backends, journal: TrialJournal, gate: Gate | None = None
) -> Scores:
    trial = await begin_trial(experiment, backends, journal)
    recorder = TrialRecorder(trial.form, trial.agent, journal, gate)
    block = range(journal.trial, journal.trial + 1)
    scores = await play(trial.env, trial.agent, block, experiment.episodes, recorder)
    recorder.ended(trial.env)
    if trial.env.solved is not None:
        journal.store.add_input(journal.entry, journal.trial, SOLVED, 0, trial.env.solved)
    return replace(scores, edited=np.array([recorder.edited]))
