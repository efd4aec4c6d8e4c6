"""Blocks of a numeric agent's trials, whose results are the same in any process or machine."""

from dataclasses import dataclass

from llmpsrl.agents.catalog import AGENTS
from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.seeds import generator
from llmpsrl.families.task import Task
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.events import Scores
from llmpsrl.runs.play.loop import LoopObserver, play


@dataclass(frozen=True)
class Block:
    """All that decides a block's numbers, apart from its task."""

    agent: str
    seed: int
    trials: range
    episodes: int


def play_block(task: Task, block: Block, observer: LoopObserver | None = None) -> Scores:
    loaded, spec, trials = task.loaded, parse_agent(block.agent), block.trials
    env = loaded.environment(block.seed, trials, None)
    rng = generator(block.seed, "agent", spec.text, trials.start, trials.stop)
    truth = env.truth if spec.kind.sees_truth else None
    context = AgentContext(loaded.problem, len(trials), rng, truth=truth, episodes=block.episodes)
    # Numeric agents never wait, so their coroutines run to the end without an event loop.
    playing = play(env, spec.build(context), trials, block.episodes, observer or LoopObserver())
    try:
        playing.send(None)
    except StopIteration as finished:
        scores: Scores = finished.value
        return scores
    raise AssertionError("a numeric agent waited for something")


CONTROL = "control"
"""The key under which a run stores each agent's total regret, trial by trial."""
_TRIALS = 400
_MOST_NUMBERS = 50_000_000


def control_agents(experiment: Experiment) -> tuple[str, str]:
    return experiment.traits.explorer, "greedy"


def control_blocks(experiment: Experiment) -> list[Block]:
    """Trials of greedy and of an exact agent, which show whether a setting tests exploration."""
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
