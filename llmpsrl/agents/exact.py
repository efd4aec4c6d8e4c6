"""The exact roles, on a block of trials, and the reference agents that are made of them."""

from collections.abc import Sequence

import numpy as np

from llmpsrl.agents.kit import Kit
from llmpsrl.agents.psrl import PSRL, Planner, Policy, Sampler
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.problems.problem import Averageable, Hypothesis, Posterior, Solvable


async def exact_updater(posterior: Posterior, steps: Sequence[Step]) -> Posterior:
    posterior.update(steps)
    return posterior


def exact_sampler(rng: np.random.Generator) -> Sampler[Posterior]:
    async def sample(posterior: Posterior) -> Hypothesis:
        return posterior.sample(rng)

    return sample


def exact_planner(kit: Kit, epsilon: float = 0.0) -> Planner:
    """With chance `epsilon`, each step takes a random action instead."""
    problem = solvable(kit)

    async def plan(hypothesis: Hypothesis) -> Policy:
        optimal = problem.solve(hypothesis, kit.rng)

        async def act(state: State) -> Array:
            if not epsilon:
                return optimal(state)
            dithers = kit.rng.random(kit.trials) < epsilon
            return np.where(dithers, problem.random_action(state, kit.rng), optimal(state))

        return act

    return plan


def solvable(kit: Kit) -> Solvable:
    assert isinstance(kit.problem, Solvable)
    return kit.problem


def psrl(kit: Kit) -> PSRL[Posterior]:
    prior = solvable(kit).prior(kit.trials)
    return PSRL(prior, exact_updater, exact_sampler(kit.rng), exact_planner(kit))


def greedy(kit: Kit, epsilon: float = 0.0) -> PSRL[Posterior]:
    """PSRL that acts on the posterior's mean instead of a sample."""

    async def mean(posterior: Posterior) -> Hypothesis:
        assert isinstance(posterior, Averageable)
        return posterior.mean()

    return PSRL(solvable(kit).prior(kit.trials), exact_updater, mean, exact_planner(kit, epsilon))
