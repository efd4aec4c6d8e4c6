"""Intervals and verdicts on hard logs, for fixed policies whose true values are known."""

from dataclasses import replace

import numpy as np
import pytest

from llmpsrl.families.contextual.problem import Column
from llmpsrl.offpolicy import bootstrap, evaluation
from llmpsrl.offpolicy.support import imbalances, support
from tests.logs import (
    adaptive_log,
    click_log,
    evaluated,
    plain_log,
    rare_columns_log,
    revenue_log,
    spiked_log,
    stated,
    synthetic_log,
)

UNSEEN = 10_000
"""The first seed. The constants of the intervals were chosen on lower ones."""
RATES = (0.5, 0.3, 0.3, 0.3)
HARD = {
    "revenue, sigma 1": (lambda seed: revenue_log(seed, 1), np.eye(2)[1], 1),
    "revenue, sigma 1.5": (lambda seed: revenue_log(seed, 1.5), np.eye(2)[1], 1),
    "revenue, sigma 2": (lambda seed: revenue_log(seed, 2), np.eye(2)[1], 1),
    "clicks": (click_log, np.eye(46)[1], 0.005),
    "tiny propensities": (spiked_log, np.full(10, 0.1), 0.01),
    "adaptive": (lambda seed: adaptive_log(seed, [0.1] * 4, 1e-5), np.full(4, 0.25), 0.1),
}
"""A log in which no action is better than another, a policy, and its value."""


@pytest.fixture
def judge(monkeypatch):
    """Evaluates a fixed policy, with no replay row by row and with fewer resamples."""
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)

    def judged(log, *policies):
        async def replay(log, config, agent, model, progress):
            return stated(log, policies[int(agent.label[1:])], model)

        monkeypatch.setattr(evaluation, "replay", replay)
        return evaluated(log, [f"random,label=p{n}" for n in range(len(policies))], trials=1)

    return judged


def misses(estimates, truth):
    return sum(not each.ci95[0] <= truth <= each.ci95[1] for each in estimates if each.ci95)


@pytest.mark.parametrize("logs", [10, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", HARD)
def test_an_interval_covers_or_is_withheld_and_no_action_is_called_better(name, logs, judge):
    make, policy, truth = HARD[name]
    found = [judge(make(UNSEEN + seed), policy) for seed in range(logs)]
    values = [each.results[0].doubly_robust for each in found]
    given = sum(bool(value.ci95) for value in values)
    missed = misses(values, truth), misses([each.logged for each in found], truth)
    false = sum(each.comparisons[0].verdict != "cannot tell" for each in found)
    print(f"{name}: {given} intervals, misses (policy, log) {missed}, {false} verdicts")
    assert max(missed) <= 0.1 * logs
    assert false <= 0.05 * logs


@pytest.mark.parametrize(
    ("make", "policy", "verdict"),
    [
        (lambda seed: revenue_log(seed, 1.5, rows=20_000, lift=3), np.eye(2)[1], "better"),
        (lambda seed: adaptive_log(seed, RATES, 0.01), np.full(4, 0.25), "worse"),
        (lambda seed: adaptive_log(seed, RATES, 1e-5), np.eye(4)[0], "better"),
    ],
    ids=["revenue", "adaptive", "a policy that avoids the rare actions"],
)
def test_a_hard_log_still_gives_a_verdict_that_it_supports(make, policy, verdict, judge):
    found = [judge(make(UNSEEN + seed), policy).comparisons[0].verdict for seed in range(10)]
    assert found.count(verdict) >= 8
    assert set(found) <= {verdict, "cannot tell"}


@pytest.mark.parametrize("seed", range(3))
def test_one_tiny_propensity_counts_in_the_effective_rows_whatever_the_agent_drew(seed):
    log = click_log(0, rows=1000, arms=10, rate=0.1)
    log = replace(log, propensities=np.where(np.arange(1000) == 7, 0.1 / 2000, 0.1))
    found = evaluated(log, ["random"], seed=seed, trials=2)
    value, (gain,) = found["random"], found.comparisons
    assert value.effective_sample_size == pytest.approx(2999**2 / (999 + 2000**2))
    assert (value.doubly_robust.ci95, gain.difference.ci95, gain.p) == (None, None, None)
    assert "no interval or verdict for random: the effective rows are fewer" in found.warnings[0]


def test_decisions_that_the_log_never_shows_count_as_one_row():
    rows, lack = support(click_log(0, rows=1000), np.full(1000, 0.5))
    assert rows == pytest.approx(1000**2 / (250 + 500**2))
    assert "50% of the log" in lack


def test_a_log_that_one_user_fills_gets_no_interval():
    log = replace(click_log(0, rows=1000), users=np.maximum(0, np.arange(1000) - 800))
    assert "effective users" in support(log, np.ones(1000)).lack


def test_many_comparisons_of_equal_policies_seldom_give_a_verdict(judge):
    found = [judge(click_log(UNSEEN + n, 1000, 6, 0.5), *np.eye(6)).comparisons for n in range(20)]
    alone = sum(misses([gain.difference for gain in gains], 0) > 0 for gains in found)
    assert sum(any(gain.verdict != "cannot tell" for gain in gains) for gains in found) <= 1 < alone


@pytest.mark.parametrize(("rows", "arms"), [(1000, 10), (5000, 46)])
def test_rare_independent_columns_do_not_depend_on_the_action(rows, arms):
    logs = (rare_columns_log(UNSEEN + seed, rows, arms) for seed in range(20))
    assert not any(any(imbalances(log)) for log in logs)


def test_a_log_that_randomises_users_and_not_rows_is_balanced():
    for seed in range(20):
        rng, users = np.random.default_rng(seed), np.arange(10_000) // 100
        actions, ages = rng.integers(2, size=100), rng.random((100, 1))
        log = plain_log(actions[users], np.zeros(10_000), 0.5, ages[users])
        assert not any(imbalances(replace(log, users=users)))


def test_wrong_propensities_and_a_column_from_after_the_action_are_found_and_get_no_verdict(judge):
    assert not any(any(imbalances(synthetic_log(seed, 2000))) for seed in range(30))
    log, uniform = synthetic_log(0, 4000), np.full(2, 0.5)
    opened = np.column_stack([log.contexts, (log.actions == 0) * log.rewards])
    halved = judge(replace(log, propensities=log.propensities / 2), uniform)
    leak = judge(replace(log, columns=(Column("x"), Column("opened")), contexts=opened), uniform)
    assert "The propensities do not fit" in halved.warnings[0]
    assert "more than the propensities allow: opened." in leak.warnings[0]
    verdicts = [found.comparisons[0].verdict for found in (judge(log, uniform), halved, leak)]
    assert verdicts == ["worse", "cannot tell", "cannot tell"]
