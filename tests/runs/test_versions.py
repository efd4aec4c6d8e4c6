"""Different versions of a user's code are never taken for one, and a label is not a version."""

import sys
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.core.errors import BadInput
from llmpsrl.core.fingerprint import fingerprint
from tests.playing import play, resume

CODE = """
from settings import PAY

STEP = 1
UNUSED = 1


def double(number):
    return 2 * number


class Task:
    "Pick one."
    actions = ["a", "b"]

    def __init__(self, rng):
        self.rng = rng

    def reset(self):
        return "Pick."

    def step(self, action):
        return "Done.", PAY * double(STEP) * self.rng.random(), True


class Agent:
    def act(self, state, actions):
        return "a"


def actor(actions):
    return "b"


if __name__ == "__main__":
    STEP = 5
"""


@pytest.fixture
def edit(monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "settings", raising=False)
    Path("settings.py").write_text("PAY = 1")
    Path("own.py").write_text(CODE)

    def edit(old, new, file="own.py"):
        assert old in Path(file).read_text()
        Path(file).write_text(Path(file).read_text().replace(old, new))

    yield edit
    sys.modules.pop("settings", None)


def run(agent="random", **options):
    return play("own.py:Task", agent, **{"trials": 3, "episodes": 2, **options})


@pytest.mark.parametrize(
    ("change", "matters"),
    [
        (("PAY *", "10 * PAY *"), True),
        (("2 * number", "3 * number"), True),
        (("STEP = 1", "STEP = 2"), True),
        (("def actor", "Task.actions = []\ndef actor"), True),
        (("1", "10", "settings.py"), True),
        (("def actor", "Task.actions.append('c')\ndef actor"), True),
        (("def actor", "Task.actions[0] = 'c'\ndef actor"), True),
        (("UNUSED = 1", "UNUSED = 2"), False),
        (("STEP = 5", "STEP = 6"), False),
        (('return "a"', 'return "b"'), False),
        (("2 * number", "(2*number)  # Twice."), False),
    ],
)
def test_only_an_edit_that_the_code_depends_on_changes_its_fingerprint(edit, change, matters):
    reference = [f"{Path('own.py').resolve()}:Task"]
    before = fingerprint(reference)
    edit(*change)
    assert (fingerprint(reference) != before) == matters


def test_an_edited_task_is_neither_joined_nor_resumed(edit):
    before = run()
    edit("PAY *", "10 * PAY *")
    with pytest.raises(BadInput, match="differ \\(in the task's code"):
        llmpsrl.report(before.folder, run("naive").folder)
    with pytest.raises(BadInput, match="code of the task has changed"):
        resume(before, trials=6)
    edit("10 * PAY *", "PAY *")
    assert resume(before, trials=6).reasons == []


@pytest.mark.parametrize(
    ("agent", "old"),
    [("python:own.py:Agent", '"a"'), ("naive,actor=python:own.py:actor", '"b"')],
)
def test_an_edited_agent_or_role_is_another_entry(edit, agent, old):
    before = run(agent)
    assert len(llmpsrl.report(before.folder, run(agent, seed=1).folder).results) == 1
    edit(f"return {old}", f"return {old}.strip()")
    assert len(llmpsrl.report(before.folder, run(agent, seed=1).folder).results) == 2
    with pytest.raises(BadInput, match="two versions must not be mixed"):
        resume(before, trials=6)


def test_an_error_can_be_fixed_and_the_report_says_so(edit):
    edit("self.rng = rng", "self.rng = rng; Task.made += 1; assert Task.made < 3")
    edit('    actions = ["a", "b"]', '    actions = ["a", "b"]; made = 0')
    stopped = run(concurrency=1)
    assert "AssertionError" in stopped.reasons[0]
    edit("; assert Task.made < 3", "")
    assert resume(stopped).reasons == []
    assert "edited after an error" in " ".join(llmpsrl.report(stopped.folder).warnings)


def test_two_lambdas_are_two_models():
    runs = [play("lock", "naive", lambda: "1", trials=1, episodes=1) for _ in range(2)]
    assert len(llmpsrl.report(*(each.folder for each in runs)).results) == 2


def test_a_label_or_a_price_changes_no_number():
    models = ["mock", "mock,label=X", "mock,price=0/0"]
    runs = [play("riverswim", "llm-psrl", model, trials=2, episodes=4) for model in models]
    assert len({tuple(each.totals()) for each in runs}) == 1
    assert len(llmpsrl.report(*(each.folder for each in runs)).results) == 1


def test_entries_share_the_draws_that_code_makes():
    models = ["mock,label=A", "mock,label=B"]
    report = llmpsrl.run("riverswim", "llm-psrl-guided", models=models, trials=3, episodes=6)
    first, second, control = report.results
    assert first.totals.tolist() == second.totals.tolist() == control.totals.tolist()
    assert first.totals.std() > 0
