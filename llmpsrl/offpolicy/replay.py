"""Replay a log to an agent (Li et al. 2011), and record what it chooses for every row.

An agent learns from a row only if it chose the logged action, and then with chance p_min / p.
Every row is so kept with the same chance, whatever its context and whatever the agent chose, which
makes the kept rows a faithful run of that agent.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from llmpsrl.agents.catalog import AGENTS
from llmpsrl.agents.context import AgentContext, PromptedContext
from llmpsrl.agents.spec import AgentSpec, parse_agent
from llmpsrl.bayes.belief import Quantity, Rate
from llmpsrl.core.errors import BadInput, NoAnswer, Stopped
from llmpsrl.core.protocols import Agent, Array, Briefing, KnownChances, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.core.usercode import without_paths
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.bandit.text import BanditForm
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.contextual.text import ContextualForm
from llmpsrl.families.text import Setting
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.question import Question, T
from llmpsrl.offpolicy.log import Log, LogColumns
from llmpsrl.runs.config.run_config import Seed, Several

MAX_DECISIONS = 20_000_000
"""Rows × trials, for each agent."""
_BLOCK_NUMBERS = 2_000_000
_SECONDS_BETWEEN_PAUSES = 0.1

OnProgress = Callable[[str, float], None]
"""Receives an agent's label, and the share of its work that is done."""


class EvaluationConfig(LogColumns):
    agents: Several = ("lin-ts", "lin-ucb", "random")
    trials: Annotated[int, Field(ge=1, le=1000)] = 10
    seed: Seed = 0
    in_order: bool = False
    """Whether every trial follows the file's order, instead of shuffling the rows."""
    thin_to: Annotated[float, Field(gt=0, le=1)] | None = None
    """The keep rate, in place of the least propensity."""

    def keep_rate(self, log: Log) -> float:
        return max(self.thin_to or 0, float(log.propensities.min()))


@dataclass(frozen=True)
class EvaluatedAgent:
    label: str
    spec: AgentSpec
    problem: Contextual | Bandit


class ReplayedChoices(NamedTuple):
    """All are `(trials, rows)`, with the rows in the file's order.

    For an agent that states no chances, the action that it drew has chance 1.
    """

    chances: Array
    """The agent's chance of choosing the logged action."""
    predicted: Array
    """The reward model's mean over the agent's chances."""
    kept: Array


def evaluated_agents(log: Log, config: EvaluationConfig) -> list[EvaluatedAgent]:
    """Raises `BadInput` for whatever cannot be replayed, before any work."""
    if log.rows * config.trials > MAX_DECISIONS:
        raise BadInput(
            f"{log.rows:,} rows × {config.trials:,} trials is over the limit of "
            f"{MAX_DECISIONS:,} decisions. Use fewer --trials."
        )
    found: dict[str, EvaluatedAgent] = {}
    problems = _problems(log)
    for spec in map(parse_agent, dict.fromkeys(config.agents)):
        problem = _fitting(spec, problems)
        if problem is None:
            able = [name for name in AGENTS if _fitting(parse_agent(name), problems)]
            raise BadInput(
                f"{spec.text} cannot be evaluated on this log. These can: {', '.join(able)}."
            )
        spec.roles(problem)
        spec.kind.check(problem, spec.options, math.ceil(log.rows * config.keep_rate(log)))
        label = spec.label or without_paths(spec.text)
        if found.setdefault(label, EvaluatedAgent(label, spec, problem)).spec.text != spec.text:
            raise BadInput(f"Two agents would be called '{label}'. Give each its own label=.")
    return list(found.values())


def _problems(log: Log) -> list[Contextual | Bandit]:
    """An agent plays the first that it fits. As a plain bandit, a log has no contexts."""
    arms, features, binary = len(log.arms), log.contexts.shape[1], log.binary
    spread = float(log.rewards.std()) or 1.0
    prior = Rate(1, 1) if binary else Quantity(float(log.rewards.mean()), spread, spread)
    if features:
        return [Contextual(arms, features, binary, log.columns), Bandit(arms, prior)]
    return [Bandit(arms, prior), Contextual(arms, 1, binary)]


def _fitting(spec: AgentSpec, problems: list[Contextual | Bandit]) -> Contextual | Bandit | None:
    kind = spec.kind
    if kind.sees_truth or kind.plans_to_the_end:
        return None
    for problem in (problem for problem in problems if kind.fits(problem, spec.options)):
        calls_model = any(role.prompted for role in kind.roles(problem, spec.options))
        return None if calls_model else problem
    return None


async def replay(
    log: Log, config: EvaluationConfig, agent: EvaluatedAgent, model: Array, progress: OnProgress
) -> ReplayedChoices:
    """`model` holds each action's predicted reward in each row, `(rows, arms)`."""
    spec, problem = agent.spec, agent.problem
    most = 1 if spec.kind.textual else spec.kind.block(problem, spec.options) or config.trials
    size = max(1, min(most, _BLOCK_NUMBERS // problem.size))
    blocks = []
    for first in range(0, config.trials, size):
        trials = range(first, min(first + size, config.trials))

        def advanced(share: float, trials: range = trials) -> None:
            progress(agent.label, (trials.start + share * len(trials)) / config.trials)

        try:
            blocks.append(await _ReplayBlock(log, config, agent, trials).play(model, advanced))
        except (NoAnswer, Stopped) as fault:
            raise BadInput(str(fault)) from None
    return ReplayedChoices(*map(np.vstack, zip(*blocks, strict=True)))


class _ReplayBlock:
    """Each trial goes through the rows at its own pace, and all learn from a kept row together."""

    def __init__(
        self, log: Log, config: EvaluationConfig, agent: EvaluatedAgent, trials: range
    ) -> None:
        self._log, self._trial = log, np.arange(len(trials))
        # Like a run's noise, these are the same for every agent.
        draws = [generator(config.seed, "replay", trial) for trial in trials]
        chance = config.keep_rate(log) / log.propensities
        self._keeps = np.array(
            [np.where(r.random(log.rows) < chance, log.actions, -1) for r in draws]
        )
        """The choice with which a row is kept, if any."""
        in_order = np.arange(log.rows)
        self._order = np.array(
            [in_order if config.in_order else r.permutation(log.rows) for r in draws]
        )
        self._arms = np.array([r.permutation(len(log.arms)) for r in draws])
        """The logged action that each of the agent's arms stands for, `(trials, arms)`.

        As in a run they are shuffled, or a warm-up would favour the action that is named first.
        """
        self._places = self._arms.argsort(axis=1)
        labels = tuple(log.arms[arm] for arm in self._arms[0])
        self._agent = _build(labels, config, agent, trials)
        self._contexts = log.contexts if log.columns else np.zeros((log.rows, 1))
        if isinstance(agent.problem, Bandit):
            self._contexts = np.zeros(log.rows, dtype=np.intp)

    async def play(self, model: Array, advanced: Callable[[float], None]) -> ReplayedChoices:
        total, trial, logged = self._log.rows, self._trial, self._log.actions
        chosen = np.zeros(self._order.shape, dtype=np.int16)
        chances, predicted = np.zeros((2, *self._order.shape))
        stated = self._agent.action_chances if isinstance(self._agent, KnownChances) else None
        passed, rows = np.zeros_like(trial), self._order[:, 0].copy()
        seeking, paused = trial, time.monotonic()
        while len(seeking):
            rows[seeking] = met = self._order[seeking, passed[seeking]]
            state = State(0, self._contexts[rows])
            await self._agent.begin_episode()
            action = self._arms[trial, await self._agent.act(state)][seeking]
            chosen[seeking, met] = action
            if stated:
                policy = stated(state)[seeking[:, None], self._places[seeking]]
                chances[seeking, met] = policy[trial[: len(met)], logged[met]]
                predicted[seeking, met] = np.vecdot(policy, model[met])
            passed[seeking] += 1
            seeking = seeking[(action != self._keeps[seeking, met]) & (passed[seeking] < total)]
            if not len(seeking) and len(seeking := trial[passed < total]):
                # A trial that has finished learns its last row again, and chooses nothing more.
                await self._learn(rows)
            if time.monotonic() - paused > _SECONDS_BETWEEN_PAUSES:
                paused = time.monotonic()
                advanced(passed.mean() / total)
                await asyncio.sleep(0)  # Lets an interrupt through.
        advanced(1)
        if not stated:
            chances[:], predicted[:] = chosen == logged, model[np.arange(total), chosen]
        return ReplayedChoices(chances, predicted, chosen == self._keeps)

    async def _learn(self, rows: Array) -> None:
        state, reward = State(0, self._contexts[rows]), self._log.rewards[rows]
        action = self._places[self._trial, self._log.actions[rows]]
        await self._agent.observe(Step(state, action, reward, reward, state))
        await self._agent.end_episode()


def _build(
    labels: tuple[str, ...], config: EvaluationConfig, agent: EvaluatedAgent, trials: range
) -> Agent:
    """Only an agent that plays in words, one trial at a time, sees the `labels` of its arms."""
    rng = generator(config.seed, "agent", without_paths(agent.spec.text), trials.start, trials.stop)
    if not agent.spec.kind.textual:
        return agent.spec.build(AgentContext(agent.problem, len(trials), rng))
    form_type = BanditForm if isinstance(agent.problem, Bandit) else ContextualForm
    form = form_type(agent.problem, Setting("", None, Briefing(labels), Prompts.shipped()))
    context = PromptedContext(agent.problem, 1, rng, form=form, ask=_no_model, note=lambda *_: None)
    return agent.spec.build(context)


async def _no_model(question: Question[Any, T]) -> T:
    raise AssertionError("only agents that call no model are replayed")
