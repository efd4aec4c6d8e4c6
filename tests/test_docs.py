"""The README and the docs say what the package does. `tests/snippets.py` has the convention."""

import re
import tomllib

import pytest

from llmpsrl.explorer import explorer
from llmpsrl.families.catalog import FAMILIES
from llmpsrl.families.task import TaskFile, shipped_tasks
from llmpsrl.llm.prompts.checks import declared
from llmpsrl.llm.prompts.templates import Prompts
from tests.snippets import ROOT, run_page, set_stage

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their commands take hours, or need a terminal or a cluster.
NOTHING_TO_RUN = {
    "agents",
    "architecture",
    "cluster",
    "model-card",
    "performance",
    "reliability",
    "results",
    "tui",
}
NEED_EXTRAS = ["contextual", "neural", "python-tasks"]


@pytest.fixture(autouse=True)
def _stage(monkeypatch):
    set_stage(monkeypatch)
    yield
    for left_open in list(explorer._folders.values()):
        left_open.close()


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def rows(text):
    """The names in backticks in each cell of each row of the tables."""
    lines = (line for line in text.split("\n") if line.startswith("| `"))
    return [[re.findall(r"`(.+?)`", cell) for cell in line.split("|")[1:]] for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_snippets_run(page, cli):
    counts = run_page(page, cli)
    assert bool(counts["ran"] + counts["extra"]) == (page.stem not in NOTHING_TO_RUN)
    assert not counts["extra"] or page.stem in NEED_EXTRAS


@pytest.mark.gym
@pytest.mark.neural
@pytest.mark.datasets
@pytest.mark.parametrize("name", NEED_EXTRAS)
def test_snippets_that_need_an_extra_run_with_it(name, cli):
    assert run_page(ROOT / "docs" / f"{name}.md", cli).keys() - {"checked"} == {"ran"}


@pytest.mark.parametrize(
    "snippet",
    [
        "```sh\nllmpsrl run lokc\n```",
        "```sh\nllmpsrl report missing\n```",
        "```console\n$ llmpsrl run lock \\\n  -m openai:gpt-6-luna,efort=low\n```",
        "```\nllmpsrl resume RUN --max-costs 3\n```",
        "1. Then:\n   ```python\n   import llmpsrl\n   llmpsrl.runn\n   ```",
        "```toml\n# a.toml\nfamily = 'bandti'\n```\n```sh\nllmpsrl check a.toml\n```",
    ],
)
def test_a_wrong_snippet_fails(snippet, cli, tmp_path):
    (page := tmp_path / "page.md").write_text(snippet)
    with pytest.raises((pytest.fail.Exception, AssertionError, AttributeError)):
        run_page(page, cli)


def test_only_what_can_run_is_run(cli, tmp_path):
    (page := tmp_path / "page.md").write_text(
        "<!-- not run -->\n```python\n1 / 0\n```\n"
        "```text\nllmpsrl run lokc\n```\n"
        "```sh\npip install .\nllmpsrl report RUN --json\nllmpsrl list  # This one.\n```"
    )
    assert run_page(page, cli) == {"ran": 1, "checked": 1}


@pytest.mark.gym
def test_the_documented_gymnasium_task_runs(cli):
    run_page(ROOT / "docs" / "python-tasks.md", cli)
    assert (
        cli("run", "lake.toml", "-a", "oracle", "--json").json["results"][0]["regret"]["mean"] == 0
    )


def test_the_documented_variables_are_those_that_the_templates_declare():
    documented = {
        row[0][0]: (row[1], row[2])
        for row in rows(read("prompts.md"))
        if "/" in row[0][0] and row[2]
    }
    assert documented == {
        name: (declared(source, "needs"), declared(source, "offers"))
        for name, source in Prompts.shipped().sources.items()
        if declared(source, "needs")
    }


@pytest.mark.parametrize("family", ["bandit", "tabular", "guessing", "simulated"])
def test_the_documented_parameters_are_the_familys(family):
    section = read("tasks.md").partition(f"## `{family}`")[2].partition("\n## ")[0]
    assert {name for row in rows(section) for name in row[0]} == set(
        FAMILIES[family].parameters.model_fields
    )


@pytest.mark.parametrize(
    ("family", "heading"),
    [("contextual", "Synthetic tasks"), ("classification", "A labelled table")],
)
def test_the_documented_contextual_parameters_are_the_familys(family, heading):
    table = read("contextual.md").partition(heading)[2].partition("| Parameter")[2].split("\n\n")[0]
    assert {row[0][0] for row in rows(table)} == set(FAMILIES[family].parameters.model_fields)


def test_the_documented_keys_are_a_task_files():
    section = read("tasks.md").partition("## The file")[2].partition("\n## ")[0]
    assert {row[0][0].strip("[]") for row in rows(section)} == set(TaskFile.model_fields)


def test_every_shipped_task_is_documented_with_its_episodes():
    documented = dict(re.findall(r"(?m)^\| `([\w-]+)` \| ([\d,]+)†? \|", read("tasks.md")))
    for name, file in shipped_tasks().items():
        assert documented[name] == f"{tomllib.loads(file.read_text())['episodes']:,}"
