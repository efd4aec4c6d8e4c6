import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.pfn.network import MAX_COLUMNS, MAX_ROWS, Network
from llmpsrl.pfn.own import WEIGHTS, OwnPredictor, load_network
from llmpsrl.pfn.predictor import Shape
from llmpsrl.pfn.subclt import Prefixes, geometric_grid, limit_variance
from training.assess import assess

SLOT = np.array([0])


def forecast(x, y, queries, binary=False, network=None):
    predictor = OwnPredictor(Shape(x.shape[1], binary), network)
    predictor.encode(SLOT, x[None], y[None])
    mean, sd = predictor.forecast(SLOT, queries[None])
    return mean[0], sd[0]


def in_double_precision():
    """With few rows, single precision's rounding alone can move a mean by 0.02."""
    return Network({name: array.astype(float) for name, array in load_network().weights.items()})


def wavy(x):
    return np.sin(2 * x[:, -1]) + x[:, -2] * x[:, -1]


def wavy_error(rows, columns):
    rng = np.random.default_rng(0)
    x, queries = rng.uniform(-2, 2, (rows, columns)), rng.uniform(-2, 2, (200, columns))
    mean, _ = forecast(x, wavy(x) + rng.normal(0, 0.5, rows), queries)
    return np.mean((mean - wavy(queries)) ** 2)


def test_the_weights_are_small_and_hold_only_numbers():
    assert WEIGHTS.stat().st_size < 5_000_000
    assert all(array.dtype == np.float32 for array in load_network().weights.values())


def test_on_held_out_data_error_falls_and_intervals_are_calibrated():
    found = assess(load_network(), 80, [16, 64, 256], range(1, 13))
    for fewer, more in itertools.pairwise(found):
        assert more.error < 0.75 * fewer.error
        assert more.binary_error < 0.75 * fewer.binary_error
        assert more.miscalibration < 0.06
        for level, share in more.coverage.items():
            assert share == pytest.approx(level / 100, abs=0.035)


def test_it_finds_the_columns_that_matter():
    assert wavy_error(400, 12) < 0.1


def test_rows_past_those_of_training_still_help():
    assert wavy_error(4 * MAX_ROWS, 6) < 0.8 * wavy_error(MAX_ROWS // 2, 6)


def test_of_too_many_columns_it_keeps_the_telling_ones():
    rng = np.random.default_rng(0)
    x, queries = (rng.standard_normal((rows, 5 * MAX_COLUMNS)) for rows in (400, 100))
    y, truth = (2 * rows[:, 300] + rows[:, 7] ** 2 for rows in (x, queries))
    mean, _ = forecast(x, y + rng.normal(0, 0.5, 400), queries)
    assert np.mean((mean - truth) ** 2) < 0.1 * truth.var()


@pytest.mark.parametrize(("wins", "rows"), [(0, 5), (3, 5), (12, 40), (200, 200)])
def test_with_no_features_it_is_near_the_beta_posterior(wins, rows):
    y = (np.arange(rows) < wins).astype(float)
    mean, _ = forecast(np.empty((rows, 0)), y, np.empty((1, 0)), binary=True)
    assert mean.item() == pytest.approx((wins + 1) / (rows + 2), abs=0.05)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(2, 60), st.integers(0, 5), st.floats(-8, 8), st.floats(-1e3, 1e3))
def test_units_and_the_order_of_rows_do_not_matter(rows, columns, power, shift):
    rng, unit = np.random.default_rng(rows), 10**power
    x, queries = rng.standard_normal((rows, columns)), rng.standard_normal((3, columns))
    y = x.sum(1) + rng.standard_normal(rows)
    network = in_double_precision()
    mean, sd = forecast(x, y, queries, network=network)
    moved = ((part + shift) * unit for part in (x[::-1], y[::-1], queries))
    other = forecast(*moved, network=network)
    assert other[0] / unit - shift == pytest.approx(mean, abs=0.02)
    assert other[1] / unit == pytest.approx(sd, rel=0.02)


def test_constant_columns_and_outcomes_are_predicted_as_they_are():
    mean, sd = forecast(np.full((9, 3), 0.1), np.full(9, 0.7), np.array([[0.1, 5, -1e30]]))
    assert (mean.item(), sd.item()) == (pytest.approx(0.7), 0)


def test_cached_and_uncached_predictions_agree(monkeypatch):
    monkeypatch.setattr(load_network(), "weights", in_double_precision().weights)
    rng, grid = np.random.default_rng(0), geometric_grid(2)
    x, queries = rng.standard_normal((3, 70, 4)), rng.standard_normal((3, 1, 4))
    y = np.sin(x[..., 0]) + rng.normal(0, 0.3, (3, 70))
    cache = Prefixes(
        OwnPredictor(Shape(4, False)), 3, lambda h, n: (x[h, :n], y[h, :n]), grid, current=True
    )
    for cache.lengths[:] in ([5, 5, 2], [9, 33, 20], [40, 70, 40]):
        means, variances = cache.posterior(np.arange(3), queries, binary=False)
    for h, length in enumerate(cache.lengths):
        # Two queries take the other order of multiplication.
        twice, sizes = queries[h].repeat(2, axis=0), [*grid[grid <= length], length]
        *path, now = (forecast(x[h, :n], y[h, :n], twice)[0][:1] for n in sizes)
        assert means[h] == pytest.approx(now, abs=1e-6)
        expected = limit_variance(np.array([path]), grid, np.array([len(path)]))
        assert variances[h] == pytest.approx(expected[0] / length, rel=1e-4)
