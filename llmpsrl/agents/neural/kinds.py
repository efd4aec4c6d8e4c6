"""The table of neural agents, with their limits on memory and on the size of a block."""

from functools import partial
from importlib.util import find_spec

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.kind import AgentKind
from llmpsrl.agents.neural import options
from llmpsrl.agents.neural.options import PRIOR_WIDTH, LearningOptions
from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.core.protocols import Agent
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem
from llmpsrl.families.tabular.problem import Tabular

MAX_TRIAL_BYTES = 2_000_000_000
_BLOCK_BYTES = 500_000_000
_BLOCK_TRIALS = 10
"""More would save little time, and leave workers idle."""
_INDEX_BYTES_PER_MOVE = 600


def block(problem: Problem, settings: LearningOptions) -> int:
    fitting = _BLOCK_BYTES // _trial_bytes(problem, settings, settings.memory)
    return max(1, min(_BLOCK_TRIALS, fitting))


def check(name: str, problem: Problem, settings: LearningOptions, episodes: int) -> None:
    if not find_spec("torch"):
        raise missing_extra(name, "neural")
    if isinstance(problem, Tabular) and "warmup" in settings.model_fields_set:
        raise BadInput(f"{name} has a warm-up on contextual tasks only. Remove warmup=.")
    needed = _trial_bytes(problem, settings, min(settings.memory, episodes * problem.horizon))
    if needed > MAX_TRIAL_BYTES:
        raise BadInput(
            f"A trial of {name} would need about {needed / 1e9:,.1f} GB here, and the limit is "
            f"{MAX_TRIAL_BYTES / 1e9:g} GB. Use a smaller network, batch= or memory=."
        )


def _trial_bytes(problem: Problem, settings: LearningOptions, held: int) -> int:
    if isinstance(problem, Tabular):
        inputs, features, actions = len(problem.states), 1, problem.actions
    else:
        assert isinstance(problem, Contextual)
        inputs, features, actions = problem.features, problem.features, problem.arms
    copies, width = settings.copies, settings.width
    weights = (copies * width + PRIOR_WIDTH) * inputs + copies * (width + PRIOR_WIDTH) * actions
    activations = 2 * min(settings.batch, held) * copies * (features + width + actions)
    # Each weight also has a gradient and Adam's two moments. An activation costs about as much.
    network = 16 * (weights + width**2 + copies**2 + activations)
    return network + held * (8 * (features + 2 * copies) + _INDEX_BYTES_PER_MOVE)


def _build(context: AgentContext, settings: LearningOptions) -> Agent:
    from llmpsrl.agents.neural.agent import q_learner

    return q_learner(context, settings)


_ROWS: dict[str, tuple[str, type[LearningOptions]]] = {
    "boot-dqn": ("Follows one of an ensemble of Q-networks with priors", options.EnsembleOptions),
    "epinet": ("Follows a Q-network that also takes a random index", options.EpinetOptions),
    "mc-dropout": ("Follows a Q-network under one dropout mask", options.DropoutOptions),
    "dqn": ("One Q-network, with a random action now and then", options.DQNOptions),
}

AGENTS: dict[str, AgentKind] = {
    name: AgentKind(
        f"{summary} (extra neural)",
        _build,
        lambda problem, _: isinstance(problem, Tabular | Contextual),
        settings,
        block=block,
        check=partial(check, name),
    )
    for name, (summary, settings) in _ROWS.items()
}
