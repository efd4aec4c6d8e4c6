"""The neural agents learn the right values, are uncertain by the right amount, and explore."""

import numpy as np
import pytest

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.tabular.env import DeepSea, RiverSwim
from llmpsrl.families.tabular.mdp import Transition, tabular_task
from llmpsrl.runs.play import loop
from tests.playing import play

pytestmark = pytest.mark.neural

AGENTS = ["boot-dqn", "epinet", "mc-dropout", "dqn"]


def build(text, problem, trials):
    return parse_agent(text).build(AgentContext(problem, trials, np.random.default_rng(0)))


async def train(text, loaded, trials, episodes):
    agent, block = build(text, loaded.problem, trials), range(trials)
    env = loaded.environment(0, block, None)
    return agent, await loop.play(env, agent, block, episodes, loop.LoopObserver())


async def teach(agent, value, action, reward):
    state = State(0, value)
    await agent.observe(Step(state, action, reward, reward, state))
    await agent.end_episode()


async def drawn_values(agent, state, draws):
    """`(draws, trials, actions)`."""
    values = []
    for _ in range(draws):
        await agent.begin_episode()
        values.append(agent.values(state))
    return np.array(values)


async def test_values_converge_to_the_optimal_ones_with_chance_endings_and_a_deadline():
    # Cashing in pays 400 and ends. Waiting pays 1000, but only half of the time goes on.
    outcomes = [
        Transition(0, 0, 1, 1, 400),
        Transition(0, 1, 0.5, 0, 1000),
        Transition(0, 1, 0.5, 1, 0),
    ]
    loaded = tabular_task(["on", "over"], 2, 3, outcomes, terminal=[1])
    agent, _ = await train("dqn,epsilon=1,updates=2", loaded, trials=40, episodes=400)
    for step, waiting in enumerate([0.875, 0.75, 0.5]):
        values = np.sort(agent.values(State(step, np.zeros(40, dtype=int))))
        assert values.mean(axis=0) == pytest.approx([0.4, waiting], abs=0.04)


@pytest.mark.parametrize("name", ["boot-dqn", "epinet"])
async def test_an_untried_moves_spread_is_the_priors_and_a_tried_ones_falls_as_root_n(name):
    problem = tabular_task(["here"], 2, 1, [Transition(0, 0, 1, 0, 1)]).problem
    agent, zeros = build(f"{name},prior=2,noise=1,updates=20", problem, 60), np.zeros(60, int)
    untrained = await drawn_values(agent, State(0, zeros), 30)
    assert np.sqrt((untrained**2).mean()) == pytest.approx(2, rel=0.15)
    for _ in range(16):
        await teach(agent, zeros, zeros, np.full(60, 0.5))
    tried, untried = (await drawn_values(agent, State(0, zeros), 30)).T
    assert tried.mean() == pytest.approx(0.5, abs=0.05)
    assert tried.std() == pytest.approx(1 / np.sqrt(16), rel=0.2)
    assert untried.std() > 1.5


@pytest.mark.parametrize(("name", "solves"), [("boot-dqn", True), ("epinet", True), ("dqn", False)])
async def test_only_an_index_with_a_prior_explores_deeply(name, solves):
    _, scores = await train(name, DeepSea(size=9).load(), trials=5, episodes=130)
    solved = (scores.reward[:, -20:] > 0.5).mean(axis=1) > 0.5
    assert (solved.mean() > 0.5) == solves


@pytest.mark.parametrize("name", ["boot-dqn", "epinet"])
async def test_they_learn_to_swim_upstream(name):
    _, scores = await train(name, RiverSwim().load(), trials=6, episodes=50)
    uniform_play = 1.368356 - 0.149195
    assert scores.regret[:, -15:].mean() < 0.2 * uniform_play


@pytest.mark.parametrize("name", AGENTS)
async def test_they_learn_what_no_line_fits_whatever_the_units(name):
    """The first arm pays more where two features have the same sign."""
    rng, scale = np.random.default_rng(1), np.array([1e6, 1e-6, 0])
    agent, right = build(name, Contextual(2, 3), 4), []
    for _ in range(120):
        signed = rng.normal(size=(4, 3))
        contexts = (signed + 50) * scale
        await agent.begin_episode()
        action = await agent.act(State(0, contexts))
        right.append(action == (signed[:, 0] * signed[:, 1] < 0))
        await teach(agent, contexts, action, 1e-4 * right[-1] - 7)
    assert np.mean(right[-40:]) > 0.75


@pytest.mark.parametrize("name", AGENTS)
async def test_a_trial_learns_nothing_from_the_others_in_its_block_or_from_acting(name):
    async def first_trials_values(others_seed, idle_acts):
        agent = build(f"{name},updates=2,warmup=0", Contextual(2, 3), 3)._agent
        own, others = np.random.default_rng(0), np.random.default_rng(others_seed)
        for _ in range(6):
            await agent.begin_episode()
            for _ in range(idle_acts):
                agent.values(State(0, others.normal(size=(3, 3))))
            rows = np.vstack([own.normal(size=(1, 4)), others.normal(0, 100, size=(2, 4))])
            await teach(agent, rows[:, 1:], (rows[:, 1] > 0).astype(int), rows[:, 0])
        return agent.values(State(0, np.ones((3, 3))))

    one, other = await first_trials_values(1, 0), await first_trials_values(2, 3)
    assert (one[0] == other[0]).all()
    assert (one[1:] != other[1:]).all()


def test_results_are_the_same_in_workers_and_torchs_state_is_left_alone():
    import torch

    agents = [f"{name},memory=30,batch=20,updates=3" for name in AGENTS]
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    try:
        seeded = torch.get_rng_state()
        here = play("riverswim", agents, trials=12, episodes=8)
        assert (torch.get_rng_state() == seeded).all()
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (3, torch.float64)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
    there = play("riverswim", agents, trials=12, episodes=8, workers=2)
    for entry in range(len(agents)):
        assert (here.scores(entry).regret == there.scores(entry).regret).all()


@pytest.mark.parametrize("name", AGENTS)
async def test_values_are_the_same_to_the_last_bit_with_any_number_of_threads(name):
    import torch

    threads, values = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            with torch.no_grad():
                agent, _ = await train(f"{name},updates=2,width=300", DeepSea(size=8).load(), 2, 4)
            values.append(agent.values(State(0, np.zeros(2, dtype=int))))
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert (values[0] == values[1]).all()
