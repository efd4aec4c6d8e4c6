"""The exact roles, on a block of trials, and the reference agents that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact.simple import chances_of_best
from llmpsrl.agents.kind import AgentKind, Chance
from llmpsrl.agents.psrl import PSRL, Planner, Policy, Sampler
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.problem import Averageable, Hypothesis, Posterior, Problem, Solvable


async def exact_updater(posterior: Posterior, steps: Sequence[Step]) -> Posterior:
    posterior.update(steps)
    return posterior


def exact_sampler(rng: np.random.Generator) -> Sampler[Posterior]:
    async def sample(posterior: Posterior) -> Hypothesis:
        return posterior.sample(rng)

    return sample


def exact_planner(context: AgentContext, epsilon: float = 0.0) -> Planner:
    """With chance `epsilon`, each step takes a random action instead."""
    problem = solvable(context)

    async def plan(hypothesis: Hypothesis) -> Policy:
        optimal = problem.solve(hypothesis, context.rng)

        async def act(state: State) -> Array:
            if not epsilon:
                return optimal(state)
            dithers = context.rng.random(context.trials) < epsilon
            return np.where(dithers, problem.random_action(state, context.rng), optimal(state))

        return act

    return plan


def solvable(context: AgentContext) -> Solvable:
    assert isinstance(context.problem, Solvable)
    return context.problem


def psrl(context: AgentContext) -> PSRL[Posterior]:
    prior = solvable(context).prior(context.trials)
    return PSRL(prior, exact_updater, exact_sampler(context.rng), exact_planner(context))


@dataclass(kw_only=True)
class _GreedyArms(PSRL[Posterior]):
    """Greedy play on a bandit, where the chance of each action has a closed form."""

    epsilon: float

    def action_chances(self, state: State) -> Array:
        assert isinstance(self.belief, Averageable)
        greedy = chances_of_best(self.belief.mean())
        chances: Array = (1 - self.epsilon) * greedy + self.epsilon / greedy.shape[1]
        return chances


def greedy(context: AgentContext, epsilon: float = 0.0) -> PSRL[Posterior]:
    """PSRL that acts on the posterior's mean instead of a sample."""

    async def mean(posterior: Posterior) -> Hypothesis:
        assert isinstance(posterior, Averageable)
        return posterior.mean()

    prior, planner = solvable(context).prior(context.trials), exact_planner(context, epsilon)
    if isinstance(context.problem, Bandit):
        return _GreedyArms(prior, exact_updater, mean, planner, epsilon=epsilon)
    return PSRL(prior, exact_updater, mean, planner)


def averageable(problem: Problem, options: object = None) -> bool:
    return isinstance(problem, Solvable) and isinstance(problem.prior(1), Averageable)


class EpsilonOptions(Options):
    epsilon: Chance = 0.1


EXACT_PSRL = AgentKind(
    "Exact posterior sampling",
    lambda context, _: psrl(context),
    lambda problem, _: isinstance(problem, Solvable),
)
BETA_TS = AgentKind(
    "Beta Thompson sampling, which is psrl on a Bernoulli bandit",
    lambda context, _: psrl(context),
    lambda problem, _: isinstance(problem, Bandit) and problem.bernoulli,
)
GREEDY = AgentKind("Acts on the posterior mean", lambda context, _: greedy(context), averageable)
EPSILON_GREEDY = AgentKind(
    "Greedy, with a random action now and then",
    lambda context, options: greedy(context, options.epsilon),
    averageable,
    EpsilonOptions,
)
