import asyncio
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.protocols import Briefing
from llmpsrl.families.guessing.problem import word_marks
from llmpsrl.families.guessing.text import GuessingForm
from llmpsrl.families.task import load_task
from llmpsrl.families.text import Setting
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.runs.events import TrialEnded
from tests.playing import play


def marks(secret, guess):
    columns = (np.frombuffer(word.encode(), np.uint8)[:, None] for word in (secret, guess))
    return "".join("-YG"[mark] for mark in word_marks(*columns)[:, 0])


def slow_marks(secret, guess):
    left = Counter(s for s, g in zip(secret, guess, strict=True) if s != g)
    result = ""
    for s, g in zip(secret, guess, strict=True):
        left[g] -= s != g
        result += "G" if s == g else "Y" if left[g] >= 0 else "-"
    return result


@pytest.mark.parametrize(
    ("secret", "guess", "expected"),
    [("those", "geese", "---GG"), ("dread", "added", "YY-YG"), ("essay", "sease", "YYYY-")],
)
def test_repeated_letters_are_marked_by_the_standard_rule(secret, guess, expected):
    assert marks(secret, guess) == expected


WORD = st.text("abc", min_size=5, max_size=5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(WORD, WORD)
def test_marks_agree_with_a_slow_version(secret, guess):
    assert marks(secret, guess) == slow_marks(secret, guess)


def after(task, overrides, guesses):
    """The text form, and the exact posterior after some guesses."""
    loaded = load_task(task, overrides)[0].loaded
    problem, env = loaded.problem, loaded.environment(0, range(1), None)
    posterior = problem.prior(1)

    async def guess_all():
        for episode, guess in enumerate(guesses):
            await env.reset(episode)
            for part in np.split(problem.encode(np.array([guess])), problem.horizon, axis=1):
                posterior.update([(await env.step(part))[0]])

    asyncio.run(guess_all())
    return GuessingForm(problem, Setting("", None, Briefing(), Prompts.shipped())), posterior


def test_the_secret_is_still_a_candidate_after_a_guess_with_repeats():
    form, posterior = after("wordle", {"secret": "essay"}, ["sease"])
    possible = form.problem.words[posterior.secret].tolist()
    assert "essay" in possible
    assert possible == [word for word in form.problem.words if slow_marks(word, "sease") == "YYYY-"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    WORD,
    st.lists(WORD, max_size=3),
    st.sampled_from([{"step": "word"}, {"step": "symbol"}, {"step": "word", "feedback": "counts"}]),
)
def test_a_belief_written_as_text_keeps_exactly_the_same_candidates(secret, guesses, mode):
    game = {"alphabet": "abc", "length": 5, "repeats": True, "secret": secret, **mode}
    form, posterior = after("lock", game, guesses)
    again = form.to_posterior(read_belief(write_belief(form.to_belief(posterior))))
    assert again.secret.tolist() == posterior.secret.tolist()


def test_a_right_sixth_guess_is_solved_with_regret_five():
    guesses = iter(["crane", "those", "dread", "essay", "geese", "light"])

    def model(messages, role):
        return json.dumps({"action": next(guesses)})

    played = play("wordle", "naive", model, trials=1, set={"secret": "light"})
    assert played.scores().regret.tolist() == [[1, 1, 1, 1, 1, 0]]
    assert [moment.solved for moment in played.of_kind(TrialEnded)] == [True]


def test_a_solved_trial_makes_no_more_calls():
    played = play("wordle", "llm-psrl", trials=1)
    roles = [call.place.role for call in played.calls()]
    wrong = int(played.totals()[0])
    assert wrong < 6
    assert roles == ["sampler", "planner", "updater"] * wrong + ["sampler", "planner"]


def test_a_typed_secret_outside_the_list_makes_every_allowed_word_possible():
    usual = load_task("wordle", {"secret": "CRANE"})[0].loaded.problem
    widened = load_task("wordle", {"secret": "added"})[0].loaded.problem
    assert "added" not in usual.words
    assert set(widened.words) == usual.dictionary


def test_the_paper_s_wordle_has_no_repeats_and_the_lock_has_720_codes():
    letters = load_task("wordle-letters", {})[0].loaded.problem
    assert {len(set(word)) for word in letters.words} == {5}
    assert len(set(load_task("lock", {})[0].loaded.problem.words)) == 720
