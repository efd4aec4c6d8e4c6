import csv
import shlex
from pathlib import Path

import pytest

from llmpsrl.reports.report import load_report
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.run import Run
from llmpsrl.tui.background import off_loop
from tests.loopback import Loopback
from tests.playing import bandit_player, play


@pytest.fixture
def no_worker(monkeypatch):
    """Starting a process takes longer than the rest of a test."""
    real = Run.play
    monkeypatch.setattr(Run, "play", lambda run, listener, **_: real(run, listener))


async def set_up(person, task, **given):
    await person.press("2", sees="Estimate")
    person.screen.fill(make_config(task, given))
    await person.sees(f"llmpsrl run {task}")


async def test_a_comparison_is_set_up_run_opened_and_exported(open_app, cli):
    async with open_app() as person:
        await person.press("2", sees="llmpsrl run wordle -a llm-psrl -a psrl -m mock")
        await person.press("t")
        await person.enter("lock", sees="llmpsrl run lock")
        await person.press("tab", "4", "escape", sees="--trials 4")
        await person.sees("free")
        command = person.panel("command")
        await person.press("s", sees="✓ Complete 8 of 8 trials")
        await person.sees("mock, not a language model", "Mean cumulative regret")
        # A table lays out its rows a frame later than the status line.
        await person.until(lambda: person.text.count("4/4 ") == 2)
        table = person.text

        await person.press("enter", sees="Trial 4 regret")
        await person.enter("9", sees="up to 4")
        await person.enter("3", sees="Trial 3 of 4")
        await person.press("escape", sees="Findings")

        Path("out.csv").write_text("mine")
        await person.press("x")
        await person.enter("out.txt", sees="Give a name that ends in")
        await person.enter("out.csv", sees="Replace out.csv?")
        await person.press("n", sees="Findings")
        assert Path("out.csv").read_text() == "mine"
        await person.press("x")
        await person.enter("out.csv", sees="Replace out.csv?")
        await person.press("y", sees="Wrote out.csv")
    for result in cli(*shlex.split(command)[1:], "--json").json["results"]:
        low, high = result["regret"]["ci95"]
        assert f"4/4 {result['regret']['mean']:.2f} {low:.2f} to {high:.2f}" in table
    assert len(list(csv.DictReader(Path("out.csv").read_text().splitlines()))) == 2 * 4 * 8


async def test_a_missing_key_and_bad_fields_are_named_and_nothing_starts(open_app):
    async with open_app() as person:
        await person.press("2", sees="Estimate")
        await person.press("down", "space", sees="[x] openai:gpt-6-luna")
        await person.sees("needs a key", "cost $")
        await person.press("s")
        await person.until(lambda: person.text.count("needs a key") == 2)
        for field, typed, fault in [
            ("trials", "0", "trials"),
            ("set", "a='b", "quotation mark"),
            ("prompts", "nowhere", "no folder of prompts"),
        ]:
            person.screen.query_one(f"#{field}").value = typed
            await person.until(lambda f=fault: f in person.panel("estimate").split("\n")[0])
            person.screen.query_one(f"#{field}").value = ""
        assert not Path("runs").exists()


@pytest.mark.usefixtures("no_worker")
async def test_a_paid_run_asks_first_stops_at_its_cap_and_resumes_with_a_higher_one(open_app):
    with Loopback(bandit_player) as server:
        model = server.spec() + ",price=1/1,max_tokens=100"
        async with open_app(size=(120, 40)) as person:
            given = {"trials": 6, "episodes": 2, "max_cost": 0.006, "set": {"means": [0.9, 0.1]}}
            await set_up(person, "bernoulli", agents=["llm-psrl"], models=[model], **given)
            await person.sees("stop at the cap of $0.006")
            await person.press("s", sees="Start the comparison")
            assert not server.requests
            await person.press("y", sees="✗ Stopped")
            await person.sees("The cap of $0.006 is reached")
            assert load_report(person.screen.folder).bill.cost <= 0.006
            await person.press("r")
            await person.enter("1", sees="✓ Complete 6 of 6")
    assert len(server.requests) == 6 * 5


@pytest.mark.usefixtures("no_worker")
async def test_one_provider_fails_midway_and_the_other_finishes(open_app):
    def out_of_credit(received):
        return "no-credit" if len(server.requests) > 4 else None

    with Loopback(bandit_player, fault=out_of_credit) as server:
        server.faults.append("html")
        async with open_app(size=(120, 40)) as person:
            models = [server.spec() + ",label=Flaky", "mock"]
            given = {"agents": ["naive"], "models": models, "trials": 3, "episodes": 3}
            await set_up(person, "bernoulli", **given)
            await person.press("s", sees="Start the comparison")
            await person.press("y", sees="✗ Stopped")
            await person.sees("credit", "naive · mock 3/3", "1 ✗")
            await person.press("3", sees="✗")
            server.fault = None
            await person.press("r", sees="Left to play")
            await person.press("enter", sees="✓ Complete 6 of 6")


@pytest.mark.usefixtures("no_worker")
async def test_stopping_leaves_a_run_that_resumes_to_the_unbroken_result(open_app):
    with Loopback(bandit_player) as server:
        server.faults.extend([None] * 5 + ["hang"])
        models = [server.spec() + ",price=0/0"]
        given = {"agents": ["llm-psrl"], "models": models, "trials": 2, "episodes": 3}
        async with open_app() as person:
            await set_up(person, "bernoulli", **given)
            await person.press("s", sees="Running 1 of 2")
            await person.press("s", sees="✗ Stopped")
            await person.press("r", sees="Left to play")
            person.hammer("enter", "enter")  # The dialog is answered once.
            await person.sees("✓ Complete")
            folder = person.screen.folder
        assert len(server.requests) == 2 * 8 + 1
        unbroken = await off_loop(play, "bernoulli", **given)
    assert load_report(folder).results[0].totals.tolist() == unbroken.totals().tolist()
