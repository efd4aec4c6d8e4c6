"""Try a task out on the mock, leaving nothing behind."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from llmpsrl.agents.catalog import fitting
from llmpsrl.core.errors import BadInput, Stopped
from llmpsrl.core.sync import wait_for
from llmpsrl.llm.model import Message
from llmpsrl.llm.prompts.templates import Prompts, TemplateFault
from llmpsrl.runs.config.experiment import Entry, Experiment
from llmpsrl.runs.play.dry_run import MockJournal, MockTrial, play_on_mock

_MORE_SEEDS = 4


@dataclass(frozen=True)
class EntryCheck:
    entry: Entry
    mock_trial: MockTrial
    prompts: dict[str, tuple[Message, ...]]
    """The first of each role."""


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
    """A run keeps its templates, so one that fails only when rendered must fail before it."""
    for index, entry in enumerate(experiment.entries):
        if entry.roles and experiment.prompts_of(entry).files:
            try:
                wait_for(_check_entry(experiment, index, calls=0, journal_type=_LenientJournal))
            except TemplateFault:
                raise
            except BadInput:
                continue  # The run reports a fault in the user's code, and goes on once mended.


class _LenientJournal(MockJournal):
    """A task may well reject the mock's actions, which says nothing of the templates."""

    async def journalled(
        self, produce: Callable[[], Awaitable[Any]], *, live: bool, placeholder: Any
    ) -> Any:
        try:
            return await super().journalled(produce, live=live, placeholder=placeholder)
        except Stopped:
            return placeholder


async def _check_entry(experiment: Experiment, index: int, **staging: Any) -> EntryCheck:
    entry, first = experiment.entries[index], await play_on_mock(experiment, index, **staging)
    prompts = first.first_prompts
    # A game that is won at once never reaches the updater, whose template would go untried.
    for more in range(1, 1 + _MORE_SEEDS * experiment.traits.game):
        if missing := {*entry.roles, *experiment.world} - prompts.keys():
            other = experiment.model_copy(update={"seed": experiment.seed + more})
            found = (await play_on_mock(other, index, **staging)).first_prompts
            prompts |= {role: found[role] for role in found if role in missing}
    return EntryCheck(entry, first, prompts)
