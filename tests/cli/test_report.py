from pathlib import Path

import pytest


@pytest.fixture
def ran(cli):
    return cli("run", "lock", "--trials", 2, "--out", "a", "--json").json


def test_report_says_what_the_run_said(cli, ran):
    assert cli("report", "a", "--json").json == ran
    assert f"{ran['results'][1]['regret']['mean']:.2f}" in cli("report", "a").out


def test_exports_leave_standard_output_to_the_json(cli, ran):
    done = cli("report", "a", "--json", "--csv", "r.csv", "--html", "r.html", "--plot", "r.svg")
    assert (done.status, done.json) == (0, ran)
    assert done.err == "Wrote r.csv\nWrote r.html\nWrote r.svg\n"
    assert len(Path("r.csv").read_text(encoding="utf-8").splitlines()) == 1 + 2 * 2 * 8


def test_runs_are_joined(cli, ran):
    cli("run", "lock", "-a", "psrl", "--trials", 3, "--seed", 1, "--out", "b")
    joined = cli("report", "a", "b", "a", "--json").json
    assert [result["trials"] for result in joined["results"]] == [2, 5]


def test_a_capped_run_is_reported_as_partial_with_its_reason(cli):
    cli("run", "lock", "-m", "mock,price=1/1", "--max-cost", 0.05, "--out", "capped")
    done = cli("report", "capped", "--json")
    prompted, exact = done.json["results"]
    assert (done.status, done.json["complete"]) == (0, False)
    assert 0 < prompted["trials"] == exact["trials"] < 20
    assert 0 < prompted["cost_usd"] <= 0.05
    assert done.err == f"Stopped: {done.json['halted'][0]}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--plot", "r.jpg"], "ends in .png or .svg or .pdf"),
        (["--html", "missing/r.html"], "There is no folder missing"),
        (["--html", "a"], "a is a folder"),
        (["--html", "a/run.sqlite"], "ends in .html"),
        (["nowhere"], "There is no run at nowhere"),
    ],
)
def test_a_bad_path_is_one_clear_error_and_nothing_is_written(cli, ran, arguments, cause):
    done = cli("report", "a", "--csv", "r.csv", *arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert not Path("r.csv").exists()
