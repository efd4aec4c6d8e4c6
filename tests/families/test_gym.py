import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from llmpsrl import BadInput
from llmpsrl.runs.events import Stepped
from tests.playing import play, standard_error

LAKE = ["SFFF", "FHFH", "FFFH", "HFFG"]
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


def run(agents, trials=2, episodes=2, **parameters):
    Path("gym.toml").write_text('family = "gym"')
    return play("gym.toml", agents, trials=trials, episodes=episodes, set=parameters)


@cache
def chance_of_goal(row, column, steps, actions):
    """From FrozenLake's rules as its page states them, with no use of its table."""
    if LAKE[row][column] in "GH" or steps == 0:
        return float(LAKE[row][column] == "G")

    def after(way):
        down, right = MOVES[way % 4]
        cell = min(3, max(0, row + down)), min(3, max(0, column + right))
        return chance_of_goal(*cell, steps - 1, actions)

    return max((after(a - 1) + after(a) + after(a + 1)) / 3 for a in actions)


@pytest.mark.gym
def test_frozen_lakes_regret_matches_an_independent_calculation():
    best, down = chance_of_goal(0, 0, 20, (0, 1, 2, 3)), chance_of_goal(0, 0, 20, (1,))
    Path("down.py").write_text("class Down:\n    def act(self, state, actions): return '1'")
    played = run(["python:down.py:Down"], 1, 400, id="FrozenLake-v1", horizon=20)
    regret = played.scores().regret[0]
    assert abs(regret.mean() - (best - down)) < 4 * standard_error(regret) < 0.03

    def gap(step):
        (row, column), left = divmod(step.sketch["from"], 4), 20 - step.step
        cells = ((row + MOVES[way][0], column + MOVES[way][1]) for way in (0, 1, 2))
        onward = [chance_of_goal(*np.clip(cell, 0, 3), left - 1, (0, 1, 2, 3)) for cell in cells]
        return chance_of_goal(row, column, left, (0, 1, 2, 3)) - sum(onward) / 3

    steps = [moment for moment in played.trial_events() if isinstance(moment, Stepped)]
    np.testing.assert_allclose([step.regret for step in steps], list(map(gap, steps)), atol=1e-12)
    oracle = run(["oracle"], 1000, 10, id="FrozenLake-v1", horizon=20).scores()
    assert not oracle.regret.any()
    assert abs(oracle.reward.mean() - best) < 4 * standard_error(oracle.reward.ravel())


@pytest.mark.gym
def test_cliff_walkings_best_path_has_thirteen_steps():
    assert (run(["oracle"], id="CliffWalking-v1", horizon=30).scores().reward == -13).all()


@pytest.mark.gym
def test_an_environment_without_a_table_is_played_as_text_and_paired():
    played = run(["llm-psrl", "random"], id="CartPole-v1", horizon=3, actions=["left", "right"])
    first = [
        next(m for m in played.trial_events(entry) if isinstance(m, Stepped)) for entry in (0, 1)
    ]
    assert first[0].state == first[1].state
    assert len(first[0].state.split(",")) == 4
    assert np.isnan(played.scores().regret).all()
    assert (played.scores().reward == 3).all()


@pytest.mark.gym
@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"id": "Pendulum-v1"}, "they must be Discrete"),
        ({"id": "FrozenLak-v1"}, "Did you mean: `FrozenLake`"),
        ({"id": "FrozenLake-v1", "slippery": False}, "unexpected keyword argument 'slippery'"),
        ({"id": "FrozenLake-v1", "actions": ["a", "b"]}, "has 4 actions, but 2 are named"),
        ({"id": "FrozenLake-v1", "horizon": 101}, "ends after 100 steps"),
        ({"id": "FrozenLake-v1", "map_name": None}, "different each time it is made"),
        ({"id": "FrozenLake-v1", "desc": ["S" + "F" * 39] + ["F" * 40] * 39}, "too many to solve"),
        ({"id": "CliffWalking-v1"}, "Set `horizon`"),
    ],
)
def test_an_environment_that_cannot_be_played_names_the_cause(parameters, cause):
    with pytest.raises(BadInput, match=cause):
        run(["random"], **parameters)


def test_a_missing_gymnasium_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(BadInput, match="needs the extra 'gym'"):
        run(["random"], id="FrozenLake-v1")
