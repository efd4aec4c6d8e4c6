"""Information-directed and Bayes-optimal play of bandits with independent arms."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact.simple import Fixed
from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.optimal_arms import longest_trial, solve_arms
from llmpsrl.bayes.planning import best, draw
from llmpsrl.bayes.ratio import Form, least_ratio
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.bandit.problem import ArmMeans, Bandit

if TYPE_CHECKING:
    from llmpsrl.bayes.best_arm import Contest

MAX_ARMS = 200
LEAST_COUNT = 0.05
_BLOCK_ARMS = 2500

_solved = lru_cache(maxsize=1)(solve_arms)


def contest_of(posterior: ArmMeans, form: Form) -> "Contest":
    from llmpsrl.bayes.best_arm import contest  # It loads SciPy.

    return contest(posterior.means, form)


def directed_block(bandit: Bandit) -> int:
    return _BLOCK_ARMS // bandit.arms


def check_directed(bandit: Bandit) -> None:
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


class DirectedArms(Fixed):
    """Information-directed sampling (Russo and Van Roy 2014)."""

    def __init__(self, context: AgentContext, bandit: Bandit, form: Form) -> None:
        super().__init__(self._choose)
        self._contest = contest_of(bandit.prior(context.trials), form)
        self._kit = context

    def _choose(self, state: State) -> Array:
        return draw(least_ratio(*self._contest.appraise()), self._kit.rng.random(self._kit.trials))

    async def observe(self, step: Step) -> None:
        self._contest.observe(step.action, step.reward)


def check_optimal(bandit: Bandit, episodes: int) -> None:
    if episodes > (most := longest_trial(bandit.arms)):
        raise BadInput(
            f"bayes-optimal can solve {bandit.arms:,} arms for at most {most} "
            f"episode{'s' * (most != 1)}, not {episodes:,}. Use fewer arms or episodes, or ids."
        )


class OptimalArms(Fixed):
    def __init__(self, context: AgentContext, bandit: Bandit) -> None:
        super().__init__(self._choose)
        assert isinstance(bandit.arm_prior, Rate) and context.episodes
        self._solution = _solved(bandit.arms, bandit.arm_prior, context.episodes)
        self._states = np.zeros(context.trials, dtype=np.intp)
        self._pulls = 0
        self._rng = context.rng

    def _choose(self, state: State) -> Array:
        return best(self._solution.best[self._pulls].at(self._states), self._rng)

    async def observe(self, step: Step) -> None:
        paid = step.reward.astype(np.intp)
        self._states = self._solution.successors[step.action, paid, self._states]
        self._pulls += 1
