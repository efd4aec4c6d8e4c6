import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import llmpsrl
from llmpsrl.audits.grading.weights import judge, ranking
from llmpsrl.llm.question import Template
from llmpsrl.llm.weighing import Weighing


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=12))
def test_ranking_is_the_share_of_pairs_in_the_right_order(options):
    pairs = [(w > v) + (w == v) / 2 for w, a in options for v, b in options if a > b]
    expected = pytest.approx(np.mean(pairs)) if pairs else None
    assert ranking(*np.array(options).T) == expected


def test_weights_that_rank_well_can_be_badly_calibrated():
    truth = np.array([1.0, 0, 0, 0])
    weighing = Weighing("updater", Template("any"), list("abcd"), "each", lambda options: truth)
    found = judge(weighing, np.array([0.99, 0.81, 0.81, 0.81]))
    assert (found.ranking, found.miscalibration) == (1, pytest.approx(0.6))


@pytest.mark.parametrize(
    ("task", "agent", "role", "fault"),
    [
        ("wordle-themes", "llm-prior,weights=scored", "sampler", "greedy-sampler"),
        ("wordle", "llm-prior", "sampler", "greedy-sampler"),
        ("things", "llm-psrl-guided,weights=scored", "updater", "forgetful-updater"),
    ],
)
def test_true_weights_are_sound_and_a_planted_fault_is_found(task, agent, role, fault):
    sound = llmpsrl.audit(task, agent=agent, probes=20)
    assert (sound[role].verdict, sound.weakest) == ("sound", None)
    assert sound[role].to_json()["ranking"] == 1
    faulty = llmpsrl.audit(task, agent=agent, model=f"mock,fault={fault}", probes=20)
    assert faulty.weakest == role
    assert faulty[role].shortfall > 0.5
    assert "Ranking" in repr(faulty)
