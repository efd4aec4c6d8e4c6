"""Whole runs of the guided agent, on the mock."""

from pathlib import Path

import numpy as np
import pytest

from llmpsrl.bayes.notation import read_belief
from llmpsrl.runs.events import Noted
from llmpsrl.runs.store.reader import RunReader
from tests.playing import play, standard_error
from tests.snippets import ROOT

GUIDED = "llm-psrl-guided"
slow = pytest.mark.slow


def noted(played, topic, entry=0):
    return [m.text for m in played.trial_events(entry) if isinstance(m, Noted) and m.topic == topic]


def numbers(text):
    belief = read_belief(text)
    tables = [*belief.rates.values(), *belief.quantities.values()]
    return [x for row in [*tables, *map(dict.values, belief.frequencies.values())] for x in row]


@pytest.mark.parametrize("task", ["bernoulli", "gaussian", "riverswim", "deepsea"])
def test_counted_evidence_gives_the_exact_posterior(task):
    played = play(task, GUIDED, trials=1, episodes=8)
    beliefs, exact = noted(played, "belief"), noted(played, "exact")
    assert len(beliefs) == 8
    assert numbers(beliefs[-1]) == pytest.approx(numbers(exact[-1]), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("wordle", {"secret": "essay"}),
        ("wordle-letters", {}),
        ("lock", {"step": "word", "feedback": "counts"}),
    ],
)
def test_reported_feedback_gives_the_exact_constraints(task, settings):
    played = play(task, GUIDED, trials=1, set=settings, seed=1)
    belief, exact = noted(played, "belief")[-1], noted(played, "exact")[-1]
    assert read_belief(belief).constraints == read_belief(exact).constraints


@pytest.mark.parametrize(
    ("task", "agent", "trials", "options"),
    [
        ("bernoulli", GUIDED, 30, {"episodes": 20, "set": {"means": [0.9, 0.2, 0.1]}}),
        ("lock", GUIDED, 40, {}),
        pytest.param("riverswim", f"{GUIDED},planner=model", 60, {"episodes": 20}, marks=slow),
        pytest.param("bernoulli", GUIDED, 300, {}, marks=slow),
        pytest.param("riverswim", GUIDED, 300, {}, marks=slow),
        pytest.param("lock", GUIDED, 2000, {}, marks=slow),
        ("things", f"{GUIDED},weights=scored", 12, {}),
        pytest.param("things", f"{GUIDED},weights=scored", 300, {}, marks=slow),
        pytest.param("wordle", f"{GUIDED},weights=scored", 1000, {}, marks=slow),
    ],
)
def test_the_mock_matches_exact_psrl(task, agent, trials, options):
    guided = play(task, agent, trials=trials, **options)
    exact = play(task, "psrl", trials=max(1000, 5 * trials), **options).totals()
    error = np.hypot(exact.std() / np.sqrt(trials), standard_error(exact))
    assert abs(guided.totals().mean() - exact.mean()) < 3 * error
    assert guided.scores().abandoned.sum() == 0


@pytest.mark.parametrize(
    ("task", "agent", "fault", "options"),
    [
        ("lock", GUIDED, "forgetful-updater", {}),
        ("lock", GUIDED, "short-sighted-planner", {}),
        ("bernoulli", GUIDED, "forgetful-updater", {"episodes": 30, "set": {"means": [1, 0]}}),
        ("riverswim", f"{GUIDED},planner=model", "short-sighted-planner", {"episodes": 25}),
    ],
)
def test_a_planted_fault_raises_regret(task, agent, fault, options):
    played = play(task, [agent, "psrl"], f"mock,fault={fault}", trials=4, **options)
    assert played.totals(0).mean() > 1.5 * played.totals(1).mean()


def test_secrets_that_the_task_shows_are_the_possible_answers():
    Path("game.toml").write_text(
        'family = "guessing"\n[parameters]\nsecrets = ["cat", "cot", "dog"]\nshow_secrets = true'
    )
    played = play("game.toml", GUIDED, trials=1)
    assert noted(played, "weights")[0] == "Likeliest of 3: cat 33.3%, cot 33.3%, dog 33.3%"


def test_an_episode_takes_one_plan_and_system_messages_never_change():
    calls = play("wordle-letters", GUIDED, trials=1, set={"secret": "jumpy"}).calls()
    plans = [call.place.episode for call in calls if call.place.role == "planner"]
    assert plans == list(range(len(plans)))
    assert len(plans) > 2
    assert len({call.messages[0] for call in calls}) == 3


@pytest.mark.parametrize(
    ("task", "sampler", "planner"),
    [
        ("bernoulli", "code", "model"),
        ("riverswim", "code", "code"),
        ("lock", "model weighs, code draws", "model"),
    ],
)
def test_a_run_records_who_did_each_step(task, sampler, planner):
    played = play(task, GUIDED, trials=1, episodes=2)
    with RunReader.open(played.folder) as run:
        steps = run.experiment().entries[0].steps
    assert steps == {
        "sampler": sampler,
        "planner": planner,
        "updater": "model reports, code counts",
    }
    assert {call.place.role for call in played.calls()} == {r for r in steps if steps[r] != "code"}


@pytest.mark.parametrize("task", ["support", f"{ROOT}/examples/mirrors.py:Mirrors"])
def test_open_tasks_are_drafted_once_and_played(task):
    played = play(task, GUIDED, trials=2, episodes=4)
    drafts = [call for call in played.calls() if "DraftRate" in call.messages[0].text]
    assert [call.place.episode for call in drafts] == [0]
    assert played.reasons == []
    assert not any(call.fault for call in played.calls())
    assert played.scores().abandoned.sum() == 0
