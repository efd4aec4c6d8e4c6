"""Exact agents against closed forms and independent simulations."""

import numpy as np
import pytest

from llmpsrl.families.task import load_task
from tests.playing import play, standard_error

PAPER = {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}


def assert_near(totals, expected, slack=0.0):
    assert abs(totals.mean() - expected) < 3.5 * standard_error(totals) + slack


def test_psrl_on_the_lock():
    totals = play("lock", "psrl", trials=30_000).totals()
    assert_near(totals, 3.704167)
    assert totals.std() == pytest.approx(1.32, abs=0.03)


def test_thompson_sampling_greedy_and_uniform_play_on_bernoulli():
    played = play("bernoulli", ["beta-ts", "greedy", "random"], trials=3000, set=PAPER)
    assert_near(played.totals(0), 11.20, 0.05)
    assert played.totals(0).std() == pytest.approx(3.84, abs=0.2)
    assert_near(played.totals(1), 9.6, 0.1)
    assert_near(played.totals(2), 16.0)


def test_greedy_loses_over_a_thousand_episodes():
    played = play("bernoulli", ["psrl", "greedy"], trials=500, episodes=1000, set=PAPER)
    assert_near(played.totals(0), 31, 0.5)
    assert_near(played.totals(1), 80, 2)


def test_thompson_sampling_on_ten_uniform_arms():
    arms = {"means": "uniform", "arms": 10}
    assert_near(
        play("bernoulli", "beta-ts", trials=400, episodes=1000, set=arms).totals(), 28.1, 0.3
    )


@pytest.mark.parametrize(
    ("states", "horizon", "optimal", "uniform"),
    [(3, 6, 1.368356, 0.149195), (4, 20, 6.064753, 0.227834), (6, 20, 3.397264, 0.043789)],
)
def test_riverswim_s_values(states, horizon, optimal, uniform):
    loaded = load_task("riverswim", {"states": states, "horizon": horizon})[0].loaded
    transitions, rewards = (array[0] for array in loaded.environment(0, range(1), None).truth)
    best = even = np.zeros(states)
    for _ in range(horizon):
        best = (rewards + transitions @ best).max(axis=0)
        even = (rewards + transitions @ even).mean(axis=0)
    assert (best[0], even[0]) == pytest.approx((optimal, uniform), abs=1e-6)


def test_psrl_and_greedy_on_riverswim():
    played = play("riverswim", ["psrl", "greedy"], trials=1000)
    assert_near(played.totals(0), 9.0, 0.1)
    assert 3.3 < played.totals(0).std() < 4.1
    assert_near(played.totals(1), 41.5, 0.3)
    assert_near(play("riverswim", "psrl", trials=300, episodes=350).totals(), 9.7, 0.1)


@pytest.mark.parametrize(
    ("size", "episodes"), [(7, 400), pytest.param(10, 1000, marks=pytest.mark.slow)]
)
def test_only_deep_exploration_solves_deepsea(size, episodes):
    options = {"trials": 5, "episodes": episodes, "set": {"size": size}}
    played = play("deepsea", ["psrl", "epsilon-greedy"], **options)
    psrl, dithering = ((played.scores(entry).reward[:, -100:] > 0.5).mean() for entry in (0, 1))
    assert psrl >= 0.8
    assert dithering < 0.05


def test_ucb_tries_every_arm_once_and_then_learns():
    regret = play("bernoulli", "ucb", trials=50, episodes=2000).scores().regret
    assert regret[:, :5].sum(axis=1) == pytest.approx(0.8)
    assert regret[:, -200:].mean() < 0.4 * regret[:, :200].mean()


def test_epsilon_greedy_with_epsilon_one_is_uniform_play():
    assert_near(play("bernoulli", "epsilon-greedy,epsilon=1", trials=500).totals(), 16.0)
