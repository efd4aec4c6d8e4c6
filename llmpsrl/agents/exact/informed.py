"""Information-directed and Bayes-optimal agents, which weigh information against regret.

The classes come in pairs: for bandits with independent arms, and for finite sets of hypotheses.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact.simple import BaseAgent
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes import optimal_sets
from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise, expected_regret, outcome_entropy
from llmpsrl.bayes.optimal_arms import longest_trial, solve_arms
from llmpsrl.bayes.optimal_sets import MAX_TRANSITIONS, SetPolicy, TooLarge, solve_sets
from llmpsrl.bayes.planning import best, draw, levelled
from llmpsrl.bayes.ratio import Form, least_ratio
from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Agent, Array, State, Step
from llmpsrl.families.bandit.problem import ArmMeans, Bandit
from llmpsrl.families.problem import Enumerable, Problem

if TYPE_CHECKING:
    from llmpsrl.bayes.best_arm import BestArm

MAX_ARMS = 200
LEAST_COUNT = 0.05
_BLOCK_ARMS = 2500
MAX_CELLS = 200_000_000
"""The limit on hypotheses × plans."""
_REMEMBERED_SETS = 20_000

Rule = Form | Literal["max-info"]

_solved = lru_cache(maxsize=1)(solve_arms)


def best_arm_of(posterior: ArmMeans, form: Form) -> "BestArm":
    from llmpsrl.bayes.best_arm import best_arm  # It loads SciPy.

    return best_arm(posterior.means, form)


def _check_ids_arms(bandit: Bandit) -> None:
    if bandit.arms > MAX_ARMS:
        raise BadInput(
            f"ids compares every pair of arms, and takes at most {MAX_ARMS}, not "
            f"{bandit.arms:,}. Use fewer arms, or psrl."
        )
    if isinstance(bandit.arm_prior, Rate) and min(bandit.arm_prior) < LEAST_COUNT:
        raise BadInput(
            f"ids cannot integrate a Beta prior with a count below {LEAST_COUNT}. "
            "Raise prior_alpha and prior_beta, or use psrl."
        )


class InformedArms(BaseAgent):
    """Information-directed sampling (Russo and Van Roy 2014)."""

    def __init__(self, context: AgentContext, bandit: Bandit, form: Form) -> None:
        self._best_arm = best_arm_of(bandit.prior(context.trials), form)
        self._rng = context.rng

    async def act(self, state: State) -> Array:
        chances = least_ratio(*self._best_arm.appraise())
        return draw(chances, self._rng.random(len(chances)))

    async def observe(self, step: Step) -> None:
        self._best_arm.observe(step.action, step.reward)


class OptimalArms(BaseAgent):
    def __init__(self, context: AgentContext, bandit: Bandit) -> None:
        assert isinstance(bandit.arm_prior, Rate) and context.episodes
        self._solution = _solved(bandit.arms, bandit.arm_prior, context.episodes)
        self._states = np.zeros(context.trials, dtype=np.intp)
        self._pulls = 0
        self._rng = context.rng

    async def act(self, state: State) -> Array:
        return best(self._solution.best[self._pulls].at(self._states), self._rng)

    async def observe(self, step: Step) -> None:
        paid = step.reward.astype(np.intp)
        self._states = self._solution.successors[step.action, paid, self._states]
        self._pulls += 1


def cells(problem: Enumerable) -> int:
    return problem.hypotheses * len(problem.plans())


def check_table(problem: Enumerable, agent: str) -> None:
    if cells(problem) > MAX_CELLS:
        raise BadInput(
            f"{agent} would compare {problem.hypotheses:,} hypotheses on {len(problem.plans()):,} "
            f"ways to play, and the limit is {MAX_CELLS:,} pairs. Use a smaller task, or psrl."
        )


def chances_of_plans(table: OutcomeTable, possible: Array, rule: Rule) -> Array:
    """Each plan's chance, `(plans,)`. `max-info` takes the most informative, then the cheapest."""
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
    """A cached function from a set of hypotheses (packed bits) to plans and their chances."""

    @lru_cache(maxsize=_REMEMBERED_SETS)
    def decide(bits: bytes) -> tuple[Array, Array]:
        possible = np.flatnonzero(np.unpackbits(np.frombuffer(bits, dtype=np.uint8)))
        chances = chances_of_plans(table, possible, rule)
        plans = np.flatnonzero(chances)
        return plans, chances[None, plans]

    return decide


class _SetAgent(BaseAgent):
    """Base of the agents that track which hypotheses are still possible."""

    def __init__(self, context: AgentContext, problem: Enumerable) -> None:
        self.posterior, self.plans = problem.prior(context.trials), problem.plans()
        self.rng = context.rng

    async def observe(self, step: Step) -> None:
        self.posterior.update([step])


class InformedSets(_SetAgent):
    """Draws each episode's plan by `rule`. Trials with the same posterior share the computation."""

    def __init__(self, context: AgentContext, problem: Enumerable, rule: Rule) -> None:
        super().__init__(context, problem)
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

    async def act(self, state: State) -> Array:
        return np.asarray(self.plans[self._plan, state.step])


@lru_cache(maxsize=1)
def solution(problem: Enumerable, episodes: int) -> SetPolicy:
    """The Bayes-optimal policy. Raises `BadInput` early if the problem is too large."""
    try:
        if problem.hypotheses > (most := optimal_sets.MAX_HYPOTHESES):
            raise TooLarge(f"{problem.hypotheses:,} hypotheses, and the limit is {most}")
        if not problem.lists_every_plan or cells(problem) > MAX_TRANSITIONS:
            raise TooLarge("too many allowed ways to play an episode")
        return solve_sets(problem.table(), episodes)
    except TooLarge as excess:
        raise BadInput(
            f"bayes-optimal cannot solve this task: it has {excess}. Use a smaller one, or ids."
        ) from None


class OptimalSets(_SetAgent):
    """Bayes-optimal play. Unlike `InformedSets`, it adapts to feedback within an episode."""

    def __init__(self, context: AgentContext, problem: Enumerable) -> None:
        super().__init__(context, problem)
        assert context.episodes
        self._solution, self._later = solution(problem, context.episodes), context.episodes
        self._play = np.zeros(context.trials, dtype=np.intp)

    async def begin_episode(self) -> None:
        self._later -= 1
        self._play[:] = 0

    async def act(self, state: State) -> Array:
        policy, possible = self._solution, self.posterior.possible()
        ties = policy.best_actions(possible, self._later, state.step, self._play)
        self._play = self._play * policy.branches + best(ties, self.rng)
        endings = policy.branches ** (self.plans.shape[1] - 1 - state.step)
        action: Array = self.plans[self._play * endings, state.step]
        return action


class IDSOptions(Options):
    form: Form = "entropy"


def _enumerable(problem: Problem) -> Enumerable:
    assert isinstance(problem, Enumerable)
    return problem


def _ids(context: AgentContext, options: IDSOptions) -> Agent:
    if isinstance(context.problem, Bandit):
        return InformedArms(context, context.problem, options.form)
    return InformedSets(context, _enumerable(context.problem), options.form)


def _check_ids(problem: Problem, options: IDSOptions, episodes: int) -> None:
    if isinstance(problem, Bandit):
        _check_ids_arms(problem)
    else:
        check_table(_enumerable(problem), "ids")


def _optimal(context: AgentContext, options: Options) -> Agent:
    if isinstance(context.problem, Bandit):
        return OptimalArms(context, context.problem)
    return OptimalSets(context, _enumerable(context.problem))


def _optimal_fits(problem: Problem, options: Options) -> bool:
    return problem.bernoulli if isinstance(problem, Bandit) else isinstance(problem, Enumerable)


def _check_optimal(problem: Problem, options: Options, episodes: int) -> None:
    if not isinstance(problem, Bandit):
        solution(_enumerable(problem), episodes)
    elif episodes > (most := longest_trial(problem.arms)):
        raise BadInput(
            f"bayes-optimal can solve {problem.arms:,} arms for at most {most} "
            f"episode{'s' * (most != 1)}, not {episodes:,}. Use fewer arms or episodes, or ids."
        )


IDS = AgentKind(
    "Exact information-directed sampling",
    _ids,
    lambda problem, _: isinstance(problem, Bandit | Enumerable),
    IDSOptions,
    block=lambda task, _: _BLOCK_ARMS // task.arms if isinstance(task, Bandit) else None,
    check=_check_ids,
)
MAX_INFO = AgentKind(
    "Plays whatever tells most about the hypothesis, at any cost",
    lambda context, _: InformedSets(context, _enumerable(context.problem), "max-info"),
    lambda problem, _: isinstance(problem, Enumerable),
    check=lambda problem, *_: check_table(_enumerable(problem), "max-info"),
)
BAYES_OPTIMAL = AgentKind(
    "The least regret that is possible on average over the prior, for small tasks",
    _optimal,
    _optimal_fits,
    plans_to_the_end=True,
    check=_check_optimal,
)
