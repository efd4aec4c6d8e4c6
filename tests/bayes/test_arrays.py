import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betainc

from llmpsrl.bayes.conjugate import Beta, Dirichlet, Normal
from llmpsrl.bayes.planning import backward_induction, best, fold


def test_ties_are_broken_evenly():
    chosen = best(np.tile([1.0, 0.0, 1.0], (20_000, 1)), np.random.default_rng(0))
    assert np.bincount(chosen) / 20_000 == pytest.approx([0.5, 0, 0.5], abs=0.012)


def test_a_dirichlet_of_tiny_concentration_gives_finite_rows_that_sum_to_one():
    rows = Dirichlet(np.full((5000, 4), 1e-4)).sample(np.random.default_rng(0))
    assert np.isfinite(rows).all()
    assert rows.sum(axis=1) == pytest.approx(1)
    assert rows.mean(axis=0) == pytest.approx(0.25, abs=0.025)


def test_dirichlet_samples_have_the_closed_form_moments():
    counts = np.array([0.2, 1.0, 3.8])
    rows = Dirichlet(np.tile(counts, (40_000, 1))).sample(np.random.default_rng(0))
    mean = counts / 5
    assert rows.mean(axis=0) == pytest.approx(mean, abs=0.003)
    assert rows.var(axis=0) == pytest.approx(mean * (1 - mean) / 6, rel=0.05)


def test_a_dirichlet_over_many_outcomes_has_beta_marginals():
    counts = np.full((2, 100), 1 / 100)
    counts[1, :2] += [3, 0.5]
    rows = Dirichlet(np.tile(counts, (4000, 1, 1))).sample(np.random.default_rng(0))
    assert rows.sum(axis=-1) == pytest.approx(np.ones((4000, 2)))
    for row, group in itertools.product((0, 1), (slice(0, 1), slice(1, 30), slice(50, 100))):
        within, levels = counts[row, group].sum(), np.array([1e-9, 1e-3, 0.1, 0.5, 0.9])
        below = (rows[:, row, group].sum(axis=1)[:, None] < levels).mean(axis=0)
        expected = betainc(within, counts[row].sum() - within, levels)
        assert below == pytest.approx(expected, abs=0.025)


def test_repeated_observations_of_one_unknown_all_count():
    index = (np.array([0, 0, 0]),)
    rates = Beta(np.ones(2), np.ones(2))
    rates.observe(index, np.array([1.0, 1.0, 0.0]))
    assert rates.mean() == pytest.approx([3 / 5, 1 / 2])
    means = Normal.of(np.array([1.0]), sd=2.0, noise=0.5)
    means.observe(index, np.array([2.0, 3.0, 4.0]))
    precision = 1 / 4 + 3 / 0.25
    assert means.mean() == pytest.approx((1 / 4 + 9 / 0.25) / precision)
    assert means.sd() == pytest.approx(precision**-0.5)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.booleans())
def test_backward_induction_finds_the_best_of_all_policies(seed, ends):
    rng, horizon = np.random.default_rng(seed), 2
    transitions, rewards = rng.dirichlet(np.ones(3), (2, 3)), rng.normal(size=(2, 3))
    terminal = np.array([False, False, ends])

    def value(policy, step, state):
        if step == horizon or terminal[state]:
            return 0
        action = policy[3 * step + state]
        later = [value(policy, step + 1, to) for to in range(3)]
        return rewards[action, state] + transitions[action, state] @ later

    values = backward_induction(transitions[None], rewards[None], horizon, terminal)
    policies = itertools.product(range(2), repeat=3 * horizon)
    assert values[0, 0, :, 0].max() == pytest.approx(max(value(p, 0, 0) for p in policies))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([1, 2, 5, 40]), min_size=1, max_size=3), st.integers(0, 5))
def test_folding_and_choosing_agree_with_numpy(shape, axis):
    rng, axis = np.random.default_rng(axis), axis % len(shape) - len(shape) * (axis > 2)
    values = rng.normal(size=shape)
    assert fold(np.add, values, axis) == pytest.approx(values.sum(axis, keepdims=True))
    assert np.array_equal(best(values, rng, axis), values.argmax(axis))
