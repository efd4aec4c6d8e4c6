"""The faults that an audit finds are faults: each raises `llm-psrl`'s regret where it matters."""

import numpy as np
import pytest

import llmpsrl

PAPER = {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}


def regrets(task, fault, **options):
    """Of each trial, for the sound mock and then for the faulty one."""
    report = llmpsrl.run(task, "llm-psrl", ["mock", f"mock,fault={fault}"], **options)
    return [result.values.sum(axis=1) for result in report.results]


@pytest.mark.parametrize(
    ("task", "fault", "options"),
    [
        ("lock", "forgetful-updater", {"trials": 8}),
        ("riverswim", "short-sighted-planner", {"trials": 3, "episodes": 20}),
        # An arm that pays half the time soon looks better than one that was never tried.
        ("bernoulli", "greedy-sampler", {"trials": 8, "episodes": 40, "set": {
            "means": [0.95, 0.3, 0.3], "prior_alpha": 0.2, "prior_beta": 1}}),
    ],
)  # fmt: skip
def test_a_planted_fault_raises_regret(task, fault, options):
    sound, faulty = regrets(task, fault, **options)
    assert faulty.mean() > 1.3 * sound.mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "fault", "options"),
    [
        ("bernoulli", "greedy-sampler", {"trials": 40, "episodes": 1000, "set": PAPER}),
        ("bernoulli", "forgetful-updater", {"trials": 40, "set": PAPER}),
        ("riverswim", "short-sighted-planner", {"trials": 20}),
    ],
)
def test_a_planted_fault_raises_regret_at_full_size(task, fault, options):
    sound, faulty = regrets(task, fault, seed=1000, **options)
    extra = faulty - sound
    error = extra.std(ddof=1) / np.sqrt(len(extra))
    print(f"{task}, {fault}: {sound.mean():.1f} to {faulty.mean():.1f}, standard error {error:.1f}")
    assert extra.mean() > 2 * error
