from pathlib import Path

import pytest

from llmpsrl.families.catalog import PARAMETERS
from llmpsrl.llm.prompts.templates import Prompts

FAMILIES = [pytest.param(name, marks=[pytest.mark.gym] * (name == "gym")) for name in PARAMETERS]
SMALL = ("--trials", 1, "--episodes", 2, "--json")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_task_runs_at_once_with_any_agent(family, cli):
    assert "llmpsrl run 'my task'" in cli("new", "my task", "--family", family).out
    assert "Edited templates: none." in cli("check", "my task").out
    for agents in ((), ("-a", "naive"), ("-a", "llm-psrl-guided")):
        assert cli("run", "my task", *agents, *SMALL).json["complete"]


def test_unedited_copies_change_nothing_and_an_edit_is_used(cli):
    cli("new", "mine", "--prompts-of", "naive", "--prompts-of", "llm-psrl")
    prompts = Prompts.shipped().overridden(Path("mine/prompts"))
    assert prompts.digest == Prompts.shipped().digest
    assert "naive/actor" in prompts.files
    assert cli("run", "mine", "-a", "psrl", *SMALL).status == 0
    with Path("mine/prompts/llm-psrl/sampler.jinja").open("a") as sampler:
        sampler.write("Be bold.")
    checked = cli("check", "mine").out
    assert "Be bold." in checked
    assert f"Edited templates: {Path('mine/prompts/llm-psrl/sampler.jinja').resolve()}." in checked


@pytest.mark.parametrize(
    "taken", ["mine/task.toml", "mine/prompts/llm-psrl/updater.jinja", "mine.toml", "mine"]
)
def test_nothing_is_overwritten_or_half_written(taken, cli):
    Path(taken).parent.mkdir(parents=True, exist_ok=True)
    Path(taken).write_text("My work.")
    before = files()
    assert cli("new", "mine").status == 2
    assert files() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Wordle"], "is the name of a shipped task"),
        (["mine", "--family", "bandits"], "Did you mean 'bandit'?"),
        (["mine", "--prompts-of", "reflection"], "Did you mean 'reflexion'?"),
    ],
)
def test_a_wrong_name_writes_nothing(arguments, cause, cli):
    refused = cli("new", *arguments)
    assert refused.status == 2
    assert cause in refused.err
    assert not files()
