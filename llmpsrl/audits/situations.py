"""Draw the situations of an audit from seeded play of exact PSRL on its task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.exact.roles import exact_planner, exact_updater
from llmpsrl.agents.psrl import PSRL
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.core.seeds import generator
from llmpsrl.families.problem import Hypothesis, Posterior, Solvable
from llmpsrl.runs.config.experiment import Experiment
from llmpsrl.runs.play.loop import LoopObserver, play

EXACT_DRAWS = 1000
_MOST_STEPS = 1000
_MOST_STATES = 32
_BLOCK_NUMBERS = 100_000
_HISTORY_LENGTHS = 6


@dataclass
class Episode:
    hypothesis: Hypothesis
    steps: list[Step] = field(default_factory=list)


class _Recorder(LoopObserver):
    def __init__(self) -> None:
        self.episodes: list[Episode] = []

    def stepped(self, step: Step, regret: Array) -> None:
        self.episodes[-1].steps.append(step)


async def exact_play(experiment: Experiment, problem: Solvable, instance: int) -> list[Episode]:
    """Play exact PSRL for one trial, or for the first part of a long one."""
    trial, recorder = range(instance, instance + 1), _Recorder()
    context = AgentContext(problem, 1, generator(experiment.seed, "audit", "play", instance))

    async def sampler(posterior: Posterior) -> Hypothesis:
        recorder.episodes.append(Episode(posterior.sample(context.rng)))
        return recorder.episodes[-1].hypothesis

    agent = PSRL(problem.prior(1), exact_updater, sampler, exact_planner(context))
    env = experiment.task.loaded.environment(experiment.seed, trial, None)
    episodes = min(experiment.episodes, max(2, _MOST_STEPS // problem.horizon))
    await play(env, agent, trial, episodes, recorder)
    return recorder.episodes


def steps_of(episodes: Sequence[Episode]) -> list[Step]:
    return [step for episode in episodes for step in episode.steps]


def posterior_after(problem: Solvable, steps: Sequence[Step], copies: int = 1) -> Posterior:
    posterior = problem.prior(copies)
    if steps:
        posterior.update([_repeated_step(step, copies) for step in steps])
    return posterior


def repeated(state: State, copies: int) -> State:
    return State(state.step, state.value.repeat(copies, axis=0))


def _repeated_step(step: Step, copies: int) -> Step:
    action, observation, reward = (part.repeat(copies, axis=0) for part in step[1:4])
    before, after = repeated(step.state, copies), repeated(step.next_state, copies)
    return Step(before, action, observation, reward, after)


def shares(parts: Array, values: int) -> Array:
    """How often each part has each value: `(..., draws, parts)` gives `(..., parts, values)`."""
    often: Array = (parts[..., None] == np.arange(values)).mean(axis=-3)
    return often


def distance(ours: Array, exact: Array) -> Array:
    """The total variation between `shares`, averaged over the parts of a choice."""
    apart: Array = np.abs(ours - exact).sum(axis=-1).mean(axis=-1) / 2
    return apart


def greedy_distance(exact: Array) -> float:
    """The `distance` of a sampler that always makes the likeliest choice."""
    return float(1 - exact.max(axis=-1).mean())


def revealing_history(
    problem: Solvable, episodes: Sequence[Episode], rng: np.random.Generator
) -> tuple[list[Step], list[State], list[Array]]:
    """The history after which a few draws best expose a sampler that is greedy or ignores it.

    Also gives the states in which choices are compared, and many exact draws' actions in each.
    """
    states = [step.state for step in episodes[-1].steps[:_MOST_STATES]]
    later = np.geomspace(1, len(episodes), _HISTORY_LENGTHS).round().astype(int) - 1
    histories = [steps_of(episodes[:count]) for count in np.unique(later)]
    actions = [_exact_actions(problem, history, states, rng) for history in histories]
    parts = np.array([np.column_stack(each) for each in actions])
    often = [shares(each, int(parts.max()) + 1) for each in parts]
    power = [sorted([greedy_distance(each), float(distance(each, often[0]))]) for each in often]
    best = power.index(max(power))
    return histories[best], states, actions[best]


def _exact_actions(
    problem: Solvable, history: Sequence[Step], states: Sequence[State], rng: np.random.Generator
) -> list[Array]:
    copies = min(EXACT_DRAWS, max(1, _BLOCK_NUMBERS // problem.size))
    posterior = posterior_after(problem, history, copies)
    blocks = []
    for _ in range(0, EXACT_DRAWS, copies):
        policy = problem.solve(posterior.sample(rng), rng)
        blocks.append([policy(repeated(state, copies)) for state in states])
    return [np.concatenate(each) for each in zip(*blocks, strict=True)]
