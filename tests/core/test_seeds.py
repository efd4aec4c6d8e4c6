import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from llmpsrl.core.seeds import Noise


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 2**62), st.integers(0, 500), st.integers(0, 5000), st.booleans())
def test_a_draw_depends_on_its_trial_and_index_and_not_on_its_block(seed, trial, index, normal):
    alone = Noise(seed, "x", range(trial, trial + 1), normal=normal)
    together = Noise(seed, "x", range(trial + 40), normal=normal)
    together[index // 2]
    assert alone[index][0] == together[index][trial]


def test_draws_have_their_distribution_and_neighbours_are_unrelated():
    uniform = Noise(0, "x", range(200)).first(200)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert (
        stats.kstest(Noise(0, "x", range(200), normal=True).first(200).ravel(), "norm").pvalue
        > 0.01
    )
    others = (uniform[1:], uniform.T[1:], Noise(1, "x", range(199)).first(200))
    for first, second in zip((uniform[:-1], uniform.T[:-1], uniform[:-1]), others, strict=True):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02
