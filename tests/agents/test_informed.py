"""`ids`, `max-info` and `bayes-optimal`, against closed forms and independent simulations."""

from functools import cache

import numpy as np
import pytest

from llmpsrl import BadInput
from llmpsrl.agents.exact.informed import chances_of_plans, solution
from llmpsrl.families.task import load_task
from tests.playing import play, standard_error

TWO_ARMS = {"means": "uniform", "arms": 2}
SMALL_LOCK = {"alphabet": "01234", "length": 2}


def is_near(totals, expected, slack=0.0):
    return abs(totals.mean() - expected) < 3.5 * standard_error(totals) + slack


def problem_of(task, **parameters):
    return load_task(task, parameters)[0].loaded.problem


def test_on_informative_one_look_is_paid_for_and_psrl_searches():
    agents = ["ids", "max-info", "bayes-optimal", "psrl", "ids,form=variance"]
    played = play("informative", agents, trials=600)
    look = 1 - sum(1 / (4 * arm) for arm in range(1, 11)) / 10
    for entry in range(3):
        scores = played.scores(entry)
        assert set(np.round(1 / (4 * scores.reward[:, 0]))) == set(range(1, 11))
        assert (scores.regret[:, 1:] == 0).all()
    assert solution(problem_of("informative"), 20).regret == pytest.approx(look)
    assert is_near(played.totals(3) - played.totals(0), 4.5 - look)
    assert is_near(played.totals(4), 4.5)


def test_with_one_episode_the_optimal_agent_does_not_look_and_ids_does():
    played = play("informative", ["bayes-optimal", "ids"], trials=50, episodes=1)
    assert set(played.scores(0).reward[:, 0]) == {0, 1}
    assert not set(played.scores(1).reward[:, 0]) & {0, 1}


def test_with_three_arms_ids_mixes_the_look_in():
    look, guess = 1 - (1 + 1 / 2 + 1 / 3) / 12, 2 / 3
    bits = np.log(3) - 2 / 3 * np.log(2)
    share = guess / (look - guess) - 2 * bits / (np.log(3) - bits)
    chances = chances_of_plans(problem_of("informative", arms=3).table(), np.arange(3), "entropy")
    assert chances == pytest.approx([share, *[(1 - share) / 3] * 3])
    first = play("informative", "ids", trials=2000, episodes=1, set={"arms": 3}).scores().reward
    assert is_near((first[:, 0] > 0) & (first[:, 0] < 1), share)


@cache
def halving(left):
    """Any set of the possible coordinates costs 1 - 1/left, and half of them teaches most."""
    parts = (left // 2, left - left // 2)
    return 0 if left == 1 else 1 - 1 / left + sum(part / left * halving(part) for part in parts)


@pytest.mark.parametrize("d", [4, 7, 10])
def test_on_sparse_linear_ids_halves_and_psrl_tries_one_at_a_time(d):
    played = play("sparse-linear", ["ids", "psrl"], trials=300, episodes=d, set={"d": d})
    assert is_near(played.totals(0), halving(d))
    assert is_near(played.totals(1), (d - 1) / 2)
    assert (played.scores(0).regret[:, int(np.ceil(np.log2(d))) :] == 0).all()


def test_halving_is_bayes_optimal_on_sparse_linear():
    assert solution(problem_of("sparse-linear"), 20).regret == pytest.approx(halving(7))


@pytest.mark.parametrize("trials", [150, pytest.param(4000, marks=pytest.mark.slow)])
def test_on_two_uniform_arms_no_learner_beats_the_optimal_agent(trials):
    others = ["ids", "ids,form=variance", "psrl", "ucb", "greedy", "epsilon-greedy"]
    played = play("bernoulli", ["bayes-optimal", *others], trials=trials, episodes=60, set=TWO_ARMS)
    assert is_near(played.totals(0), 60 * 2 / 3 - 38.562343246635564)
    for entry in range(len(others)):
        excess = played.totals(entry + 1) - played.totals(0)
        assert excess.mean() > -2 * standard_error(excess)


def test_the_optimal_agent_earns_its_value_on_a_lock_step_by_step():
    played = play("lock", ["bayes-optimal", "ids"], trials=2000, set=SMALL_LOCK)
    assert is_near(played.totals(0), solution(problem_of("lock", **SMALL_LOCK), 8).regret)
    assert played.totals(0).mean() < played.totals(1).mean() - 0.05


@pytest.mark.parametrize(
    ("task", "changes"),
    [("lock", {}), ("lock", {"step": "word", "feedback": "counts"}), ("wordle", {})],
)
def test_a_game_s_table_tells_secrets_apart_exactly_as_its_feedback_does(task, changes):
    few = {"secrets": ["those", "geese", "dread", "added", "essay"]} if task == "wordle" else {}
    game, rng = problem_of(task, **changes, **few), np.random.default_rng(0)
    table, plans = game.table(), game.plans()
    for plan in rng.integers(len(plans), size=10):
        steps = enumerate(plans[plan][..., None].repeat(game.size, axis=-1))
        marks = np.vstack([game.feedback(game.secrets, guess, step) for step, guess in steps]).T
        shown = table.outcomes[:, plan]
        assert ((marks[:, None] == marks).all(axis=-1) == (shown[:, None] == shown)).all()
    assert (plans[table.best_plan].reshape(game.size, -1) == game.secrets.T).all()
    assert (table.rewards.sum(axis=1) == 1).all()


def test_greatest_entropy_prefers_a_possible_secret_only_among_equals():
    words = {"secrets": ["bat", "cat", "hat", "mat"], "dictionary": ["chb", "zzz"]}
    game = problem_of("wordle", **words)

    def guesses(possible, rule):
        chances = chances_of_plans(game.table(), np.array(possible), rule)
        return {game.decode(plan[0]) for plan in game.plans()[chances > 0]}

    assert guesses([0, 1, 2, 3], "max-info") == {"chb"}
    assert guesses([0, 1], "max-info") == {"bat", "cat"}
    assert guesses([3], "max-info") == {"mat"}
    assert guesses([0, 1, 2, 3], "variance") == {"bat", "cat", "hat", "mat"}


@pytest.mark.parametrize("trials", [60, pytest.param(6000, marks=pytest.mark.slow)])
def test_greatest_entropy_guesses_on_the_lock(trials):
    assert is_near(play("lock", "max-info", trials=trials).totals(), 3.04, slack=0.01)


@pytest.mark.slow
def test_variance_ids_on_ten_uniform_arms():
    arms = {"means": "uniform", "arms": 10}
    totals = play("bernoulli", "ids,form=variance", trials=1000, episodes=1000, set=arms).totals()
    assert abs(totals.mean() - 19.1) < 3 * np.hypot(0.9, standard_error(totals))
    assert totals.mean() < 28.1 - 5


@pytest.mark.slow
@pytest.mark.parametrize("task", ["wordle", "wordle-letters", "bernoulli", "gaussian"])
def test_ids_beats_psrl(task):
    played = play(task, ["psrl", "ids"], trials=400)
    gain = played.totals(0) - played.totals(1)
    assert gain.mean() > 3 * standard_error(gain)


def test_ids_plays_in_its_smaller_blocks_beside_another_agent():
    options = {"trials": 60, "episodes": 2, "set": {"means": "uniform", "arms": 50}}
    beside = play("bernoulli", ["psrl", "ids,form=variance"], **options)
    assert (beside.totals(1) == play("bernoulli", "ids,form=variance", **options).totals()).all()
    assert len(beside.totals(0)) == len(beside.totals(1)) == 60


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["entropy", "variance"])
def test_ids_does_not_depend_on_the_units_of_reward(form):
    def regret(unit):
        arms = {"means": "normal", "prior_mean": 3 * unit, "prior_sd": unit, "noise": unit}
        return play("gaussian", f"ids,form={form}", trials=5, episodes=15, set=arms).totals() / unit

    assert regret(2.0**-30) == pytest.approx(regret(2.0**30))


@pytest.mark.parametrize(
    ("task", "agent", "changes", "message"),
    [
        ("bernoulli", "bayes-optimal", {}, "5 arms for at most 16 episodes, not 100"),
        ("wordle", "bayes-optimal", {}, "2,050 hypotheses, and the limit is 64"),
        ("sparse-linear", "bayes-optimal", {"d": 13}, "pairs of a belief and an outcome"),
        ("wordle-letters", "bayes-optimal", {"secrets": ["those", "light"]}, "too many allowed"),
        ("gaussian", "bayes-optimal", {}, "does not fit"),
        ("bernoulli", "max-info", {}, "does not fit"),
        ("riverswim", "ids", {}, "does not fit"),
        ("bernoulli", "ids", {"means": "uniform", "arms": 201}, "at most 200, not 201"),
        ("bernoulli", "ids", {"prior_alpha": 0.01}, "a count below 0.05"),
        ("lock", "max-info", {"length": 5}, "30,240 hypotheses on 30,240 ways"),
    ],
)
def test_what_is_too_large_is_refused_before_a_run(task, agent, changes, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        play(task, agent, set=changes)
    assert list(tmp_path.iterdir()) == []
