"""PSRL for a user's loop, in which decisions may overlap and feedback may come at any time.

Each request gets a new agent, loaded with the stored belief. Only belief updates hold a lock.
"""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.psrl import ReadablePSRL
from llmpsrl.agents.spec import parse_agent, read_model
from llmpsrl.core.errors import BadInput, NoAnswer, Stopped
from llmpsrl.core.protocols import Briefing, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.explorer.config import ADVISER, PROBLEM, ExplorerConfig
from llmpsrl.explorer.state import ActionRequest, Decision, ExplorerState, Observation
from llmpsrl.families.open.problem import Situation, boxed
from llmpsrl.families.open.text import OpenForm
from llmpsrl.families.text import Setting
from llmpsrl.llm.ask import Asker
from llmpsrl.llm.question import Question, T
from llmpsrl.llm.weighing import Weigher
from llmpsrl.runs.events import log
from llmpsrl.runs.play.backends import Backends
from llmpsrl.runs.play.journal import TrialJournal

_BATCH_CHARACTERS = 20_000


@dataclass(frozen=True)
class _Work:
    agent: ReadablePSRL[Any]
    context: PromptedContext
    notes: dict[str, str]


class ExplorerSession:
    def __init__(self, config: ExplorerConfig, state: ExplorerState) -> None:
        self.config, self.state = config, state
        self._agent, self._models = parse_agent(config.agent), config.role_models()
        self._backends = Backends(state.store, config, log)
        self._updating = asyncio.Lock()
        self._edits = 0

    async def act(self, question: ActionRequest, after: Decision | None) -> Decision:
        actions = self._allowed(question)
        if after:
            work = self._begin(actions)
            hypothesis, act = after.hypothesis, await work.agent.planner(after.hypothesis)
        else:
            await self.learn(actions, to_draw=True)
            work = self._begin(actions)
            await work.agent.begin_episode()
            hypothesis, act = work.notes["hypothesis"], work.agent.act
        (action,) = await act(_state(question.situation, actions))
        decision = Decision(
            id=len(self.state.decisions) + 1,
            action=action,
            situation=question.situation,
            hypothesis=hypothesis,
            reason=work.notes["reason"],
        )
        self.state.add_decision(decision)
        return decision

    async def best(self, question: ActionRequest) -> str:
        actions = self._allowed(question)
        await self.learn(actions)
        state = _state(question.situation, actions)
        (action,) = await self._begin(actions).context.choose(
            "adviser", ADVISER, state, belief=self.belief()
        )
        return str(action)

    async def learn(self, actions: tuple[str, ...] = (), *, to_draw: bool = False) -> None:
        """Bring the belief up to date with all that has been observed by now."""
        state, observed = self.state, len(self.state.observations)
        try:
            async with self._updating:
                while (batch := self._next_batch()) and min(batch) < observed:
                    await self._revise(batch, actions)
                if to_draw:
                    await self._revise({}, actions)
        except Stopped as stop:
            if waiting := len(state.unlearnt()):
                kept = f"Observations are kept until they can be learnt ({waiting:,} waiting)."
                raise Stopped(f"{kept} {stop}", **stop.needs) from stop
            raise

    def belief(self) -> str:
        return self.state.progress.belief or self._begin(offline=True).agent.show_belief()

    def edit(self, text: str) -> None:
        if not (isinstance(text, str) and text.strip()):
            raise BadInput("A belief is text. Write what is known, or that nothing is.")
        agent = self._begin(offline=True).agent
        agent.edit_belief(text)
        self.state.log("edit", {"old": self.belief(), "new": text})
        self.state.advance(belief=agent.show_belief())
        self._edits += 1

    async def aclose(self) -> None:
        await self._backends.aclose()

    async def _revise(self, batch: dict[int, Observation], actions: tuple[str, ...]) -> None:
        state, edits, before = self.state, self._edits, self.belief()
        listed = actions or self.config.actions or ()
        agent = self._begin(listed).agent
        await agent.prepare()
        agent.include([*listed, *(each.action for each in batch.values())], state.times_tried)
        for observation in batch.values():
            await agent.observe(_step(observation))
        await agent.end_episode()
        # An edit made meanwhile stands, and the batch is then learnt again on top of it.
        if edits == self._edits and (batch or agent.show_belief() != before):
            learnt = max(batch) + 1 if batch else state.progress.learnt
            state.advance(belief=agent.show_belief(), learnt=learnt)

    def _next_batch(self) -> dict[int, Observation]:
        batch: dict[int, Observation] = {}
        size = 0
        for position, each in self.state.unlearnt(self.config.batch).items():
            size += len(each.situation) + len(each.action) + len(each.outcome)
            if batch and size > _BATCH_CHARACTERS:
                break
            batch[position] = each
        return batch

    def _allowed(self, question: ActionRequest) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.actions or self.config.actions or ()))

    def _begin(self, actions: tuple[str, ...] = (), *, offline: bool = False) -> _Work:
        """An agent with the current belief. An `offline` one has no models."""
        config, number = self.config, 0 if offline else self.state.next_number()
        journal = TrialJournal(self.state.store, 0, number)
        models = {} if offline else self._models
        by_role = {role: self._backends.backend(name, journal, "") for role, name in models.items()}
        asker = Asker(config.seed, config.prompts, by_role, journal)

        async def ask(question: Question[Any, T]) -> T:
            # In an experiment a role that fails is scored and play goes on. Here it is an error.
            try:
                return await asker(question)
            except NoAnswer as failure:
                raise Stopped(str(failure)) from None

        def refuse(failure: NoAnswer) -> None:
            raise Stopped(str(failure))

        method = self._agent.weighing(PROBLEM, read_model(config.model))
        notes: dict[str, str] = {}
        setting = Setting(config.description, config.prior, Briefing(actions), config.prompts)
        context = PromptedContext(
            PROBLEM,
            trials=1,
            rng=generator(config.seed, "agent", number),
            form=OpenForm(PROBLEM, setting),
            ask=ask,
            note=notes.__setitem__,
            weigh=method and Weigher(asker, method, refuse),
            stated_belief=config.structured_prior,
        )
        agent = self._agent.build(context)
        assert isinstance(agent, ReadablePSRL)
        if self.state.progress.belief:
            agent.edit_belief(self.state.progress.belief)
        return _Work(agent, context, notes)


def _state(situation: str, actions: tuple[str, ...] = ()) -> State:
    return State(0, boxed(Situation(situation, actions)))


def _step(seen: Observation) -> Step:
    action, outcome = boxed(seen.action), boxed(seen.outcome)
    return Step(_state(seen.situation), action, outcome, np.array([seen.reward]), _state(""))
