"""Runs that were stored in format 1 keep opening, with the values that they had when played."""

import json
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

from llmpsrl import Explorer
from llmpsrl.runs.store.database import FORMAT
from tests.fixtures.make import RUNS
from tests.playing import Played, resume

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"


def expected(kind):
    return json.loads((FORMAT_1 / kind / "expected.json").read_text())


def test_every_kind_has_a_small_fixture_in_the_current_format_that_names_no_path():
    for kind in (*RUNS, "audit", "explorer"):
        data = (FIXTURES / f"format-{FORMAT}" / kind / "run.sqlite").read_bytes()
        assert (int.from_bytes(data[60:64]), len(data) < 150_000) == (FORMAT, True)
        assert not re.search(rb'["\s:]/\w+/\w+', data)


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_is_reported_with_the_values_that_it_announced(cli, kind):
    report = cli("report", FORMAT_1 / kind, "--json").json
    assert report["complete"] == (kind != "partial")
    for result, entry in zip(report["results"], expected(kind)["entries"], strict=True):
        assert (result["agent"], result["trials"]) == (entry["agent"], len(entry["regret"]))
        assert result["regret"]["mean"] == pytest.approx(fmean(entry["regret"]))
        for key in ("calls", "tokens", "cost_usd"):
            assert result[key] == pytest.approx(entry[key])


def test_a_partial_run_says_why_and_resumes_from_its_journal(cli):
    assert "The cap of $0.14 is reached" in cli("report", FORMAT_1 / "partial").err
    played = Played(Path(shutil.copytree(FORMAT_1 / "partial", "copy")), [], [])
    (entry,) = expected("partial")["entries"]
    done = len(entry["regret"])
    begun = played.calls(0, done)
    assert resume(played, max_cost=5).reasons == []
    assert played.totals().tolist()[:done] == entry["regret"]
    assert played.calls(0, done)[: len(begun)] == begun != []
    assert len(played.totals()) == 4


def test_an_audit_is_reported_and_has_nothing_to_view(cli):
    audit = cli("report", FORMAT_1 / "audit", "--json").json
    assert {key: audit[key] for key in ("calls", "weakest", "probes")} == expected("audit")
    assert audit["weakest"] == "updater"
    assert "llmpsrl report" in cli("view", FORMAT_1 / "audit").err


def test_an_explorer_is_taken_up_and_the_commands_say_how(cli):
    then = expected("explorer")
    with Explorer(shutil.copytree(FORMAT_1 / "explorer", "copy")) as explorer:
        assert (explorer.belief, explorer.cost_usd) == (
            then["belief"],
            pytest.approx(then["cost_usd"]),
        )
        assert [seen.action for seen in explorer.history] == [then["observed"]]
        assert [decision.model_dump() for decision in explorer.pending] == [then["pending"]]
        assert explorer.act("Sunday").id == 3
    for command in ("report", "view"):
        assert "llmpsrl.Explorer(" in cli(command, FORMAT_1 / "explorer").err
