"""What must hold for every shipped task."""

import asyncio

import numpy as np
import pytest

from llmpsrl.families.problem import Numeric
from llmpsrl.families.task import load_task, shipped_tasks
from llmpsrl.runs.events import Stepped, TrialBegan, TrialEnded
from tests.playing import play, standard_error

TASKS = list(shipped_tasks())
WORLDS = {name: load_task(name, {})[0].loaded for name in TASKS}
NUMERIC = [name for name in TASKS if isinstance(WORLDS[name].problem, Numeric)]


@pytest.mark.parametrize("task", TASKS)
def test_every_prompted_agent_plays_it_and_its_story_adds_up(task):
    agents = ["llm-psrl", "llm-psrl,update=step", "naive", "reflexion", "icrl"]
    played = play(task, agents, trials=1, episodes=3)
    assert played.reasons == []
    for entry in range(len(agents)):
        trial_events = played.trial_events(entry)
        assert (type(trial_events[0]), type(trial_events[-1])) == (TrialBegan, TrialEnded)
        assert all(call.fault is None for call in played.calls(entry))
        steps = [moment for moment in trial_events if isinstance(moment, Stepped)]
        assert sum(step.regret for step in steps) == pytest.approx(played.totals(entry)[0])


@pytest.mark.parametrize("task", NUMERIC)
def test_the_oracle_has_no_regret_and_nobody_s_regret_falls(task):
    played = play(task, ["oracle", WORLDS[task].traits.reference, "random"], trials=60)
    assert (played.scores(0).regret == 0).all()
    assert (played.scores(1).regret >= 0).all()
    assert (played.scores(2).regret >= 0).all()
    assert 0 < played.totals(1).mean() < played.totals(2).mean()


@pytest.mark.parametrize("task", [name for name in NUMERIC if not WORLDS[name].traits.game])
def test_expected_regret_is_the_reward_that_the_oracle_earns_more(task):
    played = play(task, ["oracle", "random"], trials=1500, episodes=4)
    shortfall = (played.scores(0).reward - played.scores(1).reward).sum(axis=1)
    error = shortfall - played.totals(1)
    assert abs(error.mean()) <= 4 * standard_error(error) + 1e-9


@pytest.mark.parametrize("task", NUMERIC)
def test_a_trial_is_the_same_alone_and_in_a_block(task):
    loaded = WORLDS[task]

    async def walk(trials, row):
        env, seen = loaded.environment(7, trials, None), []
        for episode in range(3):
            state = await env.reset(episode)
            for _ in range(loaded.problem.horizon):
                one = state._replace(value=state.value[row : row + 1])
                action = loaded.problem.random_action(one, np.random.default_rng(len(seen)))
                step, regret = await env.step(action.repeat(len(trials), axis=0))
                seen.append((step.observation[row].tolist(), step.reward[row], regret[row]))
                state = step.next_state
        return seen

    assert asyncio.run(walk(range(5, 6), 0)) == asyncio.run(walk(range(2, 9), 3))


@pytest.mark.parametrize(
    "task",
    ["bernoulli", "gaussian", "riverswim", "chain", "deepsea", "friedman1", "linear", "trees"],
)
def test_always_the_first_action_is_right_only_by_chance(task):
    loaded = WORLDS[task]

    async def first_is_best():
        env = loaded.environment(0, range(2000), None)
        await env.reset(0)
        return (await env.step(np.zeros(2000, dtype=int)))[1] == 0

    chance = 1 / getattr(loaded.problem, "arms", 2)
    assert asyncio.run(first_is_best()).mean() == pytest.approx(chance, abs=0.04)
