"""`report A B`."""

import shutil

import pytest

from llmpsrl.core.errors import BadInput
from llmpsrl.reports.report import load_report


def test_runs_with_the_same_task_and_seed_are_paired(stage):
    ours = stage(agents="ucb", trials=3).finish(0, [2, 6, 10])
    theirs = stage(agents="psrl", trials=4).finish(0, [1, 4, 7, 90])
    report = load_report(ours.folder, theirs.folder)
    (found,) = report.comparisons
    assert (found.paired, found.trials, found.difference) == (True, 3, 2)
    assert any("uses only those that both ran" in note for note in report.notes)


def test_runs_with_different_seeds_are_compared_unpaired_and_it_is_said(stage):
    ours = stage(agents="ucb", trials=3).finish(0, [2, 6, 10])
    theirs = stage(agents="psrl", trials=3, seed=1).finish(0, [1, 4, 7])
    report = load_report(ours.folder, theirs.folder)
    assert (report.comparisons[0].paired, report.comparisons[0].p > 0.5) == (False, True)
    assert "compared unpaired" in report.notes[0]


def test_an_entry_gathers_its_trials_from_every_seed_and_is_paired_within_each(stage):
    first = stage(agents=["psrl", "ucb"], trials=2).finish(0, [1, 2]).finish(1, [2, 3])
    second = stage(agents=["ucb", "psrl"], trials=2, seed=2**63 - 1)
    report = load_report(first.folder, second.finish(0, [8, 6]).finish(1, [7, 5]).folder)
    assert report["psrl"].totals.tolist() == [1, 2, 7, 5]
    assert (report.comparisons[0].trials, report.comparisons[0].p) == (4, 1 / 8)


def test_a_run_named_twice_or_with_its_copy_counts_and_is_billed_once(stage):
    run = stage(agents="llm-psrl", trials=2).call(0, 0).call(0, 1).finish(0, [1, 3]).close()
    alone = load_report(run).to_json()["results"]
    assert load_report(run, run / "run.sqlite", run.resolve()).to_json()["results"] == alone
    assert load_report(run, shutil.copytree(run, "copy")).to_json()["results"] == alone


def test_an_earlier_copy_of_a_run_adds_nothing_to_it(stage):
    run = stage(agents="llm-psrl", trials=2).call(0, 0).call(0, 1).finish(0, [1])
    copy = shutil.copytree(run.folder, "copy")
    run.call(0, 1).finish(0, [3], first=1)
    report = load_report(copy, run.folder)
    result = report["llm-psrl"]
    assert (report.complete, result.totals.tolist()) == (True, [1, 3])
    assert (result.usage.calls, result.reported_usage.calls) == (3, 3)


def test_a_trial_that_was_run_again_counts_once_and_is_billed_twice(stage):
    first = stage(agents="llm-psrl", trials=1).call(0, 0, cost=1).finish(0, [1])
    again = stage(agents="llm-psrl", trials=2).call(0, 0, cost=1).call(0, 1, cost=3)
    report = load_report(first.folder, again.finish(0, [9, 5]).folder)
    result = report["llm-psrl"]
    assert (result.totals.tolist(), result.usage.cost, result.cost_per_trial) == ([1, 5], 5, 2)
    assert "1 trial appeared in more than one run. Each counts once." in report.notes


def test_an_unedited_trial_takes_the_place_of_an_edited_one(stage):
    edited = stage(agents="llm-psrl", trials=2).finish(0, [0, 2], edited=[0])
    plain = stage(agents="llm-psrl", trials=1).finish(0, [7])
    assert sorted(load_report(edited.folder, plain.folder)["llm-psrl"].totals) == [2, 7]


def test_different_entries_with_one_label_are_told_apart(stage):
    runs = [stage(agents=f"{agent},label=mine").folder for agent in ("ucb", "greedy")]
    assert [result.label for result in load_report(*runs)] == ["mine (run 1)", "mine (run 2)"]


@pytest.mark.parametrize(
    ("task", "other", "cause"),
    [
        ("bernoulli", {"task": "lock"}, "bernoulli and lock"),
        ("bernoulli", {"episodes": 5}, "in episodes"),
        ("riverswim", {"set": {"states": 4}}, "in the parameter states"),
        ("support", {"judge_model": "mock,delay=1"}, "in the world's models"),
    ],
)
def test_runs_of_different_tasks_are_refused_with_the_difference(stage, task, other, cause):
    with pytest.raises(BadInput, match=cause):
        load_report(stage(task).folder, stage(**{"task": task, **other}).folder)


def test_runs_whose_worlds_had_different_prompts_are_refused(stage):
    ours, theirs = stage("support"), stage("support")
    experiment = theirs.store.meta("experiment")
    sources = experiment["prompt_sets"][0]["sources"]
    sources[next(name for name in sources if name.endswith("/judge"))] += "Be lenient."
    theirs.store.set_meta("experiment", experiment)
    with pytest.raises(BadInput, match="in the world's prompts"):
        load_report(ours.folder, theirs.folder)
