import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.pfn.predictor import ExactPredictor
from llmpsrl.pfn.subclt import GROWTH, Prefixes, geometric_grid, limit_variance


def prefixes_of(y, predictor, base=2, current=True):
    def read(histories, rows):
        return np.empty((len(histories), rows, 0)), y[histories, :rows]

    return Prefixes(predictor, len(y), read, geometric_grid(base), current=current)


def posterior(prefixes, binary=False):
    count = len(prefixes.lengths)
    mean, variance = prefixes.posterior(np.arange(count), np.empty((count, 1, 0)), binary=binary)
    return mean[:, 0], variance[:, 0]


@pytest.mark.parametrize(
    ("rows", "ratio", "coverage"), [(16, 0.73, 0.80), (64, 0.79, 0.86), (1024, 0.88, 0.90)]
)
def test_it_gives_the_reference_figures_on_an_exact_normal_posterior(rows, ratio, coverage):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(6000)
    prefixes = prefixes_of(rng.normal(truth[:, None], 1, (6000, rows)), ExactPredictor(0, 1, 1))
    prefixes.lengths += rows
    mean, variance = posterior(prefixes)
    assert variance.mean() * (rows + 1) == pytest.approx(ratio, abs=0.025)
    assert np.mean(abs(mean - truth) < 1.96 * variance**0.5) == pytest.approx(coverage, abs=0.02)


def test_the_variance_of_a_path_worked_out_by_hand():
    path, grid = np.array([[[1.0], [2.0], [1.5]]] * 3), geometric_grid(2)
    variance = limit_variance(path, grid, np.array([3, 2, 1]))
    assert variance[:, 0].tolist() == [(4 * 1 + 8 * 0.25) / 2, 4, np.inf]


def test_equal_outcomes_of_zero_or_one_leave_some_doubt():
    path = np.full((1, 3, 1), 0.1)
    variance = limit_variance(path, geometric_grid(2), np.array([3]), path[:, 0])
    assert variance.item() == pytest.approx(0.09 / 3)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(1.1, 10), st.lists(st.integers(2, 150), min_size=1, max_size=4), st.booleans())
def test_cached_prefixes_give_what_the_formula_does(base, lengths, current):
    y = np.random.default_rng(1).standard_normal((len(lengths), 150))
    prefixes = prefixes_of(y, ExactPredictor(0, 1, 1), base, current)
    for prefixes.lengths[:] in ([max(2, length // 2) for length in lengths], lengths):
        means, variances = posterior(prefixes)
    for row, length, mean, variance in zip(y, lengths, means, variances, strict=True):
        t = np.array([point for point in geometric_grid(base) if point <= length])
        m = row.cumsum()[t - 1] / (t + 1)
        terms = np.diff(m) ** 2 / (1 / t[:-1] - 1 / t[1:])
        spread = terms.mean() if len(terms) else np.inf
        assert variance == pytest.approx(spread / (length if current else t[-1]))
        assert mean == pytest.approx(row[:length].sum() / (length + 1) if current else m[-1])


def test_the_rows_encoded_grow_in_proportion_to_the_history():
    encoded = []

    class Counting(ExactPredictor):
        def encode(self, slots, x, y):
            encoded.append(y.size)
            super().encode(slots, x, y)

    prefixes = prefixes_of(np.ones((1, 1000)), Counting(0, 1, 1))
    for prefixes.lengths[0] in range(2, 1001):
        posterior(prefixes)
    assert max(encoded) > 1000 / GROWTH
    assert sum(encoded) < 20 * 1000
