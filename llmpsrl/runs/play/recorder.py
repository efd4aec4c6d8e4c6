"""Record the events of one textual trial, and let a person pause it and edit its belief."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from llmpsrl.bayes.notation import write_belief
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Agent, Array, EditableBelief, Environment, Phase, Step
from llmpsrl.families.text import ExactForm, TextForm
from llmpsrl.runs.events import Abandoned, Stepped, TrialEnded
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.loop import LoopObserver


@dataclass(frozen=True)
class Turn:
    """A point at which a trial may be held, just before its agent does something."""

    entry: int
    trial: int
    episode: int
    step: int
    phase: Phase
    edit_belief: Callable[[str], None] | None
    """Usable while the trial is held. Raises `BadInput` for text that the agent cannot take."""


Gate = Callable[[Turn], Awaitable[None]]


class TrialRecorder(LoopObserver):
    def __init__(
        self, form: TextForm, agent: Agent, journal: TrialJournal, gate: Gate | None
    ) -> None:
        self._form, self._journal, self._gate = form, journal, gate
        self._edits = journal.store.inputs(journal.entry, journal.trial, "belief")
        self._turns = 0
        self._editable = agent if isinstance(agent, EditableBelief) else None
        self._belief: str | None = None
        self._posterior = form.problem.prior(1) if isinstance(form, ExactForm) else None

    @property
    def edited(self) -> bool:
        return bool(self._edits)

    async def before(self, phase: Phase, episode: int, step: int) -> None:
        self._note_belief()
        self._journal.move_to(episode, step)
        self._turns += 1
        form, journal = self._form, self._journal
        if phase == "learn" and isinstance(form, ExactForm) and form.problem.fits_in_prompt:
            journal.note("exact", write_belief(form.to_belief(self._posterior)))
        for text in self._edits.get(self._turns, ()):
            self._apply(text)
        if self._gate:
            journal.store.flush()
            edit = self._edit if self._editable else None
            await self._gate(Turn(journal.entry, journal.trial, episode, step, phase, edit))

    def stepped(self, step: Step, regret: Array) -> None:
        form, posterior = self._form, self._posterior
        if posterior is not None:
            posterior.update([step])
        self._journal.record(
            Stepped, *form.show_step(step), _known(regret), form.sketch(step, posterior)
        )

    def abandoned(self, reason: str, regret: Array) -> None:
        self._journal.record(Abandoned, reason, _known(regret))

    def ended(self, env: Environment) -> None:
        truth = env.truth if self._form.problem.fits_in_prompt else None
        shown = None if truth is None else self._form.show_hypothesis(truth)
        self._journal.record(TrialEnded, bool(env.solved), shown)

    def _note_belief(self) -> None:
        if self._editable and (belief := self._editable.show_belief()) != self._belief:
            self._belief = belief
            self._journal.note("belief", belief)

    def _edit(self, text: str) -> None:
        if not text.strip():
            raise BadInput("The belief is empty. Write what is known, or that nothing is.")
        self._apply(text)
        edits = self._edits[self._turns] = [*self._edits.get(self._turns, ()), text]
        journal = self._journal
        journal.store.add_input(journal.entry, journal.trial, "belief", self._turns, edits)

    def _apply(self, text: str) -> None:
        assert self._editable is not None
        self._editable.edit_belief(text)
        self._belief = self._editable.show_belief()
        self._journal.note("edit", self._belief)


def _known(regret: Array) -> float | None:
    return None if math.isnan(regret[0]) else float(regret[0])
