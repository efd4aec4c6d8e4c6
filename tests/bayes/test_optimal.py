"""Bayes-optimal policies, against a published value and plain recursion."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.bayes.optimal_arms import solve_arms
from llmpsrl.bayes.optimal_sets import solve_sets
from llmpsrl.families.task import load_task


def test_two_uniform_arms_for_sixty_episodes_give_jacko_s_value():
    assert solve_arms(2, Rate(1, 1), 60).successes == pytest.approx(38.562343246635564, abs=1e-11)


@pytest.mark.parametrize(
    ("arms", "prior", "episodes"),
    [(2, Rate(1, 1), 1), (2, Rate(0.5, 3), 9), (3, Rate(2, 1), 6), (5, Rate(1, 1), 4)],
)
def test_the_arms_policy_is_that_of_plain_recursion_in_every_state(arms, prior, episodes):
    def after(counts, arm, paid):
        place = 2 * arm + paid
        return (*counts[:place], counts[place] + 1, *counts[place + 1 :])

    @cache
    def worth(counts):
        if sum(counts) == episodes:
            return np.zeros(arms)
        failures, wins = np.reshape(counts, (arms, 2)).T
        chance = (prior.alpha + wins) / (sum(prior) + wins + failures)
        lost, won = ([worth(after(counts, a, r)).max() for a in range(arms)] for r in (0, 1))
        return chance * (1 + np.array(won)) + (1 - chance) * lost

    policy, states = solve_arms(arms, prior, episodes), {(0,) * 2 * arms: 0}
    assert policy.successes == pytest.approx(worth((0,) * 2 * arms).max())
    for best in policy.best:
        values = np.array([worth(counts) for counts in states])
        expected = values > values.max(axis=1, keepdims=True) - 1e-12
        assert (best.at(np.array(list(states.values()))) == expected).all()
        states = {
            after(counts, arm, paid): policy.successors[arm, paid, state]
            for counts, state in states.items()
            for arm, paid in np.ndindex(arms, 2)
        }


def least_regret(prior, episodes, options, shown, regret, horizon=1):
    """`shown(h, actions)` is what the last of an episode's actions shows under hypothesis h."""

    @cache
    def value(possible, left, actions):
        if len(actions) == horizon:
            lost = sum(prior[h] * regret(h, actions) for h in possible)
            return lost + (value(possible, left - 1, ()) if left > 1 else 0)
        return min(split(possible, left, (*actions, action)) for action in options)

    def split(possible, left, actions):
        parts = defaultdict(tuple)
        for h in possible:
            parts[shown(h, actions)] += (h,)
        return sum(value(part, left, actions) for part in parts.values())

    return value(tuple(range(len(prior))), episodes, ())


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(2, 4), st.integers(1, 8))
def test_the_sets_policy_has_the_regret_of_plain_recursion(seed, hypotheses, plans, episodes):
    rng = np.random.default_rng(seed)
    outcomes, prior = rng.integers(4, size=(hypotheses, plans)), rng.dirichlet([1] * hypotheses)
    rewards = np.array([-3, 0, 0.1, 1])[outcomes]
    expected = least_regret(
        prior,
        episodes,
        range(plans),
        lambda h, actions: outcomes[h, actions[0]],
        lambda h, actions: rewards[h].max() - rewards[h, actions[0]],
    )
    assert solve_sets(OutcomeTable(prior, rewards, outcomes), episodes).regret == pytest.approx(
        expected
    )


def test_a_lock_is_solved_with_the_feedback_of_each_step():
    lock = load_task("lock", {"alphabet": "01234", "length": 2})[0].loaded.problem
    codes = lock.words.tolist()
    expected = least_regret(
        [1 / 20] * 20,
        3,
        "01234",
        lambda h, typed: (typed[-1] in codes[h], typed[-1] == codes[h][len(typed) - 1]),
        lambda h, typed: "".join(typed) != codes[h],
        horizon=2,
    )
    assert solve_sets(lock.table(), 3).regret == pytest.approx(expected)
    assert expected < solve_sets(replace(lock.table(), divisors=(1,)), 3).regret - 0.01


def test_all_sixty_four_bits_of_a_set_are_used():
    """Plan 0 pays 1/2 and tells all. Plan 1 pays 1 under the last hypothesis, and else 0."""
    outcomes = np.column_stack([np.arange(64), np.arange(64) == 63])
    rewards = np.column_stack([np.full(64, 0.5), outcomes[:, 1]])
    table = OutcomeTable(np.full(64, 1 / 64), rewards, outcomes)
    policy = solve_sets(table, 1000)
    last = np.eye(64, dtype=bool)[[63, 0]]
    assert policy.regret == pytest.approx(0.5 / 64)
    assert policy.best_actions(last, 5, 0, np.zeros(2, int)).tolist() == [[0, 1], [1, 0]]
