"""Agents for any problem with a finite set of hypotheses."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact.simple import Fixed
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise, expected_regret, outcome_entropy
from llmpsrl.bayes.optimal_sets import (
    MAX_HYPOTHESES,
    MAX_TRANSITIONS,
    SetPolicy,
    TooLarge,
    solve_sets,
)
from llmpsrl.bayes.planning import best, draw, levelled
from llmpsrl.bayes.ratio import Form, least_ratio
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.problem import Enumerable

MAX_CELLS = 200_000_000
"""Hypotheses × plans."""
_REMEMBERED_SETS = 20_000

Rule = Form | Literal["max-info"]


def cells(problem: Enumerable) -> int:
    return problem.hypotheses * len(problem.plans())


def check_table(problem: Enumerable, agent: str) -> None:
    if cells(problem) > MAX_CELLS:
        raise BadInput(
            f"{agent} would compare {problem.hypotheses:,} hypotheses on {len(problem.plans()):,} "
            f"ways to play, and the limit is {MAX_CELLS:,} pairs. Use a smaller task, or psrl."
        )


def chances_of_plans(table: OutcomeTable, possible: Array, rule: Rule) -> Array:
    """`(plans,)`. Greedy experimental design takes the most informative, and then the cheapest."""
    if rule != "max-info":
        regret, information = appraise(table, possible, rule)
        mix: Array = least_ratio(regret[None], information[None])[0]
        return mix
    information = levelled(1 + outcome_entropy(table, possible))
    regret = levelled(expected_regret(table, possible))
    regret[information < information.max()] = np.inf
    chosen: Array = regret == regret.min()
    return chosen / np.count_nonzero(chosen)


@lru_cache(maxsize=4)
def _decisions(table: OutcomeTable, rule: Rule) -> Callable[[bytes], tuple[Array, Array]]:
    """From a set, as packed bits, the plans to play and their chances. Blocks share the work."""

    @lru_cache(maxsize=_REMEMBERED_SETS)
    def decide(bits: bytes) -> tuple[Array, Array]:
        possible = np.flatnonzero(np.unpackbits(np.frombuffer(bits, dtype=np.uint8)))
        chances = chances_of_plans(table, possible, rule)
        plans = np.flatnonzero(chances)
        return plans, chances[None, plans]

    return decide


class _Deducing(Fixed):
    """Keeps the hypotheses that are still possible."""

    def __init__(
        self, context: AgentContext, problem: Enumerable, policy: Callable[[State], Array]
    ) -> None:
        super().__init__(policy)
        self.posterior, self.plans = problem.prior(context.trials), problem.plans()
        self.rng = context.rng

    async def observe(self, step: Step) -> None:
        self.posterior.update([step])


class Experimenter(_Deducing):
    """Draws a plan for each episode by a rule. Trials that know the same are worked out once."""

    def __init__(self, context: AgentContext, problem: Enumerable, rule: Rule) -> None:
        super().__init__(context, problem, lambda state: self.plans[self._plan, state.step])
        self._decide = _decisions(problem.table(), rule)
        self._plan = np.zeros(context.trials, dtype=np.intp)

    async def begin_episode(self) -> None:
        bits = np.packbits(self.posterior.possible(), axis=1)
        sets, which = np.unique(bits.view(f"V{bits.shape[1]}")[:, 0], return_inverse=True)
        alike = np.split(which.argsort(kind="stable"), np.bincount(which).cumsum()[:-1])
        uniform = self.rng.random(len(bits))
        for known, trials in zip(sets.tolist(), alike, strict=True):
            plans, chances = self._decide(known)
            self._plan[trials] = plans[draw(chances, uniform[trials]) if len(plans) > 1 else 0]


@lru_cache(maxsize=1)
def solution(problem: Enumerable, episodes: int) -> SetPolicy:
    """Raises `BadInput` as soon as it is clear that the problem is too large."""
    try:
        if problem.hypotheses > MAX_HYPOTHESES:
            raise TooLarge(f"{problem.hypotheses:,} hypotheses, and the limit is {MAX_HYPOTHESES}")
        if not problem.lists_every_plan or cells(problem) > MAX_TRANSITIONS:
            raise TooLarge("too many allowed ways to play an episode")
        return solve_sets(problem.table(), episodes)
    except TooLarge as excess:
        raise BadInput(
            f"bayes-optimal cannot solve this task: it has {excess}. Use a smaller one, or ids."
        ) from None


class OptimalSets(_Deducing):
    """Unlike the others, it also acts on what the earlier steps of an episode have shown."""

    def __init__(self, context: AgentContext, problem: Enumerable) -> None:
        super().__init__(context, problem, self._choose)
        assert context.episodes
        self._solution, self._later = solution(problem, context.episodes), context.episodes
        self._play = np.zeros(context.trials, dtype=np.intp)

    async def begin_episode(self) -> None:
        self._later -= 1
        self._play[:] = 0

    def _choose(self, state: State) -> Array:
        policy, possible = self._solution, self.posterior.possible()
        ties = policy.best_actions(possible, self._later, state.step, self._play)
        self._play = self._play * policy.branches + best(ties, self.rng)
        endings = policy.branches ** (self.plans.shape[1] - 1 - state.step)
        action: Array = self.plans[self._play * endings, state.step]
        return action
