"""Agents for contextual bandits."""

from functools import partial

from llmpsrl.agents.contextual import pfn_options
from llmpsrl.agents.contextual.linear import LinearOptions, check_size, linear_agent
from llmpsrl.agents.kind import AgentKind
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem


def _contextual(problem: Problem, options: object) -> bool:
    return isinstance(problem, Contextual)


AGENTS: dict[str, AgentKind] = {
    "pfn-ts": AgentKind(
        "Thompson sampling over a prior-data fitted network",
        pfn_options.pfn_ts,
        pfn_options.fits,
        pfn_options.PFNOptions,
        pfn_options.roles,
        block=pfn_options.block,
        check=pfn_options.check,
    ),
    "lin-ts": AgentKind(
        "Thompson sampling with a linear model of each arm's reward",
        partial(linear_agent, samples=True),
        _contextual,
        LinearOptions,
        check=check_size,
    ),
    "lin-ucb": AgentKind(
        "Upper confidence bounds with a linear model of each arm's reward",
        partial(linear_agent, samples=False),
        _contextual,
        LinearOptions,
        check=check_size,
    ),
}
