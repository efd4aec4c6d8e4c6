"""LinTS (Agrawal and Goyal 2013) and LinUCB (Li et al. 2010), with one regression an arm."""

from typing import Annotated

from pydantic import Field

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.contextual.warmup import WarmedUp, WarmupOptions
from llmpsrl.agents.exact.simple import BaseAgent
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes.planning import best
from llmpsrl.bayes.regression import Regressions
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem

MAX_SIZE = 20_000_000


class LinearOptions(WarmupOptions):
    scale: Annotated[float, Field(ge=0, le=1e6)] = 1
    """Multiplies the posterior's standard deviation. 0 is greedy play."""


class _Linear(BaseAgent):
    """Thompson sampling if it `samples`, and otherwise upper confidence bounds."""

    def __init__(
        self, context: AgentContext, problem: Contextual, scale: float, *, samples: bool
    ) -> None:
        self._regressions = Regressions(context.trials, problem.arms, problem.features)
        self._rng, self._scale, self._samples = context.rng, scale, samples

    async def act(self, state: State) -> Array:
        mean, sd = self._regressions.predict(state.value)
        # A draw of the coefficients matters only through its value at this context.
        deviations = self._rng.standard_normal(sd.shape) if self._samples else 1
        return best(mean + self._scale * sd * deviations, self._rng)

    async def observe(self, step: Step) -> None:
        self._regressions.observe(step.state.value, step.action, step.reward)


def _check_size(problem: Problem, options: LinearOptions, episodes: int) -> None:
    assert isinstance(problem, Contextual)
    if problem.size > MAX_SIZE:
        raise BadInput(
            f"lin-ts and lin-ucb take arms × features² up to {MAX_SIZE:,}, and this has "
            f"{problem.arms:,} arms and {problem.features:,} features. Leave some columns out."
        )


def _kind(method: str, *, samples: bool) -> AgentKind:
    def build(context: AgentContext, options: LinearOptions) -> WarmedUp:
        assert isinstance(context.problem, Contextual)
        agent = _Linear(context, context.problem, options.scale, samples=samples)
        return WarmedUp(agent, context.trials, context.problem.arms, options.warmup)

    return AgentKind(
        f"{method} with a linear model of each arm's reward",
        build,
        lambda problem, _: isinstance(problem, Contextual),
        LinearOptions,
        check=_check_size,
    )


LIN_TS = _kind("Thompson sampling", samples=True)
LIN_UCB = _kind("Upper confidence bounds", samples=False)
