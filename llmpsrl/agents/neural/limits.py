"""What the neural agents can play, and how many trials at once."""

from importlib.util import find_spec

from llmpsrl.agents.neural.options import PRIOR_WIDTH, LearningOptions
from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem
from llmpsrl.families.tabular.problem import Tabular

MAX_TRIAL_BYTES = 2_000_000_000
_BLOCK_BYTES = 500_000_000
_BLOCK_TRIALS = 10
"""More would save little time, and leave workers idle."""
_BYTES_TO_FIND_A_MOVE = 600


def fits(problem: Problem, options: object) -> bool:
    return isinstance(problem, Tabular | Contextual)


def block(problem: Problem, options: LearningOptions) -> int:
    fitting = _BLOCK_BYTES // _trial_bytes(problem, options, options.memory)
    return max(1, min(_BLOCK_TRIALS, fitting))


def check(name: str, problem: Problem, options: LearningOptions, episodes: int) -> None:
    if not find_spec("torch"):
        raise missing_extra(name, "neural")
    if isinstance(problem, Tabular) and "warmup" in options.model_fields_set:
        raise BadInput(f"{name} has a warm-up on contextual tasks only. Remove warmup=.")
    needed = _trial_bytes(problem, options, min(options.memory, episodes * problem.horizon))
    if needed > MAX_TRIAL_BYTES:
        raise BadInput(
            f"A trial of {name} would need about {needed / 1e9:,.1f} GB here, and the limit is "
            f"{MAX_TRIAL_BYTES / 1e9:g} GB. Use a smaller network, batch= or memory=."
        )


def _trial_bytes(problem: Problem, options: LearningOptions, held: int) -> int:
    if isinstance(problem, Tabular):
        inputs, features, actions = len(problem.states), 1, problem.actions
    else:
        assert isinstance(problem, Contextual)
        inputs, features, actions = problem.features, problem.features, problem.arms
    copies, width = options.copies, options.width
    weights = (copies * width + PRIOR_WIDTH) * inputs + copies * (width + PRIOR_WIDTH) * actions
    activations = 2 * min(options.batch, held) * copies * (features + width + actions)
    # A weight has a gradient and two moments, and an activation about as many companions.
    network = 16 * (weights + width**2 + copies**2 + activations)
    return network + held * (8 * (features + 2 * copies) + _BYTES_TO_FIND_A_MOVE)
