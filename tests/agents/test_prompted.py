import json

import numpy as np
import pytest

from llmpsrl import BadInput
from llmpsrl.runs.events import Noted, Stepped
from tests.playing import play, standard_error

SIZES = {
    "wordle": (150, 6),
    "wordle-letters": (100, 6),
    "lock": (100, 8),
    "bernoulli": (25, 40),
    "gaussian": (25, 40),
    "riverswim": (20, 16),
    "chain": (12, 12),
    "deepsea": (8, 24),
}
# With arms that differ this much, forty episodes tell Thompson sampling from uniform play.
WIDE = {"means": [0.9, 0.3, 0.2, 0.1]}


def assert_matches_psrl(task, agent, trials, episodes):
    options = {"episodes": episodes, "set": WIDE if task in ("bernoulli", "gaussian") else {}}
    exact = play(task, "psrl", trials=600, **options).totals()
    mocked = play(task, agent, trials=trials, **options).totals()
    error = np.hypot(exact.std() / np.sqrt(trials), standard_error(exact))
    assert abs(mocked.mean() - exact.mean()) < 3 * error


@pytest.mark.parametrize("task", ["wordle", "bernoulli", "riverswim"])
def test_on_the_mock_it_matches_exact_psrl(task):
    assert_matches_psrl(task, "llm-psrl", *SIZES[task])


@pytest.mark.slow
@pytest.mark.parametrize("task", SIZES)
def test_on_the_mock_it_matches_exact_psrl_closely(task):
    assert_matches_psrl(task, "llm-psrl", 10 * SIZES[task][0], SIZES[task][1])


@pytest.mark.parametrize(
    ("mix", "asked"),
    [
        ("updater=exact", {"sampler", "planner"}),
        ("sampler=exact", {"planner"}),
        ("planner=exact", {"sampler", "updater"}),
    ],
)
def test_a_mix_asks_only_its_prompted_roles_and_still_learns(mix, asked):
    played = play("lock", f"llm-psrl,{mix}", trials=25)
    assert {call.place.role for t in range(25) for call in played.calls(trial=t)} == asked
    assert played.totals().mean() == pytest.approx(3.7, abs=0.8)


@pytest.mark.parametrize("agent", ["llm-psrl", "llm-psrl,updater=exact", "naive", "reflexion"])
@pytest.mark.parametrize(
    ("task", "guess", "secrets"),
    [
        ("wordle", "crane", ("light", "moist", "climb")),
        ("wordle-letters", "crane", ("light", "moist", "climb")),
        ("lock", "012", ("345", "987", "045")),
    ],
)
def test_no_prompt_depends_on_the_secret_except_through_feedback(agent, task, guess, secrets):
    """The guess gets the same feedback from the first two secrets, and other from the third."""

    def model(request):
        step, answers = request.place.step, {"secret": guess, "belief": "?", "advice": "?"}
        action = guess if task == "wordle" else guess[step % len(guess)]
        return json.dumps({**answers, "action": action})

    def requests(secret):
        played = play(task, agent, model, trials=1, episodes=2, set={"secret": secret})
        return [call.messages for call in played.calls()]

    first, alike, other = map(requests, secrets)
    assert first == alike
    assert first != other


def test_each_role_sees_only_its_own_inputs():
    def model(role, messages):
        answers = {"secret": "crane", "belief": "BELIEF", "action": "those", "reason": "REASON"}
        return json.dumps(answers)

    calls = play("wordle", "llm-psrl", model, trials=1, episodes=3, set={"secret": "light"}).calls()
    marks = ("BELIEF", "crane", "those", "REASON")
    seen = {c.place.role: {m for m in marks if m in str(c.messages)} for c in calls}
    assert seen == {"sampler": {"BELIEF"}, "planner": {"crane"}, "updater": {"BELIEF", "those"}}
    assert all(len(call.messages) == 2 for call in calls)


def test_a_role_s_system_message_is_the_same_in_every_call_and_trial():
    played = play("riverswim", "llm-psrl", trials=3, episodes=3)
    calls = [call for trial in range(3) for call in played.calls(trial=trial)]
    assert len({(call.place.role, call.messages[0]) for call in calls}) == 3


def test_each_role_can_have_its_own_model():
    agent = "llm-psrl,sampler.fault=greedy-sampler,planner.model=mock,planner.delay=0"
    calls = play("lock", agent, trials=1).calls()
    assert {call.place.role: call.model for call in calls} == {
        "sampler": "mock,fault=greedy-sampler",
        "planner": "mock,delay=0",
        "updater": "mock",
    }


@pytest.mark.parametrize(("agent", "share"), [("naive", 1), ("icrl,keep=0.3", 0.3)])
def test_in_context_agents_show_their_share_of_past_episodes(agent, share):
    calls = play("bernoulli", agent, trials=1, episodes=60).calls()
    shown = [call.messages[1].text.count("<earlier_episode>") for call in calls]
    assert sum(shown) / sum(range(60)) == pytest.approx(share, abs=0.04)
    assert (shown == sorted(shown)) == (share == 1)


def test_reflexion_shows_its_latest_advice_and_no_past_step():
    played = play("bernoulli", "reflexion,memory=2", trials=1, episodes=5)
    advice = [note.text for note in played.of_kind(Noted) if note.topic == "advice"]
    last = played.calls()[-1].messages[1].text
    assert [item in last for item in advice] == [False, False, True, True]
    assert "paid" not in last


def test_a_guess_that_contradicts_earlier_feedback_is_flagged():
    guesses = iter(["crane", "moist", "might", "crane"])

    def model(messages):
        return json.dumps({"action": next(guesses)})

    played = play("wordle", "naive", model, trials=1, episodes=4, set={"secret": "light"})
    flags = [step.sketch["contradicts"] for step in played.of_kind(Stepped)]
    assert flags == [False, False, True, True]


@pytest.mark.parametrize(
    ("task", "agent"),
    [("wordle", "ucb"), ("gaussian", "beta-ts"), ("support", "llm-psrl,planner=exact")],
)
def test_an_agent_that_does_not_fit_is_refused_with_those_that_do(task, agent, tmp_path):
    with pytest.raises(BadInput, match=r"does not fit this task.*These do: llm-psrl, .*naive"):
        play(task, agent)
    assert list(tmp_path.iterdir()) == []


def test_large_means_keep_the_digits_that_tell_arms_apart():
    def regret(centre):
        arms = {"means": "normal", "prior_mean": centre}
        return play("gaussian", "llm-psrl", trials=4, episodes=20, set=arms).totals()

    assert regret(10_000).mean() == pytest.approx(regret(0).mean(), rel=0.2)
