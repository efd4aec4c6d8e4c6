from pathlib import Path

from tests.loopback import Loopback

BANDIT = (
    'family = "bandit"\nepisodes = 3\n[parameters]\nmeans = { "[b]\\u001b[2J" = 1, sure = 1 }\n'
)


def test_check_shows_each_prompt_and_a_trial_and_leaves_nothing_behind(cli):
    checked = cli("check", "lock", "--set", "length=4")
    assert checked.status == 0
    for role in ("sampler", "planner", "updater"):
        assert f"the {role}'s first prompt" in checked.out
    assert "a code of 4 different digits" in checked.out
    assert "one trial (mock, not a language model)" in checked.out
    assert "lock is valid: family guessing, 8 episodes of up to 4 steps." in checked.out
    assert not list(Path().iterdir())


def test_the_trials_numbers_are_right_and_a_users_text_stays_text(cli):
    Path("t.toml").write_text(BANDIT)
    checked = cli("check", "t.toml").out
    assert "3 steps in all: return 3, regret 0." in checked
    assert "[b][2J" in checked
    assert "\x1b" not in checked


def test_an_experiment_files_models_are_not_called(cli):
    with Loopback() as server:
        Path("e.toml").write_text(f'task = "support"\nmodels = ["{server.spec()}"]')
        checked = cli("check", "e.toml")
    assert "the judge's first prompt" in checked.out
    assert not server.requests


def test_a_game_that_the_mock_wins_at_once_still_shows_the_updaters_prompt(cli):
    task = 'family = "guessing"\n[parameters]\nsecrets = ["{}", "{}"]\nsecret = "aa"'
    shown = []
    for other in ("ab", "a0"):  # The mock's first guess is the same place in either list.
        Path("t.toml").write_text(task.format("aa", other))
        shown.append(cli("check", "t.toml").out)
    assert any("1 steps in all" in out for out in shown)
    assert all("the updater's first prompt" in out for out in shown)


def test_a_fault_that_shows_only_in_rendering_is_found(cli):
    Path("mine").mkdir()
    Path("mine/updater.jinja").write_text("{{ description }}{{ belief }}\n{{ steps[9].action }}")
    checked = cli("check", "bernoulli", "--prompts", "mine")
    assert checked.status == 2
    assert "updater.jinja, line 2: " in checked.err
