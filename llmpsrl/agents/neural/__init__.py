"""Q-learning with an approximate posterior over Q. Only building an agent imports torch."""

from functools import partial

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.neural import limits, options
from llmpsrl.core.protocols import Agent


def _build(context: AgentContext, settings: options.LearningOptions) -> Agent:
    from llmpsrl.agents.neural.agent import q_learner

    return q_learner(context, settings)


_ROWS: dict[str, tuple[str, type[options.LearningOptions]]] = {
    "boot-dqn": ("Follows one of an ensemble of Q-networks with priors", options.EnsembleOptions),
    "epinet": ("Follows a Q-network that also takes a random index", options.EpinetOptions),
    "mc-dropout": ("Follows a Q-network under one dropout mask", options.DropoutOptions),
    "dqn": ("One Q-network, with a random action now and then", options.DQNOptions),
}

AGENTS: dict[str, AgentKind] = {
    name: AgentKind(
        f"{summary} (extra neural)",
        _build,
        limits.fits,
        settings,
        block=limits.block,
        check=partial(limits.check, name),
    )
    for name, (summary, settings) in _ROWS.items()
}
