"""Check whether a setting tests exploration at all, by playing greedy against an exact agent.

A run usually has too few trials to decide that. So a run with a prompted agent, or with only a few
trials of these two agents, also plays and stores these control trials.
"""

from llmpsrl.agents.catalog import AGENTS
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.play.blocks import Block

CONTROL = "control"
"""The key under which a run stores each agent's total regret, trial by trial."""
_TRIALS = 400
_MOST_NUMBERS = 50_000_000


def control_agents(experiment: Experiment) -> tuple[str, str]:
    return experiment.traits.explorer, "greedy"


def control_blocks(experiment: Experiment) -> list[Block]:
    problem, agents = experiment.task.loaded.problem, control_agents(experiment)
    prompted = any(entry.roles for entry in experiment.entries)
    both = set(agents) <= {entry.agent for entry in experiment.entries}
    wanted = prompted or (both and experiment.trials < _TRIALS)
    if experiment.audit or not (wanted and AGENTS["greedy"].fits(problem, None)):
        return []
    affordable = _MOST_NUMBERS // (getattr(problem, "size", 1) * experiment.episodes)
    trials = range(min(_TRIALS, experiment.block_size, affordable))
    blocks = [Block(name, experiment.seed, trials, experiment.episodes) for name in agents]
    return blocks if len(trials) > 1 else []
