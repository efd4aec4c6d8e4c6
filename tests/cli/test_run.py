import asyncio
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.core.files import DEMO
from llmpsrl.runs.config.run_config import make_config
from tests.loopback import Loopback
from tests.playing import bandit_player


def test_json_is_one_object_in_the_documented_shape(cli):
    outcome = cli("run", "lock", "--trials", 5, "--json")
    report = outcome.json
    prompted, exact = report["results"]
    assert (outcome.status, report["complete"]) == (0, True)
    assert (Path(report["run"]) / "run.sqlite").is_file()
    assert (prompted["agent"], prompted["model"], prompted["trials"]) == ("llm-psrl", "mock", 5)
    assert (exact["agent"], exact["model"], exact["calls"]) == ("psrl", None, 0)
    low, high = prompted["regret"]["ci95"]
    assert low < prompted["regret"]["mean"] < high
    assert prompted["tokens"] > 100 * prompted["calls"] > 0
    assert (prompted["cost_usd"], prompted["invalid_replies"]) == (0, 0)


def test_python_gives_the_command_line_s_numbers_also_inside_a_running_loop(cli):
    async def in_a_notebook():
        return llmpsrl.run("lock", trials=4, seed=3)

    from_cli = cli("run", "lock", "--trials", 4, "--seed", 3, "--json").json["results"]
    for report in (llmpsrl.run("lock", trials=4, seed=3), asyncio.run(in_a_notebook())):
        assert [r["regret"] for r in report.to_json()["results"]] == [r["regret"] for r in from_cli]


def test_a_stopped_run_exits_with_3_and_its_own_advice_finishes_it(cli):
    with Loopback(bandit_player) as server:
        model = server.spec() + ",price=10/10,max_tokens=200"
        stopped = cli("run", "bernoulli", "-m", model, "--episodes=5", "--max-cost=0.2", "--json")
        assert (stopped.status, stopped.json["complete"]) == (3, False)
        assert "for about $" in stopped.err
        advice = shlex.split(stopped.err.rpartition("To go on: llmpsrl ")[2])
        assert cli(*advice, "--json").json["complete"] is True


def test_python_warns_of_a_stop_and_still_gives_a_report():
    with Loopback(fault=lambda request: "no-credit") as server, pytest.warns(match="resume"):
        assert llmpsrl.run("lock", models=server.spec(), trials=2).complete is False


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run wordel", "Did you mean 'wordle'?"),
        ("run lock -a llm-psr", "Did you mean 'llm-psrl'?"),
        ("run lock -a icrl,kep=1", "Did you mean 'keep'?"),
        ("run lock -a icrl,keep=2", "keep"),
        ("run lock -a llm-psrl,samplr.model=mock", "Did you mean 'sampler'?"),
        ("run lock -a llm-psrl,sampler=exact,sampler.model=mock", "no role that a model plays"),
        ("run lock -m openai:gpt-6-luna", "OPENAI_API_KEY"),
        ("run lock -m anthropic:claude-haiku-5-5,temperature=1.2", "temperature"),
        ("run lock -a psrl -m ollama:qwen3", "No agent here would call"),
        ("run riverswim --set state=4", "Did you mean 'states'?"),
        ("run riverswim --set states", "needs a key and a value"),
        ("run riverswim --set states=900 --set horizon=5000", "too many to solve"),
        ("run bernoulli --set means=[0.5,12]", "no probability"),
        ("run wordle --set secret=zzzzz", "not in the dictionary"),
        ("run lock -a psrl,label=A -a psrl,label=B", "given twice"),
        ("run lock --trials 0", "trials"),
        ("run lock --max-cost nan", "finite"),
        ("run bernoulli -a psrl --trials 1000000 --episodes 1000000", "the limit is"),
        ("resume nowhere", "There is no run at nowhere"),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_leaves_nothing(cli, tmp_path, arguments, words):
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_spends_nothing_and_brackets_the_real_run(cli, tmp_path):
    with Loopback(bandit_player) as server:
        command = ["run", "bernoulli", "-m", server.spec("openai:gpt-6-luna"), "--trials=2"]
        command += ["--episodes=10", "--json"]
        foretold = cli(*command, "--dry-run").json
        assert (server.requests, list(tmp_path.iterdir())) == ([], [])
        real = cli(*command).json["results"][0]
    for key in ("calls", "tokens", "cost_usd"):
        assert foretold[key][0] <= real[key] <= foretold[key][1]
    first = foretold["entries"][0]["first_prompts"]["sampler"]
    assert [(m["role"], m["text"]) for m in first] == server.requests[0].messages


def test_a_dry_run_prices_the_world_of_a_users_agent_and_does_not_run_that_agent():
    Path("own.py").write_text("class Own:\n    def act(self, state, actions): 1 / 0\n")
    likely = llmpsrl.dry_run("support", "python:own.py:Own", "openai:gpt-6-luna", trials=3)
    assert likely.calls.high == 3 * 20 * 2
    assert 0 < likely.dollars.low < likely.dollars.high
    assert likely.estimates[0].mock_trial.first_prompts.keys() <= {"judge", "world"}


def test_an_unknown_price_is_unknown_and_not_nothing(cli):
    assert (
        cli("run", "lock", "-m", "openai:gpt-unlisted", "--dry-run", "--json").json["cost_usd"]
        is None
    )


def test_an_experiment_file_gives_the_command_s_numbers_and_yields_to_flags(cli):
    Path("study.toml").write_text(
        'task = "riverswim"\nagents = ["psrl"]\ntrials = 7\nseed = 2\n[set]\nstates = 4\n'
    )
    filed = cli("run", "study.toml", "--trials", 9, "--json").json["results"]
    typed = cli(
        *[
            "run",
            "riverswim",
            "-a",
            "psrl",
            "--trials",
            "9",
            "--seed",
            "2",
            "--set",
            "states=4",
            "--json",
        ]
    )
    assert filed[0]["regret"] == typed.json["results"][0]["regret"]


def test_a_plan_s_command_line_asks_for_the_same(cli):
    options = {"agents": ["psrl"], "trials": 30, "seed": 4, "set": {"secret": "123"}}
    command = shlex.split(make_config("lock", options).command())
    expected = llmpsrl.run("lock", **options).to_json()["results"][0]["regret"]
    assert cli(*command[1:], "--json").json["results"][0]["regret"] == expected


def test_list_names_tasks_agents_models_and_runs(cli):
    folder = cli("run", "lock", "-a", "psrl", "--json").json["run"]
    out = cli("list").out
    for name in ("wordle-letters", "epsilon-greedy", "OPENAI_API_KEY", folder):
        assert name in out


def test_without_a_terminal_it_prints_help_and_loads_nothing_heavy():
    env = {**os.environ, "PYTHONPATH": str(Path(llmpsrl.__file__).parents[1])}
    command = [sys.executable, "-X", "importtime", "-m", "llmpsrl"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=True)
    assert "Usage: llmpsrl" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"openai", "anthropic", "matplotlib", "torch", "textual", "numpy"}


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        ("compat:test,price=5/25,max_tokens=16000", "--max-cost=0.1"),
        ("openai:gpt-x", "--token-cap=99"),
    ],
)
def test_the_advice_to_resume_covers_the_next_call_s_worst_case(cli, model, limit):
    with Loopback(bandit_player) as server:
        command = ["run", "bernoulli", "-a", "naive", "-m", server.spec(model), "--trials=1"]
        stopped = cli(*command, "--episodes=1", limit)
        assert stopped.status == 3
        assert cli(*shlex.split(stopped.err.rpartition("To go on: llmpsrl ")[2])).status == 0


def test_a_template_that_fails_only_when_rendered_is_refused_before_the_run(cli):
    Path("mine").mkdir()
    Path("mine/updater.jinja").write_text("{{ description }} {{ belief }}\n{{ steps[1].action }}")
    outcome = cli("run", "bernoulli", "--prompts", "mine")
    assert (outcome.status, Path("runs").exists()) == (2, False)
    assert "updater.jinja, line 2" in outcome.err


def test_a_dry_run_s_high_end_allows_for_advice_that_piles_up():
    def model(messages):
        return {"action": "A", "advice": "Try more. " * 35}

    options = {"trials": 1, "episodes": 60, "set": {"means": {"A": 0.2, "B": 0.4}}}
    low, high = llmpsrl.dry_run("bernoulli", "reflexion", **options).tokens
    real = llmpsrl.run("bernoulli", "reflexion", model, **options).to_json()["results"][0]["tokens"]
    assert low < real < high


def test_a_model_that_never_answers_usably_is_pointed_out():
    report = llmpsrl.run("riverswim", "llm-psrl", lambda messages: "Right.", trials=2, episodes=2)
    assert "no usable action in 4 episodes" in " ".join(str(report).split())
    assert "no usable action" not in str(llmpsrl.run("riverswim", "llm-psrl", trials=2, episodes=2))


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ('family = "bandit"\n[parameters.means]\n"=x" = 12\nb = 0.3', "no probability"),
        ('family = "guessing"\n[parameters]\nalphabet = "RGBbW"\nlength = 2', "'B' and 'b'"),
    ],
)
def test_an_odd_task_file_gets_its_real_fault(cli, task, words):
    Path("odd.toml").write_text(task)
    assert words in cli("run", "odd.toml").err


def test_the_demo_is_a_real_model_s_run_that_opens_anywhere_and_is_never_changed(cli):
    before = (DEMO / "run.sqlite").read_bytes()
    guided, _, exact = cli("report", "demo", "--json").json["results"]
    assert guided["model"].startswith("hf:HuggingFaceTB/SmolLM3-3B")
    assert (guided["regret"]["mean"], exact["regret"]["mean"]) == pytest.approx((69 / 24, 77 / 24))
    assert "is a recording" in cli("resume", "demo", "--trials", 20).err
    assert [file.read_bytes() for file in DEMO.iterdir()] == [before]
