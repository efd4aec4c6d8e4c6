"""Reading a model's answer out of whatever it wrote around it."""

import json
import time
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from llmpsrl.core.errors import InvalidReply
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.replies import BadReply, bare, is_looping, match_label, read_reply

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
A, B = '{"action": "A"}', '{"action": "B"}'
ANALYSIS = "<|channel|>analysis<|message|>"
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"


class Move(BaseModel):
    action: str


class Means(BaseModel):
    arm: Literal["1", "10"]
    means: list[float]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (f"```json\n{B}\n```", "B"),
        (f"It's 5\" long, so {{maybe}}: {B} from {{A, B}}.", "B"),
        (f"{A}\nNo, wait.\n{B}", "B"),
        (f'{{"action": A}} I mean {B}', "B"),
        (f'{{"action": "A"\nSorry, again: {B}', "B"),
        (f"<think>{A}</think>{B}", "B"),
        (f'{A} or {{" perhaps </think>\n{B}', "B"),
        (f'{{"action": "B", "earlier": {A}}}', "B"),
        (f"{ANALYSIS}{A}{FINAL}{B}<|return|>", "B"),
        (
            r'{"action": "\theta \to \beta(2,1), \frac{2}{3}"}',
            r"\theta \to \beta(2,1), \frac{2}{3}",
        ),
        (r'{"action": "\\theta\nnext\ttotal"}', "\\theta\nnext\ttotal"),
        ('{"action": 10}', "10"),
        ('{"action": -0.50}', "-0.50"),
        ('{"action": "one\ntwo"}', "one\ntwo"),
        ('{"action": "} \\" </think> {"}', '} " </think> {'),
    ],
)
def test_the_last_answer_counts(text, action):
    assert read_reply(text, Move).action == action


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", "empty"),
        ("I choose B.", "no JSON"),
        (f"{A}</think>", "no JSON"),
        (f"<think>{A}", "never ended"),
        (f"{ANALYSIS}Maybe {A}. No.{FINAL}I choose B.", "no JSON"),
        (f"analysisMaybe {A}. No.assistantfinalI choose B.", "no JSON"),
        (f"{ANALYSIS}Maybe {A}", "never ended"),
        (f"{A}<think>or else", "never ended"),
        (f'{A} No: {{"move": "B"}}', '"action" was missing'),
        (f'{A} No: {{"action": "B"', "malformed"),
        (f"{A} No: {{'action': 'B'}}", "malformed"),
        (f"{A} No: {{action: B}}", "malformed"),
        (f"{A} No: {{", "malformed"),
        (f'{{"action": B, "earlier": {A}}}', "malformed"),
        (f'{{"action": "B", "earlier": {A}', "malformed"),
        (f'{{"action": "B", "tried": [{A}, {A}', "malformed"),
        ('{"action": null}', "valid string"),
        ('{"action": NaN}', "valid string"),
        ('{"action": "\\ud800"}', "(?i)unicode"),
    ],
)
def test_a_bad_last_answer_never_falls_back(text, reason):
    with pytest.raises(InvalidReply, match=reason):
        read_reply(text, Move)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"arm": "1"', "The last JSON object was malformed: Expecting ',' delimiter at the end."),
        ('{"arm": x}', "The last JSON object was malformed: Expecting value near `x}`."),
        ('{"means": 1}', 'The key "arm" was missing. "means": Input should be a valid list.'),
    ],
)
def test_the_shipped_reasons_are_those_that_stored_runs_hold(text, reason):
    with pytest.raises(BadReply) as error:
        read_reply(text, Means)
    assert error.value.worded(Prompts({})) == str(error.value) == reason


def test_numbers_stay_numbers_beside_one_read_as_text():
    assert read_reply('{"arm": 10, "means": [0.5, 1]}', Means) == Means(arm="10", means=[0.5, 1])
    with pytest.raises(InvalidReply, match=r'^"means\.0"'):
        read_reply('{"arm": 10, "means": ["high"]}', Means)


@pytest.mark.parametrize("number", ["NaN", '"nan"', "-Infinity", "1e999"])
def test_a_number_must_be_finite(number):
    with pytest.raises(InvalidReply, match="finite"):
        read_reply(f'{{"arm": "1", "means": [{number}]}}', Means)


@pytest.mark.parametrize(
    "piece", ["{", '{"a":', '{"a":[', '{"', "{a", "{ ", '{"a" x}', '\\"', "<think>", "9", " "]
)
def test_a_huge_repetitive_reply_is_refused_quickly(piece):
    started = time.process_time()
    with pytest.raises(InvalidReply) as error:
        read_reply('{"action":' + piece * 40_000, Move)
    assert time.process_time() - started < 2
    assert len(str(error.value)) < 300


@quick
@given(st.text(), st.text(), st.text(st.characters(exclude_characters="{<")))
def test_an_answer_survives_any_thinking_and_prose(action, thinking, prose):
    answer = json.dumps({"action": action})
    text = f"{thinking}{A}</think>{prose}{A}{prose}{answer}{prose}"
    assert read_reply(text, Move).action == action


@quick
@given(st.text(), st.data())
def test_an_answer_cut_anywhere_is_invalid(action, data):
    answer = json.dumps({"action": action})
    cut = data.draw(st.integers(1, len(answer) - 1))
    with pytest.raises(InvalidReply):
        read_reply(f"{A} Rather: {answer[:cut]}", Move)


@pytest.mark.parametrize(
    "text", ["B", "**B**", "b.", " B ", '"b"', "**B.**", "`B`.", "\u201cB\u201d"]
)
def test_decoration_does_not_change_a_label(text):
    assert match_label(text, ["A", "B", "C"]) == 1
    assert bare(text).upper() == "B"


def test_numbers_match_whole():
    arms = [str(arm) for arm in range(1, 11)]
    assert [match_label(text, arms) for text in ("10", "1", "1.")] == [9, 0, 0]
    for text in ("-1", "11", "0", ".1", "1 0", "1 or 2", "", "**"):
        with pytest.raises(InvalidReply, match="not one of the choices: 1, 2, 3"):
            match_label(text, arms)


def test_the_strictest_reading_wins_and_a_tie_is_invalid():
    labels = ["go", "GO", "*"]
    assert [match_label(text, labels) for text in ("GO", "**GO**", "go.", " * ")] == [1, 1, 0, 2]
    with pytest.raises(InvalidReply, match="more than one"):
        match_label("Go", labels)


@quick
@given(st.lists(st.text(min_size=1), min_size=1, max_size=5, unique=True))
def test_every_label_matches_itself(labels):
    assert [match_label(label, labels) for label in labels] == list(range(len(labels)))


@pytest.mark.parametrize(
    ("text", "room", "looping"),
    [
        ('{"belief": "It is ' + "aea5e, aea5a, ae5a, " * 25 + "ae", 0, True),
        ('{"action": "A"' + " \n" * 200, 0, True),
        ('{"belief": "' + "".join(f"Arm {arm} is unknown. " for arm in range(100)), 0, False),
        ('{"belief": "' + "Very " * 20, 0, False),
        ('{"weights": [' + "0.0, " * 150, 400, False),
        ("<think>" + "Hmm. " * 500, 0, False),
    ],
    ids=range(6),
)
def test_a_loop_is_one_passage_over_and_over_in_the_answer(text, room, looping):
    assert is_looping(text, room) == looping
