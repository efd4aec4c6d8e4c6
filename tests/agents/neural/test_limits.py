"""What the neural agents refuse before a run. None of this needs torch."""

import re

import pytest

from llmpsrl.agents.neural import kinds
from llmpsrl.agents.neural.kinds import AGENTS
from llmpsrl.agents.neural.options import EnsembleOptions
from llmpsrl.families.contextual.problem import Contextual
from tests.snippets import ROOT


@pytest.mark.parametrize(
    ("task", "agent", "installed", "message"),
    [
        ("deepsea", "epinet", None, 'pip install ".[neural]"'),
        ("lock", "dqn", True, "dqn does not fit this task"),
        ("deepsea", "dqn,warmup=2", True, "Remove warmup="),
        ("deepsea", "boot-dqn,members=100000", True, "the limit is 2 GB"),
        ("deepsea", "boot-dqn,epsilon=0.1", True, "unknown key 'epsilon'"),
        ("deepsea", "mc-dropout,rate=1", True, "rate: Input should be less than 1"),
    ],
)
def test_what_cannot_run_is_refused_and_leaves_no_folder(
    task, agent, installed, message, cli, monkeypatch, tmp_path
):
    monkeypatch.setattr(kinds, "find_spec", lambda name: installed)
    outcome = cli("run", task, "-a", agent)
    assert outcome.status == 2
    assert message in " ".join(outcome.err.split())
    assert list(tmp_path.iterdir()) == []


def test_wide_tasks_are_played_in_smaller_blocks():
    blocks = [kinds.block(Contextual(2, n), EnsembleOptions()) for n in (10, 1000, 10_000)]
    assert blocks == [10, 2, 1]


@pytest.mark.parametrize("name", AGENTS)
def test_the_documented_options_are_the_agents(name):
    page = (ROOT / "docs" / "neural.md").read_text(encoding="utf-8")
    table = page.partition("## Options")[2].partition("\n## ")[0]
    rows = re.findall(r"(?m)^\| `(\w+)` \| (.+?) \|", table)
    documented = {option for option, agents in rows if agents == "All" or f"`{name}`" in agents}
    assert documented == set(AGENTS[name].options.model_fields)
