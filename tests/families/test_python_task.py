"""Tasks as Python classes, and live ones."""

import importlib
import signal
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from llmpsrl.runs.events import Stepped
from tests.playing import play, resume

COINS = '''\
class Coins:
    """Flip one of two coins."""

    actions = ["a", "b"]
    horizon = 1

    def __init__(self, rng, gap=0.5):
        self.rng, self.optimal_value = rng, 0.9
        self.chance = dict(zip(rng.permutation(self.actions), (0.9, 0.9 - gap)))

    def reset(self):
        return "Flip."

    def step(self, action):
        luck = self.rng.random()
        return f"{luck:.6f}", luck < self.chance[action], True
'''
TASK = "coins.py:Coins"


def write(source=COINS, name="coins.py"):
    Path(name).write_text(source)


def steps(played, entry=0, trial=0):
    return [moment for moment in played.trial_events(entry, trial) if isinstance(moment, Stepped)]


def test_agents_meet_the_same_instance_and_noise_and_trials_differ():
    write(COINS.replace('"Flip."', "f\"{self.chance['a']} {self.rng.random()}\""))
    played = play(TASK, ["llm-psrl", "random"], trials=2, episodes=6)
    seen = [
        [[(s.state, s.observation) for s in steps(played, e, t)] for t in (0, 1)] for e in (0, 1)
    ]
    assert seen[0] == seen[1]
    assert seen[0][0] != seen[0][1]
    assert len({state.split()[0] for state, _ in seen[0][0]}) == 1
    assert len({noise for _, noise in seen[0][0]}) == 6


def test_sync_and_async_classes_give_the_same_numbers():
    write()
    write(
        COINS.replace("def reset", "async def reset").replace("def step", "async def step"), "a.py"
    )
    sync, other = (play(task, trials=2, episodes=5).scores() for task in (TASK, "a.py:Coins"))
    np.testing.assert_array_equal(sync.reward, other.reward)


def test_regret_is_realised_or_expected_or_unknown_as_the_class_allows():
    write()
    scores = play(TASK, ["random"], trials=3, episodes=8).scores()
    np.testing.assert_allclose(scores.regret, 0.9 - scores.reward)
    assert "luck can make it negative" in " ".join(str(llmpsrl.run(TASK, trials=1)).split())
    write(COINS + "    def expected_reward(self, action): return self.chance[action]")
    scores = play(TASK, ["random"], trials=3, episodes=8, set={"gap": 0.25}).scores()
    assert set(scores.regret.round(9).flat) == {0, 0.25}
    write(COINS.replace("self.optimal_value", "_"))
    assert np.isnan(play(TASK, ["random"], trials=1).scores().regret).all()


def test_a_task_file_comes_before_what_the_class_states():
    write(COINS.replace("horizon = 1", "horizon = 1; episodes = 3; prior = 'One is fair.'"))
    text = 'family = "python"\n{}\n[parameters]\nclass = "coins.py:Coins"'
    for own, episodes, trial_events in (
        ("", 3, "Flip one of"),
        ('episodes=2\ndescription="Mine"', 2, "Mine"),
    ):
        write(text.format(own), "task.toml")
        played = play("task.toml", trials=1)
        system, user = played.calls()[0].messages
        assert (
            f"<task>\n{trial_events}" in system.text and 'The actions are "a", "b"' in system.text
        )
        assert "One is fair." in user.text
        assert len(steps(played)) == episodes


def test_an_episode_is_cut_off_at_the_horizon_and_actions_may_change():
    changing = "@property\n    def actions(self): return [str(self.n)]"
    source = f"""class Count:
    {changing}
    def __init__(self, rng, horizon): self.horizon = horizon
    def reset(self): self.n = 0
    def step(self, action): self.n += 1; return None, 1, False"""
    write(source)
    played = play("coins.py:Count", trials=1, episodes=2, set={"horizon": 3})
    assert [step.action for step in steps(played)] == list("012012")


def test_giving_no_action_never_beats_playing_where_rewards_are_costs():
    write(COINS.replace("luck < self.chance[action]", "-5").replace("rng, 0.9", "rng, -5"))
    write("def mute(messages): return ''", "mute.py")
    scores = play(TASK, ["naive"], ["python:mute.py:mute"], trials=1, episodes=2).scores()
    assert (scores.regret >= 0).all()
    write(Path("coins.py").read_text().replace("horizon = 1", "horizon = 1; worst_reward = -7"))
    scores = play(TASK, ["naive"], ["python:mute.py:mute"], trials=1, episodes=2).scores()
    assert (scores.reward.tolist(), scores.regret.tolist()) == ([[-7, -7]], [[2, 2]])


def test_an_exception_names_the_users_line_and_the_fixed_run_ends_as_a_clean_one(cli):
    write()
    clean = play(TASK, trials=3, episodes=6).scores()
    write(COINS.replace("random()\n", "random(); luck < 0.8 or {}['oops']\n"))
    stopped = cli("run", TASK, "--trials", 3, "--episodes", 6, "--out", "run")
    assert stopped.status == 3
    assert "coins.py, line 15: KeyError: 'oops'. Fix the error in your code." in stopped.err
    write()
    fixed = resume("run")
    assert not fixed.reasons
    np.testing.assert_array_equal(fixed.scores().reward, clean.reward)


def test_a_class_that_is_fixed_in_a_notebook_is_the_one_that_resumes(monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := types.ModuleType("notebook"))
    exec(COINS.replace("self.rng.random()", "1 / 0"), vars(notebook))
    stopped = play(notebook.Coins, trials=1, episodes=2)
    assert "ZeroDivisionError" in stopped.reasons[0]
    exec(COINS, vars(notebook))
    assert not resume(stopped).reasons


def test_a_task_that_no_longer_replays_stops_before_any_call():
    write(COINS.replace("random()\n", "random(); assert luck < 0.9\n"))
    stopped = play(TASK, trials=1, episodes=50)
    calls = len(stopped.calls())
    write(COINS.replace(":.6f", ":.2f"))
    assert "no longer replays" in resume(stopped).reasons[0]
    assert len(stopped.calls()) == calls > 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("], True", "]", "step must return (observation, reward, done), not ("),
        ("luck < self.chance[action]", "float('nan')", "a reward must be a finite number, not nan"),
        ("], True", "], 'no'", "done must be True or False, not 'no'"),
        (
            'actions = ["a", "b"]',
            'actions = ["a", "b"]; live = "yes?"',
            "Coins: live: Input should",
        ),
        ('return "Flip."', 'self.actions = "ab"', "actions must be a list of strings, not 'ab'"),
        ("self.rng, self", "self.live = True; self.rng, self", "live must be set on the class"),
        ("def reset", "def restart", "must be a class with a method `reset`"),
        ("self, rng, gap=0.5", "self", "needs `__init__(self, rng)`"),
        ("gap=0.5", "gap", "Coins needs a value for 'gap'"),
        ("class Coins", "class Coin", "defines no 'Coins'. Did you mean 'Coin'?"),
        ('return "Flip."', "return (", "coins.py, line 12: "),
        ('return "Flip."', "raise SystemExit", "coins.py, line 12: SystemExit."),
        ("horizon = 1", "description = property(lambda self: self.nope)", "line 5: AttributeError"),
        ("class Coins", "import llmpsrl; llmpsrl.run('lock')\nclass Coins", "when it is imported"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_class_is_named(old, new, cause, cli):
    write(COINS.replace(old, new))
    checked = cli("check", TASK)
    assert checked.status == 2
    assert cause in checked.err
    assert "resume" not in checked.err


def test_a_misspelt_parameter_and_a_missing_class_name_get_a_hint(cli):
    write()
    assert "takes no 'gpa'. Did you mean 'gap'?" in cli("run", TASK, "--set", "gpa=1").err
    assert "as in coins.py:MyTask" in cli("run", "coins.py").err


def test_what_a_task_prints_stays_out_of_the_json(cli):
    write("print('loading')\n" + COINS.replace('return "Flip."', "print('flip')"))
    assert cli("run", TASK, "--trials", 1, "--episodes", 1, "--json").json["complete"]


def test_a_class_may_lie_in_a_package_in_a_folder_with_a_comma(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (package := Path("Acme, Inc/acme_tasks")).mkdir(parents=True)
    (package / "__init__.py").write_text("GAP = 0.5")
    write("from . import GAP\n" + COINS.replace("=0.5", "=GAP"), package / "coins.py")
    importlib.invalidate_caches()
    assert not play(f"{package}/{TASK}", trials=1, episodes=1).reasons


def test_opening_a_stored_run_imports_no_users_code(cli):
    write(COINS + "class Agent:\n    def act(self, state, actions): return 'a'\n")
    write('def model(messages): return \'{"action": "a"}\'', "model.py")
    agents = ["python:coins.py:Agent", "naive"]
    played = play(TASK, agents, ["python:model.py:model"], trials=2, episodes=2)
    for name in ("coins.py", "model.py"):
        write("open('imported', 'w').close()", name)
    assert cli("report", played.folder, "--json").json["complete"]
    assert cli("report", played.folder).status == cli("list").status == 0
    assert "needs a terminal" in cli("view", played.folder).err
    assert not Path("imported").exists()


LIVE = """\
import asyncio, os, pathlib, signal

def note(text):
    with open("world.log", "a") as log:
        print(text, file=log)

def count(text):
    return pathlib.Path("world.log").read_text().split().count(text)

class Live:
    live, horizon, actions = True, 1, ["a", "b"]

    def __init__(self, rng):
        pass

    def reset(self):
        note("reset")
        return "Ready."

    async def step(self, action):
        note("step")
        number = count("step")
        await asyncio.sleep(0)
        return f"{action}{number}", 1, True

def model(messages):
    return '{"action": "a"}'
"""
LIVE_RUN = {"agents": ["naive"], "models": ["python:live.py:model"], "trials": 1, "episodes": 4}


def world_log():
    return Path("world.log").read_text().split()


def test_live_trials_run_one_at_a_time_and_rehearsals_take_no_step(cli):
    write(LIVE, "live.py")
    assert (
        cli("check", "live.py:Live").status == cli("run", "live.py:Live", "--dry-run").status == 0
    )
    assert not Path("world.log").exists()
    played = play("live.py:Live", ["llm-psrl", "random"], trials=2, episodes=2)
    order = [step.observation[1:] for t in (0, 1) for e in (0, 1) for step in steps(played, e, t)]
    assert order == list("12345678")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_live_step_that_is_killed_is_not_taken_again():
    kill = "if number == 3: os.kill(os.getpid(), signal.SIGKILL)"
    write(LIVE.replace("await asyncio.sleep(0)", kill), "live.py")
    script = f"import llmpsrl; llmpsrl.run('live.py:Live', out='run', **{LIVE_RUN})"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    played = resume("run")
    assert world_log() == ["reset", "step"] * 4
    assert played.scores().reward.tolist() == [[1, 1, 0, 1]]
    assert played.scores().abandoned.tolist() == [1]


@pytest.mark.parametrize(
    ("on_reset", "rewards"),
    [("pass", [1, 1, 1, 1]), ("self.customer = count('reset')", [1, 0, 1, 1])],
)
def test_a_live_episode_goes_on_after_a_stop_unless_its_instance_held_something(on_reset, rewards):
    source = LIVE.replace('note("reset")', f'note("reset"); {on_reset}')
    failing = "def model(messages):\n    assert count('reset') != {}"
    write(source.replace("def model(messages):", failing.format(2)), "live.py")
    stopped = play("live.py:Live", **LIVE_RUN)
    assert "AssertionError" in stopped.reasons[0]
    # A second stop must replay the first one's outcome.
    write(source + '\ndef model(messages):\n    return \'{"action": "a"}\'', "live.py")
    late = "number = count(\"step\"); assert count('reset') < 4"
    write(Path("live.py").read_text().replace('number = count("step")', late), "live.py")
    assert resume(stopped).reasons
    played = resume(stopped)
    assert played.scores().reward.tolist() == [[*rewards[:3], 0]]
    assert (world_log().count("reset"), world_log().count("step")) == (4, sum(rewards))


def test_a_replayed_live_step_tells_the_agent_the_action_that_was_really_taken():
    agent = """
class Agent:
    def act(self, state, actions): return "{}"
    def observe(self, step):
        assert step.action == step.observation[0]
        assert {}
"""
    write(LIVE + agent.format("a", "count('step') < 2"), "live.py")
    stopped = play("live.py:Live", ["python:live.py:Agent"], trials=1, episodes=4)
    write(LIVE + agent.format("b", True), "live.py")
    played = resume(stopped)
    assert not played.reasons
    assert [step.action for step in steps(played)] == list("aabb")
