"""Ctrl-C, at any point and however often, ends quietly in a run that resumes to the same result."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.core import sync
from llmpsrl.llm.providers.wire.client import Client
from llmpsrl.runs.events import Answered
from tests.loopback import Loopback
from tests.playing import Played, bandit_player, play, resume

SIZE = {"trials": 2, "episodes": 3}
# Interrupts itself twice at the given function call. Prints the count at play and at the end.
DRIVER = """
import signal, sys
from llmpsrl.cli import main

due, calls = int(sys.argv.pop()), 0

def count(frame, *_):
    global calls
    calls += 1
    if calls in (due, due + 20):
        signal.raise_signal(signal.SIGINT)
    if frame.f_code.co_name == "wait_for":
        marks.append(calls)

marks = []
try:
    sys.settrace(count)
    main()
finally:
    sys.settrace(None)
    print(*marks[:1], calls)
"""


def test_one_press_that_arrives_twice_lets_the_run_tidy_up(caplog, monkeypatch):
    monkeypatch.setattr(sync, "_SECONDS_TO_TIDY_UP", 60)
    heard = []

    def press(event):
        if isinstance(event, Answered) and not heard:
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
            heard.append("both")

    with pytest.raises(KeyboardInterrupt):
        llmpsrl.run("bernoulli", "llm-psrl", on_event=press, out="run", **SIZE)
    assert (heard, caplog.records) == (["both"], [])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert resume("run").trial_events() == play("bernoulli", "llm-psrl", **SIZE).trial_events()


def test_a_later_press_breaks_into_code_that_is_stuck(monkeypatch):
    monkeypatch.setattr(sync, "_SECONDS_TO_TIDY_UP", 0.01)
    presses = []

    async def stuck():
        for _ in range(3):
            presses.append(signal.raise_signal(signal.SIGINT))
            time.sleep(0.02)

    with pytest.raises(KeyboardInterrupt):
        sync.wait_for(stuck())
    assert len(presses) == 1


def test_a_call_that_is_interrupted_while_its_client_loads_is_not_charged(monkeypatch):
    async def interrupted(client):
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(60)

    monkeypatch.setattr(Client, "open", interrupted)
    with Loopback(bandit_player) as server, pytest.raises(KeyboardInterrupt):
        llmpsrl.run("bernoulli", "naive", server.spec() + ",price=1/1", out="run", trials=1)
    assert Played(Path("run"), [], []).spent().dollars == 0


@pytest.mark.slow
def test_the_command_is_interrupted_anywhere_from_its_imports_to_its_report():
    def command(due):
        words = f"run bernoulli --trials=2 --episodes=3 --json --out={due} {due}".split()
        env = {**os.environ, "PYTHONPATH": str(Path(llmpsrl.__file__).parents[1])}
        arguments = [sys.executable, "-c", DRIVER, *words]
        return subprocess.run(arguments, env=env, capture_output=True, text=True, timeout=300)

    playing, end = map(int, command(-99).stdout.split()[-2:])
    clean, rng = Played(Path("-99"), [], []), random.Random(0)
    moments = [100, *rng.sample(range(playing), 2), *rng.sample(range(playing, end - 1000), 4)]
    for due in moments:
        done = command(due)
        # Python drops an exception that is raised inside a finaliser, and says so.
        if "Exception ignored" not in done.stderr:
            assert (done.returncode, "Traceback" in done.stderr) == (130, False), done.stderr
        if Path(f"{due}/run.sqlite").exists():
            finished = resume(str(due))
            assert finished.trial_events() == clean.trial_events()
            assert finished.totals(1).tolist() == clean.totals(1).tolist()
