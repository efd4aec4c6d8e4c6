"""Play one probe: hand a role the exact input, and store its answer beside the exact one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from llmpsrl.agents.psrl import ReadablePSRL
from llmpsrl.audits.grading.weights import judge
from llmpsrl.audits.records import (
    FINDING,
    WEIGHTS,
    Finding,
    PlannerFinding,
    PolicySample,
    SamplerFinding,
    SamplerSituation,
    Unanswered,
    UpdaterFinding,
    instance_of,
    role_of,
    situation_key,
)
from llmpsrl.audits.situations import (
    EXACT_DRAWS,
    Episode,
    exact_play,
    posterior_after,
    repeated,
    revealing_history,
    steps_of,
)
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.families.text import ExactForm
from llmpsrl.llm.weighing import Weighing
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.journal import TrialJournal
from llmpsrl.runs.play.recorder import Gate
from llmpsrl.runs.play.trial import Trial, begin_trial

NOTES = "audit/notes"


async def play_probe(
    experiment: Experiment, backends: Backends, journal: TrialJournal, gate: Gate | None = None
) -> Scores:
    """An audit's `play_trial`. A probe has no regret, so its scores only mark it finished."""
    weighed: list[dict[str, Any]] = []

    def keep(weighing: Weighing, weights: Array) -> None:
        if judged := judge(weighing, weights):
            weighed.append(judged.model_dump())

    trial = await begin_trial(experiment, backends, journal, instance_of(journal.trial), keep)
    finding = await _Probe(experiment, trial, journal).ask()
    journal.store.add_input(journal.entry, journal.trial, WEIGHTS, 0, weighed)
    journal.store.add_input(journal.entry, journal.trial, FINDING, 0, finding.model_dump())
    unknown = np.full((1, experiment.episodes), np.nan)
    return Scores(np.array([journal.trial]), unknown, unknown, np.zeros(1, int), np.zeros(1, bool))


class _Probe:
    def __init__(self, experiment: Experiment, trial: Trial, journal: TrialJournal) -> None:
        assert isinstance(trial.form, ExactForm)
        assert isinstance(trial.agent, ReadablePSRL)
        self._experiment, self._trial, self._journal = experiment, trial, journal
        self._agent: ReadablePSRL[Any] = trial.agent
        self._form, self._problem = trial.form, trial.form.problem
        self._instance = instance_of(journal.trial)
        self._rng = generator(experiment.seed, "audit", "probe", journal.trial)

    async def ask(self) -> Finding:
        questions = {"updater": self._update, "sampler": self._draw, "planner": self._decide}
        try:
            return await questions[role_of(self._journal.trial)]()
        except NoAnswer as failure:
            return self._unanswered() or Unanswered(reply="", fault=str(failure))

    async def _update(self) -> Finding:
        agent, form, episodes = self._agent, self._form, await self._play()
        # No agent learns from its last episode.
        index = self._rng.integers(max(1, len(episodes) - 1))
        history, steps = steps_of(episodes[:index]), episodes[index].steps
        if agent.update_each_step:
            at = self._rng.integers(len(steps))
            history, steps = history + steps[:at], [steps[at]]
        counts_only = bool(form.spelling and form.spelling.counts_only)
        before = self._belief(history, self._note("keep_form", counts_only))
        # The exact answer starts from the numbers as they were shown.
        exact = form.to_posterior(read_belief(before))
        exact.update(steps)
        answer = agent.write(await agent.updater(agent.read(before), steps))
        # An updater that gets no usable reply hands back the belief as it was.
        return self._unanswered() or UpdaterFinding(
            prior=write_belief(form.to_belief(self._problem.prior(1))),
            before=before,
            steps=[self._show_step(step) for step in steps],
            exact=write_belief(form.to_belief(exact)),
            answer=answer,
            truth=form.truth(self._trial.env.truth),
        )

    async def _draw(self) -> Finding:
        situation = await self._situation()
        hypothesis = await self._agent.sampler(self._agent.read(situation.belief))
        ties = generator(self._experiment.seed, "audit", "ties", self._journal.trial)
        policy = self._problem.solve(hypothesis, ties)
        states = [State(step, np.array([value])) for step, value in situation.states]
        return self._unanswered() or SamplerFinding(
            instance=self._instance,
            hypothesis=self._form.show_hypothesis(hypothesis),
            possible=self._form.allows(read_belief(situation.belief), hypothesis),
            choice=self._choice([policy(state)[0].tolist() for state in states]),
        )

    async def _decide(self) -> Finding:
        form, problem, rng = self._form, self._problem, self._rng
        episodes = await self._play()
        episode = episodes[rng.integers(len(episodes))]
        state = episode.steps[rng.integers(len(episode.steps))].state
        # The planner is judged by the rounded numbers that it is shown.
        stated = form.hypothesis_reply.model_validate(form.write_hypothesis(episode.hypothesis))
        hypothesis = form.read_hypothesis(stated)
        policy = await self._agent.planner(hypothesis)
        action = await policy(state)
        at_random = problem.random_action(repeated(state, EXACT_DRAWS), rng)
        losses = form.losses(hypothesis, state, np.concat([action, at_random]))
        return PlannerFinding(
            hypothesis=form.show_hypothesis(hypothesis),
            state=form.show_state(state),
            action=form.show_action(action),
            best=form.show_action(problem.solve(hypothesis, rng)(state)),
            loss=losses[0],
            random_loss=losses[1:].mean(),
        )

    async def _situation(self) -> SamplerSituation:
        """The belief to draw from. The first probe that needs it stores it for the others."""
        store, key = self._journal.store, situation_key(self._instance)
        if stored := store.meta(key):
            return SamplerSituation.model_validate(stored)
        rng = generator(self._experiment.seed, "audit", "situation", self._instance)
        history, states, actions = revealing_history(self._problem, await self._play(), rng)
        rows = zip(*(map(_hashable, each) for each in actions), strict=True)
        counts = Counter(rows)
        situation = SamplerSituation(
            belief=self._belief(history),
            states=[(state.step, state.value[0].tolist()) for state in states],
            shown_states=[self._form.show_state(state) for state in states],
            choices=[self._choice(row) for row in counts],
            counts=list(counts.values()),
            unseen_list=self._form.hides_prior,
        )
        store.set_meta(key, situation.model_dump())
        return situation

    async def _play(self) -> list[Episode]:
        return await exact_play(self._experiment, self._problem, self._instance)

    def _belief(self, history: Sequence[Step], more: str = "") -> str:
        belief = self._form.to_belief(posterior_after(self._problem, history))
        notes = f"{self._note('meaning', self._form.prior)}\n{more}"
        belief.notes += filter(str.strip, notes.splitlines())
        return write_belief(belief)

    def _note(self, macro: str, *values: object) -> str:
        family = self._form.templates[0].removeprefix("families/")
        return self._form.prompts.macro(NOTES, macro)(family, *values)

    def _show_step(self, step: Step) -> str:
        state, action, observation, reward = self._form.show_step(step)
        return f"{state} → {action} → {observation} (reward {reward})"

    def _choice(self, actions: Sequence[Any]) -> PolicySample:
        shown = tuple(self._form.show_action(np.array([action])) for action in actions)
        return PolicySample(actions=shown, parts=tuple(np.hstack(actions).tolist()))

    def _unanswered(self) -> Unanswered | None:
        calls = self._journal.store.calls(self._journal.entry, self._journal.trial)
        if calls and calls[-1].fault is not None:
            return Unanswered(reply=calls[-1].reply.text, fault=calls[-1].fault)
        return None


def _hashable(action: Array) -> tuple[int, ...] | int:
    return tuple(action.tolist()) if action.ndim else int(action)
