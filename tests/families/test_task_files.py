"""Tasks in TOML alone: what people save gives the clean file's result, or names the cause."""

import time
import tomllib
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from llmpsrl import BadInput
from llmpsrl.core.toml import locate
from llmpsrl.families.task import load_task
from llmpsrl.runs.config.run_config import make_config
from tests.playing import play

BANDIT = """family = "bandit"
description = "Pick a café. The means = secret."
[parameters]
rewards = "bernoulli"
means = { north = 0.1, south = 0.9, west = 0.5 }
"""
MOVES = [
    '{ state = "low", action = "wait", to = "low", reward = 0.1 }',
    '{ state = "low", action = "climb", to = { high = 0.5, low = 0.5 } }',
    '{ state = "high", action = "wait", to = "high", reward = 1 }',
    '{ state = "high", action = "climb", to = "out", reward_on = { out = -1 } }',
]
TABLE = (
    """family = "tabular"
[parameters]
states = ["low", "high", "out"]
actions = ["wait", "climb"]
terminal = ["out"]
horizon = 3
moves = [
"""
    + "".join(f"  {move},\n" for move in MOVES)
    + "]\n"
)
WORDS = "bären\ngröße\nvogel\nblume\n"
GUESSING = 'family = "guessing"\n[parameters]\nsecrets = "words.txt"\n'


def save(text, name="task.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def regret(text, agent="psrl"):
    return play(save(text), [agent], trials=8, episodes=5).scores().regret


def fault(text, **overrides):
    with pytest.raises(BadInput) as error:
        load_task(save(text), overrides)[0].loaded  # noqa: B018
    return str(error.value)


@pytest.mark.parametrize(
    ("clean", "saved"),
    [
        (BANDIT, on_windows(BANDIT.replace("\n", "\n\n"))),
        (BANDIT, BANDIT.replace("bandit", "Bandit").replace("bernoulli", "Bernoulli")),
        (BANDIT, BANDIT.replace("north = 0.1, south = 0.9", "south = 0.9, north = 0.1")),
        (TABLE, on_windows(TABLE)),
        (TABLE, TABLE.replace('state = "low"', 'state = "LOW "').replace("{ high", "{ High")),
        (TABLE, TABLE.replace("high = 0.5, low = 0.5", "low = 0.5, high = 0.5")),
        (TABLE, TABLE.replace(MOVES[1], f"{MOVES[1]}, {MOVES[1]}")),
        (
            TABLE,
            TABLE.replace('"high", "out"]', '"high", "Low", "out"]').replace('["out"]', '"out"'),
        ),
    ],
    ids=range(8),
)
def test_a_task_file_as_people_save_it_gives_the_clean_files_result(clean, saved):
    assert saved != clean
    expected = regret(clean)
    assert expected.any()
    np.testing.assert_array_equal(regret(saved), expected)


def test_a_tables_regret_is_that_of_its_values_worked_by_hand():
    # Climbing first is worth 0.5 * 2 + 0.5 * (0.5 * 1 + 0.5 * 0.1), and waiting throughout 0.3.
    Path("wait.py").write_text("class Wait:\n    def act(self, state, actions): return 'wait'")
    np.testing.assert_allclose(regret(TABLE, "python:wait.py:Wait"), 1.275 - 0.3)
    assert not regret(TABLE, "oracle").any()


def test_an_arms_name_stays_with_its_mean_in_every_trial():
    Path("west.py").write_text("class West:\n    def act(self, state, actions): return 'west'")
    listed = BANDIT.partition("means = {")[0] + 'arms = ["west", "b"]\nmeans = [0.5, 0.9]'
    for text in (BANDIT, listed):
        np.testing.assert_allclose(regret(text, "python:west.py:West"), 0.4)


@pytest.mark.parametrize(
    "saved",
    [
        on_windows(WORDS),
        "Bären\n\n  GRÖßE \nVogel\nvogel\nBlume",
        unicodedata.normalize("NFD", WORDS),
        '# Meine Wörter\n"blume";\n"vogel";\nbären, größe\t\n',
        WORDS.replace("\n", "\r"),
        on_windows("bären\ngröße\n") + on_windows("vogel\nblume\n"),
    ],
    ids=range(6),
)
def test_a_word_list_as_people_save_it_gives_the_same_words(saved):
    save(saved, "words.txt")
    task, _ = load_task(save(GUESSING), {})
    assert task.parameters["secrets"] == ["blume", "bären", "größe", "vogel"]
    assert task.loaded.problem.alphabet == "abcdefghijklmnopqrstuvwxyzßäö"


def test_codes_keep_their_leading_zeros_and_a_length_filters_a_dictionary():
    save("0042\n9911\n", "words.txt")
    assert load_task(save(GUESSING), {})[0].loaded.problem.words.tolist() == ["0042", "9911"]
    save("a\nAbe's\nabout\nabove\nabsolute\n", "words.txt")
    assert load_task("task.toml", {"length": 5})[0].parameters["secrets"] == ["about", "above"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("\n\n# None yet.\n", "words.txt holds no words"),
        ("word\n" + WORDS, "words.txt, line 1: 'word' has 4 symbols where most have 5"),
        (WORDS + "can't\n", "words.txt, line 5: 'can't' is not just letters and digits"),
        ("vogel,12345\nblume,67890\n", "line 1: '12345' is a number among words"),
    ],
)
def test_a_faulty_word_list_names_its_line(words, cause):
    save(words, "words.txt")
    assert cause in fault(GUESSING)


def test_a_file_in_another_encoding_is_refused_and_not_guessed_at():
    Path("words.txt").write_bytes(WORDS.encode("cp1252"))
    assert "words.txt is not UTF-8" in fault(GUESSING)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("famly = 'bandit'", "task.toml, line 1: unknown key 'famly'. Did you mean 'family'?"),
        (BANDIT + "prior_alfa = 2", "line 6: unknown key 'prior_alfa'. Did you mean 'prior_alpha'"),
        (BANDIT + "episodes = 5", "line 6: 'episodes' is not a parameter. Move it above"),
        (BANDIT.replace("[parameters]\n", ""), "line 3: 'rewards' belongs under [parameters]"),
        (BANDIT.replace("0.9", "'90%'"), "line 5: means: 'south' has '90%'"),
        (BANDIT.replace("0.9", "90"), "the mean 90 is no probability"),
        (BANDIT.replace("0.9", "90").replace("bernoulli", "gaussian"), "far outside the prior"),
        (BANDIT.replace("0.9", "nan"), "line 5: means: give a list of numbers"),
        (BANDIT.replace("west", "North"), "the arm 'north' is named twice"),
        (BANDIT + "noise = 2", 'noise applies only with rewards = "gaussian"'),
        (BANDIT + "prior_beta = 0,5", "Write decimals with a point"),
        (BANDIT.replace("south", "süd"), "Put quotes around the key"),
        ('family = "bandit"\n[parameters]\nmeans = []', "there must be 2 to 10,000 arms, not 0"),
        ("family = “bandit”", "Use straight quotes"),
        (GUESSING.replace("words", "C:\\Users\\words"), "Write a path with /"),
        (GUESSING.replace('"words.txt"', "[]"), "The list 'secrets' holds no words"),
        (GUESSING, "Cannot read words.txt"),
        ('family = "guessing"\n[parameters]\nalphabet = ["red", "green"]', "one letter or digit"),
        (
            TABLE.replace("high = 0.5", "high = 0.4"),
            "action 'climb'): the probabilities sum to 0.9",
        ),
        (TABLE.replace("high = 0.5", "hihg = 0.5"), "among the states. Did you mean 'high'?"),
        (TABLE.replace(MOVES[2] + ",", ""), "no move says what 'wait' does in state 'high'"),
        (TABLE.replace("reward = 1 ", "rewrd = 1 "), "line 10: unknown key 'moves.3.rewrd'. Did"),
        (TABLE.replace(', to = "high"', ""), "line 10: the key 'moves.3.to' is missing"),
        (TABLE.replace("{ out = -1", "{ low = -1"), "names 'low', which is not in `to`"),
        (TABLE.replace(MOVES[2], MOVES[2].replace("high", "low")), "contradicts an earlier move"),
        (
            TABLE.replace('["low", "high", "out"]', "[]"),
            "line 3: states: List should have at least",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_task_file_names_the_place_and_the_cause(text, cause):
    assert cause in fault(text)


def test_a_faulty_override_is_not_blamed_on_the_file():
    assert fault(BANDIT, mean=[0.1]) == "--set: unknown key 'mean'. Did you mean 'means'?"


@pytest.mark.parametrize(
    ("task", "overrides", "cause"),
    [
        (
            "lock",
            {"length": 12, "repeats": True},
            "1,000,000,000,000 possible secrets are too many",
        ),
        ("riverswim", {"states": 1000, "horizon": 10_000}, "too many to solve exactly"),
        ("riverswim", {"states": 10**9}, "less than or equal to 1000"),
        ("deepsea", {"size": 10**4}, "less than or equal to 44"),
        ("bernoulli", {"means": "uniform", "arms": 10**9}, "2 to 10,000 arms"),
        ("task.toml", {"states": [str(n) for n in range(50_000)]}, "too many to solve exactly"),
    ],
    ids=range(6),
)
def test_a_task_too_large_to_solve_is_refused_at_once(task, overrides, cause):
    save(TABLE)
    started = time.process_time()
    with pytest.raises(BadInput, match=cause):
        play(task, ["psrl"], set=overrides)
    assert time.process_time() - started < 1
    assert not Path("runs").exists()


def test_paths_start_from_the_file_that_names_them():
    save(WORDS, "mine/words.txt")
    save(GUESSING.replace("words.txt", ".\\\\words.txt"), "mine/task.toml")
    save(on_windows('task = "task.toml"\njudge_model = "python:a.py:f"\n'), "mine/plan.toml")
    plan = make_config("mine/plan.toml", {})
    task, _ = load_task(plan.task, {})
    assert (task.name, len(task.parameters["secrets"])) == ("mine", 4)
    assert plan.judge_model == f"python:{Path('mine/a.py').resolve()}:f"
    with pytest.raises(BadInput, match="the key 'task' is missing"):
        make_config(save('agents = ["psrl"]'), {})


@settings(derandomize=True, max_examples=60, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.text('ab="\\\n#[].{}, ', max_size=30), st.sampled_from(["key", '"key"', "'key' "]))
def test_a_key_is_found_on_its_line_whatever_the_text_above_it(trial_events, key):
    above = f"story = '''{trial_events}\nkey = 0\n'''\n[table]\n"
    save(text := f"{above}{key}= 1\n")
    assert tomllib.loads(text)["table"] == {"key": 1}
    line = above.count("\n") + 1
    assert locate(Path("task.toml"), ["table", "key"]) == f"task.toml, line {line}"
