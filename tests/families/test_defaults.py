"""The shipped tasks reward exploration, at their own size and at a larger one."""

import numpy as np
import pytest

from llmpsrl.families.task import load_task
from tests.playing import play, standard_error


@pytest.mark.parametrize(
    ("task", "expected"), [("bernoulli", (8.8, 13.3)), ("gaussian", (7.6, 14.9))]
)
def test_greedy_loses_on_the_shipped_bandits(task, expected):
    played = play(task, ["psrl", "greedy"], trials=3000)
    for entry, regret in enumerate(expected):
        totals = played.totals(entry)
        assert totals.mean() == pytest.approx(regret, abs=3.5 * standard_error(totals) + 0.05)


@pytest.mark.parametrize(
    ("task", "given", "stored"),
    [
        ("riverswim", {}, {"states": 3, "horizon": 6}),
        ("riverswim", {"states": 6}, {"states": 6, "horizon": 20}),
        ("riverswim", {"states": 6, "horizon": 6}, {"states": 6, "horizon": 6}),
        ("chain", {}, {"states": 5, "horizon": 12, "slip": 0.2}),
        ("chain", {"states": 10}, {"states": 10, "horizon": 27, "slip": 0.1}),
    ],
)
def test_an_unset_horizon_grows_with_the_states_and_is_stored(task, given, stored):
    assert load_task(task, given)[0].parameters == stored


@pytest.mark.parametrize(("task", "horizon"), [("riverswim", 6), ("chain", 12)])
def test_a_run_that_stored_no_horizon_keeps_the_one_that_it_played(task, horizon):
    stored = load_task(task, {})[0].model_copy(update={"parameters": {"states": 9}})
    assert stored.loaded.problem.horizon == horizon


@pytest.mark.parametrize("states", [4, 6, 10, 30, 100])
@pytest.mark.parametrize(("task", "near"), [("riverswim", 0.005), ("chain", 2)])
def test_the_far_reward_is_worth_more_than_the_near_one_at_every_step(task, near, states):
    loaded = load_task(task, {"states": states})[0].loaded
    transitions, rewards = (array[0] for array in loaded.environment(0, range(1), None).truth)
    best = np.zeros(states)
    for _ in range(loaded.problem.horizon):
        best = (rewards + transitions @ best).max(axis=0)
    assert best[0] > 1.2 * near * loaded.problem.horizon


@pytest.mark.parametrize(("task", "size"), [("riverswim", {"states": 6}), ("deepsea", {"size": 6})])
def test_psrl_has_under_half_the_regret_of_random_play_at_a_larger_size(task, size):
    played = play(task, ["psrl", "random"], trials=40, set=size)
    assert played.totals(0).mean() < 0.5 * played.totals(1).mean()
