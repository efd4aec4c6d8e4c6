"""Guessing tasks with hints, and tables of things."""

import csv
from pathlib import Path

import pytest

from llmpsrl.core.errors import BadInput
from llmpsrl.families.task import load_task
from llmpsrl.runs.events import Stepped, TrialBegan, TrialEnded
from tests.playing import play
from tests.snippets import ROOT

HINTS = "word,hint\ncat,It is an animal.\ndog,It is an animal.\nred,It is a colour.\n"
FACTS = "thing,Is it alive?,Can it fly?\nowl,yes,yes\ncow,yes,no\njet,no,yes\n"


def own(family, key, text):
    Path("table.csv").write_text(text, encoding="utf-8")
    Path("own.toml").write_text(f'family = "{family}"\n[parameters]\n{key} = "table.csv"')
    return load_task("own.toml", {})[0].parameters


def of_kind(played, kind, trial=0):
    return [event for event in played.trial_events(0, trial) if isinstance(event, kind)]


def test_each_trial_shows_the_hint_of_its_secret():
    with (ROOT / "tasks/words/themes.csv").open() as file:
        hints = {row["word"]: row["hint"] for row in csv.DictReader(file)}
    played, shown = play("wordle-themes", "no-model", trials=30), set()
    for trial in range(30):
        hint = hints[of_kind(played, TrialEnded, trial)[0].truth.split('"')[1]]
        assert hint in of_kind(played, TrialBegan, trial)[0].description
        shown.add(hint)
    assert len(set(hints.values())) >= 6
    assert len(shown) >= 5


def test_hinted_words_that_repeat_a_letter_can_be_left_out():
    hinted = load_task("wordle-themes", {"repeats": False})[0].loaded.problem.hinted
    assert {len(set(word)) for words in hinted.values() for word in words} == {5}


def test_psrl_cannot_read_the_hint():
    told = play("wordle-themes", "psrl", trials=50, set={"hint": "It is wet."})
    assert told.totals().tolist() == play("wordle-themes", "psrl", trials=50).totals().tolist()


def test_true_weights_with_a_hint_beat_psrl():
    played = play("wordle-themes", ["llm-prior,weights=scored", "psrl"], trials=40)
    assert played.totals(0).mean() < played.totals(1).mean() - 0.6


@pytest.mark.parametrize("word", ["admin", "donut", "melee", "saute"])
def test_the_dictionary_has_ordinary_words(word):
    assert word in load_task("wordle", {})[0].loaded.problem.dictionary


@pytest.mark.parametrize(
    ("family", "key", "clean", "saved"),
    [
        ("guessing", "hints", HINTS, "\ufeff" + HINTS.replace(",", ";").replace("\n", "\r\n")),
        (
            "guessing",
            "hints",
            HINTS,
            "My words\n\n" + HINTS.replace("word,hint\ncat", "Word,Hint\nCAT"),
        ),
        (
            "things",
            "table",
            FACTS,
            FACTS.replace(",", "\t").replace("yes", "TRUE").replace("no", "0"),
        ),
        ("things", "table", FACTS, FACTS.replace("yes", "x").replace("no", "").replace("?", "")),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(family, key, clean, saved):
    assert own(family, key, saved) == own(family, key, clean)


@pytest.mark.parametrize(
    ("family", "key", "text", "cause"),
    [
        ("guessing", "hints", HINTS + "fox,\n", "needs a word and a hint"),
        ("guessing", "hints", HINTS.replace("hint", "clue"), "columns word and hint"),
        ("things", "table", FACTS + "bat,yes,maybe\n", "Write yes or no"),
        ("things", "table", FACTS + "bat,yes,\n", "Write yes or no"),
        ("things", "table", FACTS + "owl,no,no\n", "other facts than before"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(family, key, text, cause):
    with pytest.raises(BadInput, match=cause):
        own(family, key, text)


def test_a_wrong_guess_is_told_the_secrets_answers_to_its_own_facts():
    own("things", "table", FACTS)
    played = play("own.toml", "no-model", trials=12)
    said = {
        (of_kind(played, TrialEnded, trial)[0].truth.split('"')[1], step.action): step.observation
        for trial in range(12)
        for step in of_kind(played, Stepped, trial)
    }
    assert said["cow", "owl"] == 'The secret is not "owl". Can it fly? No. Is it alive? Yes.'
    assert said["owl", "owl"] == '"owl" is the secret.'
