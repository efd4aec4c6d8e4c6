"""An experiment as a run stores it: everything that decides its numbers."""

from collections.abc import Iterator
from itertools import pairwise

from pydantic import BaseModel

from llmpsrl.core.protocols import Phase
from llmpsrl.families.family import Traits
from llmpsrl.families.task import Task
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.providers.spec import identity_of
from llmpsrl.llm.weighing import Method
from llmpsrl.runs.config.run_config import Limits

MAX_PROBES = 5000


class PromptSet(BaseModel, frozen=True):
    name: str
    sources: dict[str, str]
    files: dict[str, str]
    """The source file of each template that is not shipped."""

    @property
    def prompts(self) -> Prompts:
        return Prompts(self.sources, self.files)


class Entry(BaseModel, frozen=True):
    """An agent with its options, its roles' models and its prompts. Results are per entry."""

    label: str
    """Unique within its run."""
    agent: str
    model: str | None = None
    """None for an agent that calls no model."""
    roles: dict[str, str] = {}
    """The model, with its settings, of each role that a model plays."""
    steps: dict[str, str] = {}
    """Who does each role: "model", "code", or words for a mix."""
    phases: dict[str, Phase] = {}
    """The phase of an episode in which each role works."""
    summaries: dict[str, str] = {}
    """What each role does."""
    weighing: Method | None = None
    """How its models weigh options, if they do."""
    control: str | None = None
    """The agent in the same run that is this one's code with no model."""
    version: int = 1
    """Of its agent's method."""
    code: str | None = None
    """The fingerprint of the user's code that plays it or its roles."""
    sorts_actions: bool = False
    """Whether a reply's schema lists actions by name, as in format 1, and not as shuffled."""
    reply_stream: str = ""
    """Entries with the same stream send their models the same seeds."""
    draw_stream: str = ""
    """The same for the draws that code makes. All entries of a new run share them."""
    prompts: str | None = None
    """The name of its prompt set."""
    prompts_hash: str | None = None
    mock: bool = False
    """Whether the mock plays at least one of its roles."""
    textual: bool = False
    """Whether it plays one trial at a time, with its steps recorded."""
    block: int | None = None
    """The most trials that it plays together, if that is fewer than the experiment's."""
    calls: int = 0
    """The number of calls in a trial that lasts every episode and has no bad reply."""

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that is equal for the same agent, models and prompts, in any run."""
        return (
            self.agent,
            tuple(sorted((role, identity_of(m)) for role, m in self.roles.items())),
            self.prompts_hash,
            self.weighing,
            self.version,
            self.code,
            self.sorts_actions,
        )


class Experiment(BaseModel, frozen=True):
    task: Task
    traits: Traits
    episodes: int
    seed: int
    entries: tuple[Entry, ...]
    prompt_sets: tuple[PromptSet, ...]
    world: dict[str, str]
    """The model of each role that plays the world. It is the same for every entry."""
    world_templates: tuple[str, ...]
    totals: tuple[int, ...]
    """The number of trials at first, and after each time that trials were added."""
    block_size: int
    limits: Limits
    created: str
    version: str
    overrides: tuple[str, ...] = ()
    """What `--set` changed in the task, in short, for titles."""
    task_code: str | None = None
    """The fingerprint of the user's code that plays the task or its world."""
    edits: tuple[str, ...] = ()
    """The task or the entries whose code was fixed after some trials had finished."""
    audit: bool = False
    """Whether it is an audit, whose trials are probes of single roles and have no regret."""

    @property
    def trials(self) -> int:
        return self.totals[-1]

    @property
    def unit(self) -> str:
        """The word for one of its trials in messages."""
        return "probe" if self.audit else "trial"

    @property
    def models(self) -> list[str]:
        """Every model that any role calls."""
        of_agents = {model for entry in self.entries for model in entry.roles.values()}
        return sorted(of_agents | set(self.world.values()))

    def blocks(self, entry: Entry) -> Iterator[range]:
        """The trials that are played together. Added trials form new blocks."""
        size = 1 if entry.textual else min(self.block_size, entry.block or self.block_size)
        for start, stop in pairwise((0, *self.totals)):
            for first in range(start, stop, size):
                yield range(first, min(first + size, stop))

    def position_of(self, entry: Entry) -> int | None:
        """Where this run has an entry of any run. Its label decides among identical ones."""
        same = [at for at, each in enumerate(self.entries) if each.identity == entry.identity]
        return min(same, key=lambda at: self.entries[at].label != entry.label, default=None)

    def prompts_of(self, entry: Entry) -> Prompts:
        named = (each for each in self.prompt_sets if each.name == entry.prompts)
        return next(named, self.prompt_sets[0]).prompts
