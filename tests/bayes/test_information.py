"""The information ratio and its two ingredients, against slow and independent versions."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr, ndtr

from llmpsrl.bayes.best_arm import best_arm
from llmpsrl.bayes.conjugate import Beta, Normal
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise
from llmpsrl.bayes.ratio import least_ratio

AMOUNTS = st.one_of(st.sampled_from([0.0, 0.5, 1.0]), st.floats(1e-3, 10))


def mix(regret, information):
    return least_ratio(np.array([regret], float), np.array([information], float))[0]


def ratio(regret, information):
    with np.errstate(all="ignore"):
        return np.where(regret == 0, 0, regret**2 / information)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(AMOUNTS, AMOUNTS), min_size=1, max_size=6))
def test_no_mix_has_a_smaller_ratio(actions):
    regret, information = np.array(actions).T
    chances, each = mix(regret, information), np.eye(len(actions))
    shares = np.linspace(0, 1, 201)[:, None, None, None]
    pairs = (shares * each[:, None] + (1 - shares) * each).reshape(-1, len(actions))
    others = np.vstack([pairs, np.random.default_rng(0).dirichlet(np.ones(len(actions)), 200)])
    assert (chances >= 0).all()
    assert chances.sum() == pytest.approx(1)
    least = ratio(others @ regret, others @ information).min()
    assert ratio(chances @ regret, chances @ information) <= least * (1 + 1e-9)


@pytest.mark.parametrize(
    ("regret", "information", "chances"),
    [
        ([1, 3], [0, 1], [0.5, 0.5]),
        ([0, 0.1], [0, 99], [1, 0]),
        ([2, 1, 1], [0, 0, 0], [0, 0.5, 0.5]),
        ([0, 0, 0], [0, 0, 0], [1 / 3] * 3),
        ([1, 3, 3, 4], [0, 1, 1, 1], [0.5, 0.25, 0.25, 0]),
        ([0.1 + 0.2, 0.3], [1, 1], [0.5, 0.5]),
        ([1e-200, 3e-200], [0, 1e100], [0.5, 0.5]),
    ],
)
def test_mixes_with_a_closed_form(regret, information, chances):
    assert mix(regret, information) == pytest.approx(chances)


def test_a_row_is_solved_alike_alone_and_among_others():
    regret, information = np.random.default_rng(0).random((2, 50, 8))
    alone = [mix(*row) for row in zip(regret, information, strict=True)]
    assert (least_ratio(regret, information) == alone).all()


def by_definition(prior, rewards, outcomes):
    best, regret = rewards.argmax(axis=1), prior @ (rewards.max(axis=1)[:, None] - rewards)

    def entropy(*columns):
        chances = defaultdict(float)
        for chance, *values in zip(prior, *columns, strict=True):
            chances[tuple(values)] += chance
        return entr(list(chances.values())).sum()

    drop = [entropy(best) + entropy(shown) - entropy(best, shown) for shown in outcomes.T]
    variance = sum(
        prior[rows].sum() * (np.average(rewards[rows], 0, prior[rows]) - prior @ rewards) ** 2
        for rows in (best == plan for plan in set(best))
    )
    return regret, drop, variance


@pytest.mark.parametrize("count", [1, 2, 9, 16, 17, 60])
def test_a_finite_set_is_appraised_as_the_definitions_say(count):
    rng = np.random.default_rng(count)
    outcomes = rng.integers(6, size=(70, 5), dtype=np.uint8)
    table = OutcomeTable(rng.dirichlet(np.ones(70)), outcomes // 2 - 0.5, outcomes)
    possible = np.sort(rng.choice(70, count, replace=False))
    prior = table.prior[possible] / table.prior[possible].sum()
    regret, drop, variance = by_definition(prior, table.rewards[possible], outcomes[possible])
    assert np.allclose(appraise(table, possible, "entropy"), [regret, drop], atol=1e-12)
    assert np.allclose(appraise(table, possible, "variance"), [regret, variance], atol=1e-12)


def betas(alpha, beta):
    return Beta(np.array([alpha], float), np.array([beta], float))


def test_two_uniform_arms_have_a_closed_form():
    """Given which arm is best, an arm's mean is 2/3 or 1/3."""
    regret, variance = best_arm(betas([1, 1], [1, 1]), "variance").appraise()
    _, drop = best_arm(betas([1, 1], [1, 1]), "entropy").appraise()
    assert np.allclose([regret, variance], [[[1 / 6]], [[1 / 36]]], rtol=1e-4)
    assert np.allclose(drop, np.log(2) - entr([1 / 3, 2 / 3]).sum(), rtol=1e-4)


@pytest.mark.parametrize(
    ("alpha", "beta"),
    [
        ([3, 1, 10], [2, 1, 12]),
        ([0.05, 0.5, 2], [0.5, 1, 9]),
        ([1000, 1, 30], [1e6, 1500, 3e4]),
        ([5e5, 2, 4990], [5e5, 6, 5010]),
    ],
)
def test_beta_arms_agree_with_sampling(alpha, beta):
    means = np.random.default_rng(0).beta(alpha, beta, (100_000, 3))
    best, overall = means.argmax(axis=1), means.mean(axis=0)
    chances = np.bincount(best) / len(best)
    given_best = np.array([means[best == arm].mean(axis=0) for arm in range(3)])
    drop = entr(overall) + entr(1 - overall) - chances @ (entr(given_best) + entr(1 - given_best))
    for form, expected in (("entropy", drop), ("variance", chances @ (given_best - overall) ** 2)):
        (regret,), (information,) = best_arm(betas(alpha, beta), form).appraise()
        assert regret == pytest.approx(means.max(axis=1).mean() - overall, rel=0.03)
        assert information == pytest.approx(expected, rel=0.04, abs=1e-4 * expected.max())


@pytest.mark.parametrize(
    ("gap", "sds", "noise"),
    [(0, (1, 1), 1), (3, (0.1, 1), 1), (0.5, (0.1, 1), 0.1), (2e-6, (1e-6, 3e-6), 1e-4)],
)
def test_two_normal_arms_have_a_closed_form(gap, sds, noise):
    """Only the difference of the means matters, and it is normal before and after a reward."""
    sds, spread = np.array(sds, float), np.hypot(*sds)
    z = gap / spread
    density, upset = np.exp(-z * z / 2) / np.sqrt(2 * np.pi), ndtr(-z)
    moves = sds**2 / np.hypot(sds, noise)
    draws = np.linspace(-8, 8, 2001)
    after = ndtr((gap + moves * draws[:, None]) / np.sqrt(spread**2 - moves**2))
    left = np.average(entr(after) + entr(1 - after), 0, np.exp(-(draws**2) / 2))
    expected = {
        "entropy": entr(upset) + entr(1 - upset) - left,
        "variance": (sds**2 / spread * density) ** 2 / (upset * (1 - upset)),
    }
    for form, value in expected.items():
        means = Normal.of(np.array([[gap, 0.0]]), sds, noise)
        (regret,), (information,) = best_arm(means, form).appraise()
        assert regret == pytest.approx(spread * density - gap * upset + np.array([0, gap]), 1e-4)
        assert information == pytest.approx(value, rel=2e-3)


@pytest.mark.parametrize("bernoulli", [True, False])
@pytest.mark.parametrize("form", ["entropy", "variance"])
def test_curves_that_are_kept_up_pull_by_pull_equal_fresh_ones(bernoulli, form):
    rng, ones = np.random.default_rng(0), np.ones((4, 3))
    means = Beta(ones.copy(), ones.copy()) if bernoulli else Normal.of(0 * ones, 1, 1)
    kept = best_arm(means, form)
    for _ in range(200):
        kept.appraise()
        arm = rng.choice(3, size=4, p=[0.8, 0.15, 0.05])
        kept.observe(arm, (rng.random(4) < 0.6 - 0.1 * arm).astype(float))
    assert np.allclose(kept.appraise(), best_arm(means, form).appraise(), rtol=1e-3, atol=1e-12)
