"""The same command gives the same numbers, however it is scheduled or interrupted."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchmarks import faults
from llmpsrl import BadInput
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.events import Noted, Notice
from llmpsrl.runs.run import Run
from tests.loopback import Loopback
from tests.playing import Played, bandit_player, play, resume

ROOT = Path(__file__).parents[2]
HELD_UPDATER = """
import asyncio
from pathlib import Path

async def update(belief):
    Path("asked").touch()
    await asyncio.sleep(0 if Path("free").exists() else 60)
    return belief
"""


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "llmpsrl", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_results_are_identical_at_any_concurrency_and_number_of_workers():
    few = [play("lock", ["llm-psrl", "icrl"], trials=8, concurrency=n) for n in (1, 5)]
    many = [
        play("riverswim", ["psrl", "greedy"], trials=2100, episodes=8, workers=n) for n in (1, 2)
    ]
    for first, second in (few, many):
        for entry in (0, 1):
            assert np.array_equal(first.scores(entry).regret, second.scores(entry).regret)
            assert np.array_equal(first.scores(entry).reward, second.scores(entry).reward)


def test_an_entry_s_numbers_do_not_depend_on_who_else_runs():
    together = play("lock", ["random", "psrl", "llm-psrl"], trials=10)
    assert together.totals(1).tolist() == play("lock", "psrl", trials=10).totals().tolist()
    assert together.totals(2).tolist() == play("lock", "llm-psrl", trials=10).totals().tolist()


def test_a_run_killed_at_random_moments_equals_an_unbroken_one():
    rng, kills, at_once, trials = random.Random(2), 2, 4, 6
    with Loopback(bandit_player, delay=0.002) as server:
        model = server.spec("vllm:test") + ",price=1/1"
        clean = play("bernoulli", "llm-psrl", model, trials=trials, episodes=8)
        needed = Counter((str(r.messages), r.seed) for r in server.requests)
        server.requests.clear()
        command = ["run", "bernoulli", "-a", "llm-psrl", "-m", model, "--out", "killed"]
        command += ["--trials", trials, "--episodes", 8, "--concurrency", at_once]
        for _ in range(kills):
            process, target = start(*command), len(server.requests) + rng.randint(1, 40)
            wait_until(lambda target=target: len(server.requests) >= target, process)
            time.sleep(rng.random() / 200)
            process.kill()
            process.communicate()
            command = ["resume", "killed"]
        finished = resume("killed")
    sent = Counter((str(r.messages), r.seed) for r in server.requests)
    assert set(sent) == set(needed)
    assert (sent - needed).total() <= kills * at_once
    assert [finished.trial_events(0, t) for t in range(trials)] == [
        clean.trial_events(0, t) for t in range(trials)
    ]
    assert np.array_equal(finished.scores().regret, clean.scores().regret)
    assert finished.spent().dollars > clean.spent().dollars


@pytest.mark.slow
def test_kills_and_failing_servers_together_change_no_result_and_pass_no_cap():
    quick = "--calls=500 --kills=4 --model=vllm:test --timeout=1 --concurrency=16"
    assert faults.main(quick.split()) == 0


def test_ctrl_c_exits_with_130_and_until_then_the_run_can_only_be_read(cli):
    Path("held.py").write_text(HELD_UPDATER)
    agent = "llm-psrl,updater=python:held.py:update"
    process = start("run", "lock", "-a", agent, "--trials", 2, "--out", "stopped")
    wait_until(Path("asked").exists, process)
    second, reader = cli("resume", "stopped"), cli("report", "stopped", "--json")
    assert (second.status, "Another process" in second.err) == (2, True)
    assert (reader.status, reader.json["complete"]) == (0, False)
    process.send_signal(signal.SIGINT)
    assert any("Waiting for replies" in line for line in process.stderr)
    time.sleep(1.1)  # A press that comes sooner is taken for the same one.
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "llmpsrl resume stopped" in err
    assert "Traceback" not in err
    Path("free").touch()
    assert len(resume("stopped").totals()) == 2


def test_added_trials_keep_the_old_ones_and_repeat_no_call():
    with Loopback(bandit_player) as server:
        played = play("bernoulli", ["naive", "psrl"], server.spec(), trials=3, episodes=4)
        before = [played.totals(entry).tolist() for entry in (0, 1)]
        resume(played, trials=5)
    assert len(server.requests) == 5 * 4
    assert [played.totals(entry).tolist()[:3] for entry in (0, 1)] == before
    assert played.scores(1).trials.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(BadInput, match="new total"):
        resume(played, trials=2)


def stopped_midway(server, **options):
    server.faults.extend([None] * 8)
    server.fault = lambda request: "no-credit"
    played = play("bernoulli", "llm-psrl", server.spec(), trials=2, episodes=4, **options)
    server.fault = None
    server.requests.clear()
    return played


def test_a_resume_goes_on_with_its_stored_prompts_and_says_so():
    template = Path("mine/sampler.jinja")
    template.parent.mkdir()
    template.write_text("{{ description }}{{ cache_point }}OLD {{ belief }}")
    with Loopback(bandit_player) as server:
        played = stopped_midway(server, prompts="mine")
        template.write_text("{{ description }}{{ cache_point }}NEW {{ belief }}")
        (notice,) = resume(played).of_kind(Notice)
    assert "sampler.jinja has changed" in notice.text
    sent = str([request.messages for request in server.requests])
    assert "OLD" in sent
    assert "NEW" not in sent


def test_a_replay_that_differs_stops_before_spending_and_can_be_restarted():
    with Loopback(bandit_player) as server:
        played = stopped_midway(server)
        with closing(sqlite3.connect(played.folder / "run.sqlite")) as db, db:
            db.execute(
                "UPDATE exchanges SET turns = replace(turns, 'Draw one', 'Pick one') "
                "WHERE call IN (SELECT id FROM calls WHERE trial = 1)"
            )
        (reason,) = resume(played).reasons
        assert all(part in reason for part in ("Pick one", "Draw one", "--restart-unfinished"))
        assert server.requests == []
        assert resume(played, restart_unfinished=True).reasons == []
    with closing(sqlite3.connect(played.folder / "run.sqlite")) as db:
        assert db.execute("SELECT sum(dropped), count(*) FROM calls").fetchone() == (8, 8 + 22)


def test_an_edited_belief_is_used_marked_and_replayed():
    async def gate(turn):
        if (turn.trial, turn.episode, turn.phase) == (0, 1, "begin"):
            turn.edit_belief("Mine {{ x }}.")

    with Loopback(bandit_player) as server:
        played = stopped_midway(server, gate=gate, concurrency=1)
        assert resume(played).reasons == []
    assert "Mine {{ x }}." in played.calls()[3].messages[1].text
    assert played.scores().edited.tolist() == [True, False]
    assert Noted(0, 0, 1, 0, "edit", "Mine {{ x }}.") in played.trial_events()


def test_a_second_writer_is_refused_and_nothing_is_overwritten():
    with Run.start(make_config("lock", {"out": "held"})), pytest.raises(BadInput, match="Another"):
        resume("held")
    with pytest.raises(BadInput, match="already holds a run"):
        play("wordle", out="held")
    assert len(resume("held").totals()) == 20


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"not a database" * 100, "Cannot read the run"),
        (lambda data: data[:5000], "Cannot read the run"),
        (lambda data: b"", "not a run of llmpsrl"),
        (lambda data: data[:60] + (99).to_bytes(4) + data[64:], "from a newer llmpsrl"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left_alone(damage, message):
    file = play("lock", trials=2).folder / "run.sqlite"
    file.write_bytes(damaged := damage(file.read_bytes()))
    for attempt in (lambda: resume(file.parent), Played(file.parent, [], []).totals):
        with pytest.raises(BadInput, match=message):
            attempt()
    assert file.read_bytes() == damaged
