"""Agents that need no posterior: random play, the oracle and UCB."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import PositiveFloat

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes.belief import Quantity
from llmpsrl.bayes.planning import best
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.open.problem import Open
from llmpsrl.families.problem import Numeric


class BaseAgent:
    """A base class whose steps do nothing, so that an agent defines only those that it needs."""

    async def begin_episode(self) -> None: ...
    async def observe(self, step: Step) -> None: ...
    async def end_episode(self) -> None: ...


class Fixed(BaseAgent):
    """An agent that follows one policy and learns nothing."""

    def __init__(self, policy: Callable[[State], Array]) -> None:
        self._policy = policy

    async def act(self, state: State) -> Array:
        return self._policy(state)


class _UniformArms(Fixed):
    def __init__(self, policy: Callable[[State], Array], trials: int, arms: int) -> None:
        super().__init__(policy)
        self._chances = np.broadcast_to(1 / arms, (trials, arms))

    def action_chances(self, state: State) -> Array:
        return self._chances


def chances_of_best(values: Array) -> Array:
    """The chance that `best` chooses each of `(trials, arms)` values: equal among the greatest."""
    is_best = values == values.max(axis=1, keepdims=True)
    chances: Array = is_best / is_best.sum(axis=1, keepdims=True)
    return chances


def _random(context: AgentContext, options: Options) -> Fixed:
    problem = context.problem
    policy = partial(problem.random_action, rng=context.rng)
    if isinstance(problem, Bandit | Contextual):
        return _UniformArms(policy, context.trials, problem.arms)
    return Fixed(policy)


def _oracle(context: AgentContext, options: Options) -> Fixed:
    assert isinstance(context.problem, Numeric)
    return Fixed(context.problem.solve(context.truth, context.rng))


class UCBOptions(Options):
    scale: PositiveFloat = 1


class _UCB(BaseAgent):
    """UCB1 (Auer, Cesa-Bianchi and Fischer 2002), with its bonus scaled to normal noise."""

    def __init__(self, context: AgentContext, options: UCBOptions) -> None:
        assert isinstance(context.problem, Bandit)
        prior = context.problem.arm_prior
        # A reward in [0, 1] is sub-Gaussian with scale 1/2.
        self._width = options.scale * 2 * (prior.noise if isinstance(prior, Quantity) else 0.5)
        self._pulls = np.zeros((context.trials, context.problem.arms))
        self._totals = np.zeros_like(self._pulls)
        self._trial = np.arange(context.trials)
        self._rng = context.rng
        self._rounds = 0

    async def act(self, state: State) -> Array:
        return best(self._bounds(), self._rng)

    def action_chances(self, state: State) -> Array:
        return chances_of_best(self._bounds())

    def _bounds(self) -> Array:
        """Each arm's upper bound. Until all have been pulled, whether it is still untried."""
        bounds: Array = self._pulls == 0
        if self._rounds >= self._pulls.shape[1]:
            bonus = self._width * np.sqrt(2 * np.log(self._rounds) / self._pulls)
            bounds = self._totals / self._pulls + bonus
        return bounds

    async def observe(self, step: Step) -> None:
        self._rounds += 1
        self._pulls[self._trial, step.action] += 1
        self._totals[self._trial, step.action] += step.reward


UCB = AgentKind(
    "Upper confidence bounds (UCB1)",
    _UCB,
    lambda problem, _: isinstance(problem, Bandit),
    UCBOptions,
)
RANDOM = AgentKind(
    "Uniformly random actions",
    _random,
    lambda problem, _: not (isinstance(problem, Open) and problem.free_text),
)
ORACLE = AgentKind(
    "Knows the hidden instance, and has no regret",
    _oracle,
    lambda problem, _: isinstance(problem, Numeric),
    sees_truth=True,
)
