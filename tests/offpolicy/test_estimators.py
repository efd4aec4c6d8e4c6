import asyncio
from dataclasses import replace

import numpy as np
import pytest

from llmpsrl.offpolicy.bootstrap import effective_count, extreme
from llmpsrl.offpolicy.estimators import Estimators, cross_fitted
from llmpsrl.offpolicy.replay import EvaluationConfig, ReplayedChoices, evaluated_agents, replay
from tests.logs import (
    LEAST_PROPENSITY,
    RANDOM_VALUE,
    click_log,
    evaluated,
    online_value,
    plain_log,
    stated,
    synthetic_log,
)
from tests.playing import standard_error

METHODS = ("replay", "snips", "doubly_robust")
BEST_VALUE = 0.8 * 0.6 - 0.2 * 0.6**3 + 0.1 * 0.4 + 0.4 * (1 - 0.6**2)
"""Of arm 1 up to x = 0.6 and arm 0 above, by integration."""


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for low, high in (each.ci95 for each in estimates)])


def assert_right(estimates, truth, least):
    means = [estimate.mean for estimate in estimates]
    print(f"true {truth:.3f}, mean {np.mean(means):.3f}, covered {coverage(estimates, truth):.0%}")
    assert abs(np.mean(means) - truth) < 3 * standard_error(means)
    assert coverage(estimates, truth) >= least
    width = np.mean([np.ptp(estimate.ci95) for estimate in estimates])
    assert width < 1.6 * 2 * 1.96 * np.std(means)


def choices_of(log, agent, **options):
    plan = EvaluationConfig(agents=agent, **options)
    model = np.broadcast_to(np.arange(len(log.arms), dtype=float), (log.rows, len(log.arms)))
    return asyncio.run(replay(log, plan, evaluated_agents(log, plan)[0], model, lambda *_: None))


def test_the_estimates_are_their_formulas():
    log = replace(
        synthetic_log(0, 4),
        actions=np.array([0, 1, 0, 1]),
        rewards=np.array([1.0, 0.0, 3.0, 2.0]),
        propensities=np.array([0.5, 0.25, 0.25, 0.8]),
    )
    chances, predicted = np.array([[1.0, 0, 1, 1]]), np.array([[1.0, 2, 1, 0]])
    choices = ReplayedChoices(chances, predicted, np.array([[True, False, True, False]]))
    estimators = Estimators(log, 1, 0.25, 0)
    estimators.model = np.array([[1.0, 9], [2, 9], [1, 9], [9, 0]])
    assert estimators.replay(choices).value == 2
    assert estimators.snips(choices).value == pytest.approx((2 + 12 + 2.5) / (2 + 4 + 1.25))
    assert estimators.doubly_robust(choices).value == pytest.approx((1 + 2 + 9 + 2.5) / 4)
    assert effective_count(estimators.weights(choices)[0]) == pytest.approx(7.25**2 / 21.5625)


def test_an_extreme_reward_follows_the_tail():
    assert extreme(np.repeat([-0.1, 0.9], [90, 10])) == 0.9
    assert extreme(np.repeat([-1.0, 2, 2 * np.e], [80, 10, 10])) == pytest.approx(3 * 2 * np.e)
    assert extreme(np.zeros(5)) == 0


@pytest.mark.parametrize("seed", [0, 1])
def test_uniform_play_on_a_log_of_uniform_play_earns_the_logs_mean_and_gains_nothing(seed):
    log = click_log(0)
    found = evaluated(log, ["random"], seed=seed, trials=2)
    value, (gain,) = found["random"], found.comparisons
    assert value.doubly_robust.mean == pytest.approx(log.rewards.mean(), rel=1e-9)
    assert value.snips.mean == pytest.approx(log.rewards.mean(), rel=1e-9)
    assert value.effective_sample_size == pytest.approx(log.rows)
    assert (gain.difference.mean, gain.verdict) == (pytest.approx(0, abs=1e-15), "cannot tell")


@pytest.mark.parametrize(
    ("agent", "best"), [("greedy", 1), ("ucb,scale=0.01", 1), ("epsilon-greedy,epsilon=0.3", 0.8)]
)
def test_an_agent_that_states_its_chances_is_weighted_by_them(agent, best):
    actions = np.random.default_rng(0).integers(3, size=300)
    log = plain_log(actions, 1.0 * (actions == 2), 1 / 3)
    choices, other = choices_of(log, agent, trials=4, in_order=True), (1 - best) / 2
    assert choices.chances[:, 0] == pytest.approx(1 / 3)
    assert np.allclose(choices.chances[:, 200:], np.where(actions[200:] == 2, best, other))
    assert choices.predicted[:, 200:] == pytest.approx(2 * best + other)


def test_a_warm_up_does_not_favour_the_action_that_is_named_first():
    actions = np.random.default_rng(0).integers(4, size=60)
    log = plain_log(actions, np.zeros(60), 1 / 4)
    first = choices_of(log, "lin-ucb", trials=400, in_order=True).predicted[:, 0]
    assert np.bincount(first.astype(int)) / 400 == pytest.approx(1 / 4, abs=0.07)


def test_no_row_is_predicted_from_its_own_fold():
    log, fold = synthetic_log(0, 200), np.arange(200) % 5
    changed = replace(log, rewards=np.where(fold == 0, 1 - log.rewards, log.rewards))
    same = (cross_fitted(log, fold) == cross_fitted(changed, fold)).all(axis=1)
    assert same[fold == 0].all()
    assert not same[fold != 0].any()


@pytest.mark.parametrize("method", ["snips", "doubly_robust"])
def test_a_fixed_policys_known_value_is_covered_although_users_recur(method):
    estimates = []
    for seed in range(80):
        log = synthetic_log(seed, 600, rows_a_user=20, user_sd=0.7)
        estimators = Estimators(log, 1, LEAST_PROPENSITY, seed)
        choices = stated(log, np.eye(2)[1 * (log.contexts[:, 0] <= 0.6)], estimators.model)
        estimates.append(estimators.bootstrap.estimate(getattr(estimators, method)(choices)))
    assert_right(estimates, BEST_VALUE, 0.89)


def test_thinning_keeps_every_kind_of_row_equally_often():
    log = synthetic_log(0, 3000)
    choices = choices_of(log, "random", trials=4)
    favoured = log.actions == (log.contexts[:, 0] < 0.5)
    assert favoured.mean() > 0.65
    assert choices.kept.mean() == pytest.approx(LEAST_PROPENSITY, abs=0.015)
    assert (choices.kept * favoured).sum() / choices.kept.sum() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("thin_to", [None, 0.6])
def test_random_play_is_not_flattered_by_a_log_that_favours_good_actions(thin_to):
    found = evaluated(synthetic_log(1, 3000), ["random"], trials=2, thin_to=thin_to)
    assert found.logged.ci95[0] > RANDOM_VALUE + 0.05
    assert coverage([getattr(found["random"], method) for method in METHODS], RANDOM_VALUE) == 1
    assert found.comparisons[0].difference.ci95[1] < 0


@pytest.mark.parametrize(
    ("agent", "logs", "least"),
    [
        ("lin-ts", 10, 0.8),
        pytest.param("lin-ts", 100, 0.89, marks=pytest.mark.slow),
        pytest.param("lin-ucb,scale=0,warmup=2", 100, 0.89, marks=pytest.mark.slow),
    ],
)
def test_a_learning_agents_estimates_cover_what_it_earns_when_it_really_plays(agent, logs, least):
    truth = online_value(agent, rounds=int(320 * LEAST_PROPENSITY), trials=1000)
    found = [evaluated(synthetic_log(seed, 320), [agent], seed=seed) for seed in range(logs)]
    assert truth > RANDOM_VALUE + 0.1
    for method in METHODS:
        assert_right([getattr(each[agent], method) for each in found], truth, least)


def test_a_log_that_is_sorted_by_action_and_reward_gives_the_same_answer():
    log = synthetic_log(2, 600)
    order = np.lexsort((log.rewards, log.actions))
    parts = ("contexts", "actions", "rewards", "propensities", "users")
    tidy = replace(log, **{part: getattr(log, part)[order] for part in parts})
    plain, sorted_ = (evaluated(each, ["lin-ucb"])["lin-ucb"] for each in (log, tidy))
    assert sorted_.doubly_robust.mean == pytest.approx(plain.doubly_robust.mean, abs=0.02)


def test_in_order_an_agent_learns_from_earlier_rows_only():
    log = synthetic_log(0, 200)
    other = replace(log, rewards=np.where(np.arange(200) < 100, log.rewards, 1 - log.rewards))
    first, second = (choices_of(x, "lin-ucb", trials=2, in_order=True) for x in (log, other))
    assert (first.predicted[:, :101] == second.predicted[:, :101]).all()
    assert (first.predicted != second.predicted).any()
