import numpy as np
import pytest

from llmpsrl.llm.local.sampling import Sampling

CHANCES = np.array([0.1, 0.5, 0.15, 0.25])


@pytest.mark.parametrize(
    ("sampling", "weights"),
    [
        (Sampling(), CHANCES),
        (Sampling(temperature=0.5), CHANCES**2),
        (Sampling(top_p=0.7), CHANCES * [0, 1, 0, 1]),
        (Sampling(top_p=0.8), CHANCES * [0, 1, 1, 1]),
        (Sampling(temperature=0.5, top_p=0.8), CHANCES**2 * [0, 1, 0, 1]),
        (Sampling(temperature=0), np.array([0, 1, 0, 0])),
        (Sampling(temperature=1e-320), np.array([0, 1, 0, 0])),
    ],
)
def test_draws_follow_the_tempered_and_truncated_distribution(sampling, weights):
    generator, logits = np.random.default_rng(0), np.log(CHANCES).astype(np.float32)
    draws = [sampling.draw(logits, generator) for _ in range(4000)]
    shares = np.bincount(draws, minlength=4) / len(draws)
    assert shares == pytest.approx(weights / weights.sum(), abs=0.025)
    assert not shares[weights == 0].any()


def test_equal_chances_survive_a_tiny_top_p():
    logits = np.zeros(49, np.float32)
    assert Sampling(top_p=1e-20).draw(logits, np.random.default_rng(0)) == 0
