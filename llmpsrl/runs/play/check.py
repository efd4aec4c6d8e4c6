"""Check a task and its prompts by playing them on the mock. Nothing is stored."""

from dataclasses import dataclass
from typing import Any

from llmpsrl.agents.catalog import fitting
from llmpsrl.core.errors import BadInput
from llmpsrl.core.sync import wait_for
from llmpsrl.llm.model import Message
from llmpsrl.llm.prompts.templates import Prompts, TemplateFault
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.play.dry_run import MockTrial, play_on_mock

_MORE_SEEDS = 4
_MOST_CALLS = 20_000


@dataclass(frozen=True)
class EntryCheck:
    entry: Entry
    mock_trial: MockTrial
    prompts: dict[str, tuple[Message, ...]]
    """The first prompt of each role."""


@dataclass(frozen=True)
class TaskCheck:
    entries: list[EntryCheck]
    fitting: list[str]
    """The agents that can play the task."""
    edited: list[str]
    """The files of the templates in use that differ from the shipped ones."""


async def check_task(experiment: Experiment) -> TaskCheck:
    """Entries that differ only in their models are tried once, since the mock stands in."""
    distinct: dict[object, int] = {}
    for index, entry in enumerate(experiment.entries):
        if entry.textual:
            distinct.setdefault((entry.agent, entry.prompts_hash), index)
    problem, shipped = experiment.task.loaded.problem, Prompts.shipped().sources
    edited = {
        file
        for each in experiment.prompt_sets
        for name, file in each.files.items()
        if each.sources[name] != shipped.get(name)
    }
    return TaskCheck(
        [await _check_entry(experiment, index) for index in distinct.values()],
        fitting(problem),
        sorted(edited),
    )


def try_prompts(experiment: Experiment) -> None:
    """Try the user's templates for a whole trial, since a run stores them with any fault."""
    for index, entry in enumerate(experiment.entries):
        if entry.roles and experiment.prompts_of(entry).files:
            try:
                wait_for(_check_entry(experiment, index, calls=_MOST_CALLS, lenient=True))
            except TemplateFault:
                raise
            except BadInput:
                continue  # The run itself reports errors in user code, and resumes after a fix.


async def _check_entry(experiment: Experiment, index: int, **options: Any) -> EntryCheck:
    entry, first = experiment.entries[index], await play_on_mock(experiment, index, **options)
    prompts = first.first_prompts
    # A game that is won at once never reaches the updater, whose template would go untried.
    for more in range(1, 1 + _MORE_SEEDS * experiment.traits.game):
        if missing := {*entry.roles, *experiment.world} - prompts.keys():
            other = experiment.model_copy(update={"seed": experiment.seed + more})
            found = (await play_on_mock(other, index, **options)).first_prompts
            prompts |= {role: found[role] for role in found if role in missing}
    return EntryCheck(entry, first, prompts)
