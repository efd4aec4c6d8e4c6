"""Tasks with a finite set of hypotheses, and their text form."""

import json
from pathlib import Path

import numpy as np
import pytest

from llmpsrl import BadInput, run
from llmpsrl.families.task import load_task
from llmpsrl.runs.events import Noted, TrialBegan
from tests.playing import play, standard_error

TABLE = """
family = "finite"
{belief}
[parameters]
actions = ["left", "right", "peek"]
rewards = {{ red = [1, 0, -0.25], blue = [0, 1, -0.5], grey = [0, 0, 0] }}
weights = {{ red = 6, blue = 3, grey = 1 }}
"""


def own_task(belief=""):
    Path("own.toml").write_text(TABLE.format(belief=belief))
    return "own.toml"


def test_the_shipped_tables():
    informative = load_task("informative", {"arms": 2})[0].loaded.problem
    assert informative.actions == ("0", "1", "2")
    assert informative.rewards.tolist() == [[1 / 4, 1, 0], [1 / 8, 0, 1]]
    sparse = load_task("sparse-linear", {"d": 3})[0].loaded.problem
    assert sparse.actions == ("1", "2", "3", "1+2", "1+3", "2+3", "1+2+3")
    assert sparse.rewards[2].tolist() == [0, 0, 1, 0, 1 / 2, 1 / 2, 1 / 3]


def test_the_truth_and_psrl_s_first_draw_both_follow_the_weights():
    played = play(own_task(), ["greedy", "psrl"], trials=3000, episodes=1)
    for entry, expected in enumerate([0.6, 0.6 * 0.6 + 0.3 * 0.3 + 0.1 / 3 * (0.9 - 0.3)]):
        rewards = played.scores(entry).reward[:, 0]
        assert abs(rewards.mean() - expected) < 3.5 * standard_error(rewards)


def test_a_setting_tests_exploration_if_greedy_loses_to_ids_and_not_only_to_psrl():
    def warnings(arms):
        return " ".join(run("informative", "naive", trials=1, episodes=6, set={"arms": arms}).notes)

    assert "greedy does as well" not in warnings(6)
    assert "greedy does as well as ids" in warnings(2)


def test_a_model_is_shown_the_table_and_the_prior():
    played = play(own_task(), "llm-psrl", trials=1, episodes=1)
    (began,) = played.of_kind(TrialBegan)
    assert 'If "blue": "right" pays 1. "peek" pays -0.5.\n' in began.description
    assert 'If "grey": nothing pays.\n' in began.description
    assert '"blue": 0.3\n"grey": 0.1\n"red": 0.6' in played.calls()[0].messages[1].text


@pytest.mark.parametrize("agent", ["llm-psrl", "llm-psrl-guided", "llm-psrl,sampler=exact"])
def test_on_the_mock_psrl_never_repeats_a_refuted_hypothesis(agent):
    played = play("informative", agent, trials=6, episodes=5, set={"arms": 4})
    for trial in range(6):
        trial_events = played.trial_events(trial=trial)
        drawn = [n.text for n in trial_events if isinstance(n, Noted) and n.topic == "hypothesis"]
        wrong = drawn[: int(played.totals()[trial])]
        assert len(set(wrong)) == len(wrong)
        assert set(drawn[len(wrong) :]) == {trial_events[-1].truth}
        assert {call.fault for call in played.calls(trial=trial)} == {None}


def test_a_stated_belief_is_drawn_from_and_given_up_once_refuted():
    task = own_task("belief = 'candidate \"Grey\": 1'")
    played = play(task, "llm-psrl-guided", trials=4, episodes=6)
    notes = [note for note in played.of_kind(Noted) if note.entry == 0]
    first = [note.text for note in notes if (note.topic, note.episode) == ("hypothesis", 0)]
    assert first == ['The true hypothesis is "grey".'] * 4
    assert np.count_nonzero(played.scores().regret[:, 0])
    assert (played.scores().regret[:, -1] == 0).all()


def test_a_hypothesis_that_the_task_lacks_is_asked_for_again():
    def model(request):
        named = "green" if request.place.attempt == 0 else "RED"
        return json.dumps({"hypothesis": named})

    calls = play(own_task(), "llm-psrl,planner=exact", model, trials=1, episodes=1).calls()
    assert [call.fault for call in calls] == [
        '"green" is not one of the choices: blue, grey, red.',
        None,
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": ["left", "right"]}, "'red' has 3 rewards. Give one for each of the 2"),
        ({"actions": ["left", "Left ", "peek"]}, "'left' is named twice"),
        ({"weights": {"red": 1, "green": 1}}, "weights names 'green'"),
        ({"weights": {"red": 1}}, "'blue' has no weight"),
        ({"weights": {"red": 0, "blue": 1, "grey": 1}}, "weights.red"),
    ],
)
def test_a_faulty_table_names_its_fault(changes, message):
    with pytest.raises(BadInput, match=message):
        load_task(own_task(), changes)
