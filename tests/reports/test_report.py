import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from llmpsrl.core.errors import BadInput
from llmpsrl.llm.billing.budget import Spend
from llmpsrl.llm.model import Place
from llmpsrl.reports.report import load_report

NUMERIC = {"agents": ["random", "psrl"]}
BESIDE = {"agents": ["llm-psrl", "psrl"]}
GREEDY_WARNING = "greedy does as well as psrl"

COIN = """
class Coin:
    "Call the coin."
    actions = ["heads", "tails"]
    def __init__(self, rng): pass
    def reset(self): return "Call."
    def step(self, action): return "Heads.", float(action == "heads"), True
"""


def notes(report):
    return " ".join(report.notes)


def test_a_result_holds_the_stored_regret_as_arrays(stage):
    run = stage(**BESIDE, trials=3).finish(0, [2, 4, 9]).finish(1, [1, 1, 4])
    report = load_report(run.folder)
    result = report["llm-psrl"]
    assert (report.run, report.complete, result.trials, result.mean) == (run.folder, True, 3, 5)
    assert result.cumulative_regret[1].tolist() == [1, 2, 3, 4]
    assert result.ci95 == pytest.approx((0, 5 + 4.302653 * (13 / 3) ** 0.5))
    assert report["llm-psrl · mock"] is report["mock"] is result


def test_a_name_that_is_wrong_or_fits_several_entries_says_what_to_use(stage):
    report = load_report(stage(**BESIDE, models=["mock,label=a", "mock,label=b"]).folder)
    with pytest.raises(BadInput, match="Did you mean 'psrl'"):
        report["prsl"]
    with pytest.raises(LookupError, match="'llm-psrl · a', 'llm-psrl · b'"):
        report["llm-psrl"]


def test_entries_are_compared_with_the_reference_and_with_those_that_differ_in_one_thing(stage):
    Path("mine").mkdir()
    shipped = Path(llmpsrl.__file__).parents[1] / "prompts/llm-psrl/sampler.jinja"
    Path("mine/sampler.jinja").write_text("Be bold.\n" + shipped.read_text())
    models = ["mock,label=a", "mock,label=b"]
    agents = ["llm-psrl", "naive", "psrl"]
    run = stage(agents=agents, models=models, prompts=["default", "mine"], trials=2)
    for entry in range(len(run.run.experiment.entries)):
        run.finish(entry, [entry, 1])
    kinds = {}
    for each in load_report(run.folder).comparisons:
        kinds.setdefault(each.kind, []).append((each.first, each.second))
    assert {kind: len(pairs) for kind, pairs in kinds.items()} == {
        "reference": 6,
        "models": 3,
        "prompts": 2,
        "agents": 2,
    }
    assert kinds["prompts"][0] == ("llm-psrl · a · default", "llm-psrl · a · mine")


def test_pairing_finds_a_small_steady_gap_and_a_noisy_one_asks_for_more_trials(stage):
    base = np.array([1.0, 9, 4, 7, 2, 12])
    run = stage(agents=["psrl", "ucb", "random"], trials=6).finish(0, base)
    run.finish(1, base - [0.5, 0.6, 0.4, 0.5, 0.6, 0.4]).finish(
        2, np.add(base, [3, -2, 1, -1, 2, 0])
    )
    steady, noisy = load_report(run.folder).comparisons
    assert (steady.verdict, steady.difference) == ("better", pytest.approx(-0.5))
    assert steady.p_holm == pytest.approx(2 * steady.p)
    assert (noisy.verdict, noisy.trials_needed) == ("cannot tell", 140)


def test_one_trial_and_no_variance_get_no_interval(stage):
    one = load_report(stage(**NUMERIC, trials=1).finish(0, [3]).finish(1, [1]).folder)
    assert one.to_json()["results"][0]["regret"] == {"mean": 3, "ci95": None}
    assert (one.comparisons[0].p, one.comparisons[0].verdict) == (None, "cannot tell")
    assert "One trial gives no interval" in notes(one)
    flat = load_report(stage(**NUMERIC, trials=3).finish(0, [3] * 3).finish(1, [1] * 3).folder)
    assert (flat["psrl"].ci95, flat.comparisons[0].p) == (None, 0.25)
    assert "Every trial scored the same" in notes(flat)


def test_a_partial_report_uses_only_the_first_trials_that_all_finished(stage):
    run = stage(agents=["llm-psrl", "naive", "icrl", "psrl"], trials=6)
    run.finish(0, [4, 6]).finish(0, [0, 0], first=3).finish(1, [5, 7, 9]).finish(3, range(6))
    run.finish(2, [0], first=1)
    run.store.set_meta("halted", ["The cap was reached."])
    report = load_report(run.folder)
    assert [(each.trials, each.mean) for each in report] == [(2, 5), (2, 6), (0, None), (2, 0.5)]
    assert (report.complete, report.halted) == (False, ["The cap was reached."])
    assert "partial: 14 of 24 trials finished. It uses the first 2 trials" in notes(report)
    assert "Left out until a first trial finishes: icrl · mock." in notes(report)
    assert len(report.comparisons) == 3


def test_a_run_with_nothing_finished_shows_its_bill_in_every_view(stage):
    report = load_report(stage(**BESIDE).call(0, 0, cost=1.25).folder)
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["bill"]["cost_usd"] == 1.25
    assert "$1.25" in str(report)
    assert "$1.25" in report._repr_html_()
    assert list(report.rows()) == []
    report.write_plot("empty.svg")
    assert "No trial to show" in Path("empty.svg").read_text(encoding="utf-8")


def test_an_edited_trial_is_left_out_for_every_entry(stage):
    run = stage(**BESIDE, trials=3).finish(0, [4, 0, 6], edited=[1]).finish(1, [1, 9, 2])
    report = load_report(run.folder)
    assert [each.totals.tolist() for each in report] == [[4, 6], [1, 2]]
    assert report.complete
    assert "edited the belief in 1 trial" in notes(report)


def test_the_whole_bill_is_shown_and_a_trial_costs_only_its_own_calls(stage):
    run = stage(**BESIDE, trials=3).call(0, 0, cost=1)
    run.store.drop_unfinished()
    run.call(0, 0, cost=0.25, fault="Not JSON.").call(0, 0, "sampler", cost=0.5)
    run.call(0, 1, cost=2).finish(0, [3], abandoned=2).finish(1, [1, 1, 1])
    run.store.charge(Place(0, 0, role="planner"), "m", Spend(4.0, 0), 4.0)
    report = load_report(run.folder)
    found = report.to_json()["results"][0]
    assert (found["calls"], found["tokens"], found["cost_usd"]) == (4, 440, 7.75)
    assert (found["invalid_replies"], found["abandoned_episodes"]) == (1, 2)
    assert (found["cost_per_trial_usd"], found["latency_seconds"]) == (0.75, 0.5)
    assert found["usage_by_role"]["sampler"]["cost_usd"] == 0.5
    assert "2 calls ($3.00) from trials that are unfinished" in notes(report)
    assert "$4.00 for attempts that got no reply" in notes(report)


def test_an_unknown_price_is_never_zero_and_hides_no_known_cost(stage):
    run = stage(**BESIDE, trials=1).call(0, 0, cost=None).call(0, 0, "sampler", cost=0.5)
    report = load_report(run.finish(0, [1]).finish(1, [1]).folder)
    assert [each["cost_usd"] for each in report.to_json()["results"]] == [None, 0]
    assert report["llm-psrl"].cost_per_trial is None
    assert "$0.50 + unknown" in str(report)


def test_the_world_is_billed_apart_from_the_agent(stage):
    run = stage("support", trials=1).call(0, 0, cost=1).call(0, 0, "judge", cost=2).finish(0, [2])
    report = load_report(run.folder)
    result = report["llm-psrl"]
    assert (result.usage.cost, result.cost_per_trial, result.world_usage.cost) == (1, 1, 2)
    assert report.bill.cost == 3
    assert "The world is played by the mock" in notes(report)
    assert "world played by the mock" in next(report.rows())["note"]
    assert "The shipped scenarios are model-written." in report.notes


def test_a_change_of_served_model_is_pointed_out(stage):
    run = stage(**BESIDE).call(0, 0, served="m-may").call(0, 1, served="m-june")
    assert "mixes replies from m-june and m-may" in notes(load_report(run.folder))


def test_notes_say_which_steps_were_the_models(stage):
    report = load_report(stage(agents="llm-psrl,updater=exact").folder)
    assert "sampler, planner (model); updater (code)" in notes(report)


def test_with_no_known_optimum_return_is_reported_and_more_is_better():
    Path("coin.py").write_text(COIN + "class Heads:\n    def act(self, *_): return 'heads'\n")
    agents = ["python:coin.py:Heads", "random"]
    folder = llmpsrl.run("coin.py:Coin", agents, trials=6, episodes=10).run
    Path("coin.py").unlink()
    report = load_report(folder)
    found = json.loads(json.dumps(report.to_json(), allow_nan=False))["results"][0]
    assert (found["regret"], found["return"]["mean"]) == (None, 10)
    assert (report.comparisons[0].second, report.comparisons[0].verdict) == ("Heads", "worse")
    assert "regret" not in str(report).lower()
    assert next(report.rows())["regret"] is None


def test_a_game_has_a_solve_rate_and_a_bandit_suffix_failures():
    game = llmpsrl.run("lock", ["psrl", "oracle"], trials=50, episodes=4)
    assert game["psrl"].solved.mean == (game["psrl"].totals < 4).mean()
    assert game["oracle"].solved.ci95 == pytest.approx((50 / (50 + 1.959964**2), 1))
    # After half-time, uniform play misses the best of five arms five times running.
    bandit = llmpsrl.run("bernoulli", ["random", "oracle"], trials=3000, episodes=10)
    assert bandit["random"].suffix_failures.mean == pytest.approx(0.8**5, abs=0.03)
    assert bandit["oracle"].suffix_failures.mean == 0


@pytest.mark.parametrize(
    ("task", "options", "warned"),
    [
        ("bernoulli", {"set": {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}}, True),
        ("bernoulli", {"set": {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}, "episodes": 1000}, False),
        ("bernoulli", {}, False),
        ("gaussian", {}, False),
        ("riverswim", {}, False),
    ],
)
def test_a_setting_in_which_greedy_does_as_well_as_psrl_gets_a_warning(task, options, warned):
    report = llmpsrl.run(task, ["psrl", "greedy"], trials=2, **options)
    assert (GREEDY_WARNING in notes(report)) == warned


@pytest.mark.parametrize(("control_trials", "warned"), [(11, False), (13, True)])
def test_the_warning_goes_by_whichever_has_more_trials(stage, control_trials, warned):
    run = stage(agents=["psrl", "greedy"], trials=12).finish(0, [1] * 12).finish(1, [3] * 12)
    run.store.set_meta("control", {"psrl": [2] * control_trials, "greedy": [1] * control_trials})
    assert (GREEDY_WARNING in notes(load_report(run.folder))) == warned


def test_an_episode_lost_on_a_live_task_is_not_put_down_to_the_agent(stage):
    Path("coin.py").write_text(COIN)
    run = stage("coin.py:Coin", agents=["naive"], trials=1, set={"live": True})
    said = notes(load_report(run.finish(0, [1], abandoned=1).folder))
    assert "cut short 1 episode" in said
    assert "worst play" not in said


def test_printing_a_report_loads_no_plotting_library_and_no_scipy_stats(stage):
    folder = stage(**BESIDE, trials=2).finish(0, [1, 2]).finish(1, [2, 4]).close()
    code = (
        f"import sys, llmpsrl; str(llmpsrl.report({str(folder)!r}));"
        "print([name for name in ('matplotlib', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
