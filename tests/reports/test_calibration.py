"""The statistics keep their promises on real regrets, which are skewed and discrete."""

from dataclasses import replace

import numpy as np
import pytest

import llmpsrl
from llmpsrl.reports.comparisons import compare
from llmpsrl.runs.config.experiment import Entry

TRIALS = 20


@pytest.fixture(scope="module", params=["bernoulli", pytest.param("lock", marks=pytest.mark.slow)])
def psrl(request, tmp_path_factory):
    given = {"means": [0.6, 0.4, 0.4, 0.4, 0.4]} if request.param == "bernoulli" else {}
    out = tmp_path_factory.mktemp("r")
    return llmpsrl.run(request.param, "psrl", trials=8000, set=given, out=out)["psrl"]


def sample(result, rng, **changes):
    rows = rng.integers(result.trials, size=TRIALS)
    numbers = {"seeds": np.zeros(TRIALS, int), "trial_numbers": np.arange(TRIALS)}
    return replace(result, regret=result.regret[rows], **numbers, **changes)


def test_intervals_from_20_trials_cover_the_mean_93_to_97_times_in_100(psrl):
    rng = np.random.default_rng(0)
    low, high = np.array([sample(psrl, rng).ci95 for _ in range(4000)]).T
    covered = ((low <= psrl.mean) & (psrl.mean <= high)).mean()
    print(f"Intervals that cover the mean: {covered:.1%}")
    assert 0.93 <= covered <= 0.97


def test_four_identical_models_are_told_apart_at_most_about_5_times_in_100(psrl):
    rng = np.random.default_rng(0)
    entries = [Entry(label=m, agent="llm-psrl", model=m, roles={"planner": m}) for m in "abcd"]
    told_apart = []
    for _ in range(800):
        comparisons = compare([sample(psrl, rng, entry=e, label=e.label) for e in entries], "psrl")
        told_apart.append(any(each.verdict != "cannot tell" for each in comparisons))
    print(f"Reports that tell identical models apart: {np.mean(told_apart):.1%}")
    assert len(comparisons) == 6
    assert 0.02 <= np.mean(told_apart) <= 0.06
