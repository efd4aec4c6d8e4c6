"""Play a block of a numeric agent's trials. The results are the same in any process or machine."""

from dataclasses import dataclass

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.seeds import generator
from llmpsrl.families.task import Task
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
