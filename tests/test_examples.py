"""Every command in the index of `examples/` runs."""

import re
from pathlib import Path

import pytest

import llmpsrl
from tests.playing import play
from tests.snippets import EPISODES, ROOT, run_line, set_stage

INDEX = (ROOT / "examples" / "README.md").read_text(encoding="utf-8")
COMMANDS = [
    pytest.param(command, marks=[pytest.mark.gym] * ("extra `gym`" in what))
    for what, command in re.findall(r"(?m)^\| (\[.*) \| `(.*)` \|$", INDEX)
]


@pytest.fixture(autouse=True)
def _in_a_copy(monkeypatch):
    set_stage(monkeypatch)
    monkeypatch.chdir("examples")


@pytest.mark.parametrize("command", COMMANDS)
def test_an_example_runs_with_no_bad_reply(command, cli):
    assert run_line(command, cli) == "ran"
    for run in Path("runs").glob("*"):
        report = llmpsrl.report(run).to_json()
        assert report["complete"]
        assert not any(result["invalid_replies"] for result in report["results"])


def test_the_index_links_to_every_example():
    linked = {link.partition("/")[0] for link in re.findall(r"\]\((\w.*?)\)", INDEX)}
    assert linked == {path.name for path in Path().iterdir()} - {"README.md", "__pycache__"}


def test_the_own_loop_goes_on_the_next_day_and_counts_its_history_once(cli, capsys):
    run_line("python own_loop.py", cli)
    run_line("python own_loop.py", cli)
    assert re.findall(r"Observations: (\d+)", capsys.readouterr().out) == ["4", "7"]


def test_the_live_task_sends_one_message_an_episode_and_none_when_checked(cli):
    assert cli("check", "reminders.py:Reminders").status == 0
    assert not Path("outbox.txt").exists()
    play("reminders.py:Reminders", trials=1)
    assert len(Path("outbox.txt").read_text().split()) == EPISODES
