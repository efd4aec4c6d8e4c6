import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from llmpsrl.reports.statistics import curve, estimate, holm, paired, rate, trials_needed, unpaired

quick = settings(derandomize=True, max_examples=40, deadline=None)
FIRST, SECOND = np.array([3.0, 7, 4, 9, 6, 8]), np.array([2.0, 4, 5, 5, 3, 7])


def test_the_interval_is_students():
    expected = stats.ttest_1samp(FIRST, 0).confidence_interval()
    assert estimate(FIRST).ci95 == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (paired(FIRST, SECOND), stats.ttest_rel(FIRST, SECOND)),
        (unpaired(FIRST, SECOND[:4]), stats.ttest_ind(FIRST, SECOND[:4], equal_var=False)),
    ],
)
def test_differences_agree_with_scipy(found, expected):
    assert found.p == pytest.approx(expected.pvalue)
    assert found.ci95 == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(("wins", "trials"), [(0, 20), (20, 20), (7, 20), (1, 1)])
def test_a_rate_has_wilsons_interval(wins, trials):
    expected = stats.binomtest(wins, trials).proportion_ci(method="wilson")
    assert rate(np.arange(trials) < wins).ci95 == pytest.approx(tuple(expected))


def test_holm_multiplies_by_the_tests_left_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([]) == []


def test_one_trial_has_no_interval_and_no_test():
    assert estimate(FIRST[:1]).ci95 is None
    assert paired(FIRST[:1], SECOND[:1]).p is None
    assert unpaired(FIRST[:1], SECOND).p is None


def test_rounding_error_is_not_spread():
    totals = np.array([0.1 + 0.2, 0.3, 0.3])
    assert totals.std() > 0
    assert estimate(totals).ci95 is None
    assert paired(totals, np.full(3, 0.3)).p == 1


def test_a_difference_that_never_varies_is_only_as_sure_as_its_number_of_trials():
    assert (paired(FIRST[:3] + 1, FIRST[:3]).p, paired(FIRST + 1, FIRST).p) == (1 / 4, 1 / 32)
    assert paired(FIRST + 1, FIRST).ci95 is None
    assert trials_needed(paired(FIRST[:3] + 1, FIRST[:3]), tests=1) == 6
    assert unpaired(np.ones(3), np.zeros(3)).p == pytest.approx(2 / 20)
    assert paired(np.ones(5000), np.zeros(5000)).p > 0


def test_the_trials_said_to_be_needed_find_the_difference_four_times_in_five():
    seen = paired(FIRST, SECOND + 1)
    trials = trials_needed(seen, tests=3)
    draws = np.random.default_rng(0).normal(seen.mean, seen.spread, (4000, trials))
    assert 0.77 < (stats.ttest_1samp(draws, 0, axis=1).pvalue < 0.05 / 3).mean() < 0.85


@quick
@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 5)), elements=st.integers(0, 1)))
def test_a_curve_is_the_estimate_at_each_episode_and_stays_within_what_is_possible(values):
    found = curve(values, most=1)
    for episode, totals in enumerate(values.cumsum(axis=1).T):
        expected = estimate(totals, least=0, most=episode + 1)
        assert found.mean[episode] == pytest.approx(expected.mean)
        ends = (found.low[episode], found.high[episode])
        assert ends == pytest.approx(expected.ci95 or (np.nan, np.nan), nan_ok=True)


def test_a_curve_of_many_trials_may_go_below_zero_if_its_values_do():
    values = np.random.default_rng(0).normal(-1, 1, (700, 300))
    found = curve(values)
    assert (found.low[-1], found.high[-1]) == pytest.approx(estimate(values.sum(axis=1)).ci95)
    assert found.high[-1] < 0
