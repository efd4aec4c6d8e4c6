"""Runs that were stored in any format keep opening, with the values that they had when played."""

import json
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import llmpsrl
from llmpsrl import Explorer
from llmpsrl.core.errors import BadInput
from llmpsrl.runs.store.database import FORMAT
from llmpsrl.runs.store.reader import RunReader
from tests.fixtures.make import RUNS
from tests.playing import Played, play, resume

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMATS = pytest.mark.parametrize("stored", sorted(FIXTURES.glob("format-*")), ids=lambda p: p.name)
EVERY_RUN = pytest.mark.parametrize(
    "run",
    sorted(path for path in FIXTURES.glob("format-*/*") if path.name in RUNS),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)


def expected(run):
    return json.loads((run / "expected.json").read_text())


def test_every_kind_has_a_small_fixture_in_the_current_format_that_names_no_path():
    for kind in (*RUNS, "audit", "explorer"):
        data = (FIXTURES / f"format-{FORMAT}" / kind / "run.sqlite").read_bytes()
        assert (int.from_bytes(data[60:64]), len(data) < 150_000) == (FORMAT, True)
        assert not re.search(rb'["\s:]/\w+/\w+', data)


@EVERY_RUN
def test_a_run_is_reported_with_the_values_that_it_announced(cli, run):
    report = cli("report", run, "--json").json
    assert report["complete"] == (run.name != "partial")
    for result, entry in zip(report["results"], expected(run)["entries"], strict=True):
        assert (result["agent"], result["trials"]) == (entry["agent"], len(entry["regret"]))
        assert result["regret"]["mean"] == pytest.approx(fmean(entry["regret"]))
        for key in ("calls", "tokens", "cost_usd"):
            assert result[key] == pytest.approx(entry[key])


@FORMATS
def test_a_partial_run_says_why_and_resumes_from_its_journal(cli, stored):
    assert "The cap of $0.14 is reached" in cli("report", stored / "partial").err
    played = Played(Path(shutil.copytree(stored / "partial", "copy")), [], [])
    (entry,) = expected(stored / "partial")["entries"]
    done = len(entry["regret"])
    begun = played.calls(0, done)
    assert resume(played, max_cost=5).reasons == []
    assert played.totals().tolist()[:done] == entry["regret"]
    assert played.calls(0, done)[: len(begun)] == begun != []
    assert len(played.totals()) == 4


@FORMATS
def test_an_audit_is_reported_and_has_nothing_to_view(cli, stored):
    audit = cli("report", stored / "audit", "--json").json
    assert {key: audit[key] for key in ("calls", "weakest", "probes")} == expected(stored / "audit")
    assert audit["weakest"] == "updater"
    assert "llmpsrl report" in cli("view", stored / "audit").err


@FORMATS
def test_an_explorer_is_taken_up_and_the_commands_say_how(cli, stored):
    then = expected(stored / "explorer")
    with Explorer(shutil.copytree(stored / "explorer", "copy")) as explorer:
        assert (explorer.belief, explorer.cost_usd) == (
            then["belief"],
            pytest.approx(then["cost_usd"]),
        )
        assert [seen.action for seen in explorer.history] == [then["observed"]]
        assert [decision.model_dump() for decision in explorer.pending] == [then["pending"]]
        assert explorer.act("Sunday").id == 3
    for command in ("report", "view"):
        assert "llmpsrl.Explorer(" in cli(command, stored / "explorer").err


@pytest.mark.parametrize("kind", ["prompted", "simulated", "finite", "contextual"])
def test_format_1_is_read_with_the_roles_and_the_order_that_format_2_records(kind):
    def read(version):
        with RunReader.open(FIXTURES / f"format-{version}" / kind) as run:
            experiment = run.experiment()
            order = [getattr(each, "place", type(each)) for each in run.timeline(0, 0)]
        roles = [(entry.phases, entry.summaries) for entry in experiment.entries]
        return order, roles, experiment.world_templates

    assert read(1) == read(2)


def test_a_format_1_run_is_upgraded_only_when_it_is_written_to():
    file = Path(shutil.copytree(FIXTURES / "format-1" / "numeric", "copy"), "run.sqlite")
    before = file.read_bytes()
    llmpsrl.report("copy")
    assert file.read_bytes() == before
    llmpsrl.resume("copy", trials=5)
    assert int.from_bytes(file.read_bytes()[60:64]) == FORMAT


def test_a_run_is_never_continued_with_another_method(cli):
    old = shutil.copytree(FIXTURES / "format-1" / "guided", "old")
    with pytest.raises(BadInput, match="method of llm-psrl-guided has changed"):
        resume(old, trials=3)
    report = cli("report", old, "--json").json
    assert [result["trials_planned"] for result in report["results"]] == [2, 2]
    new = play("lock", ["llm-psrl-guided"], trials=2, episodes=3)
    joined = llmpsrl.report(old, new.folder)
    assert [result.agent for result in joined].count("llm-psrl-guided") == 2
