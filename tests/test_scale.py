"""Work and memory grow no faster than the job. These count; `benchmarks/scale.py` times."""

import itertools
import sqlite3
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from benchmarks.scale import COMMANDS, GROWTH, JOBS, evaluation, lose_last_block
from llmpsrl.runs.config.resolve import MAX_SCORES, resolve
from llmpsrl.runs.config.run_config import make_config

# A size that is nearly all fixed cost, and one that is not.
SIZES = {
    "Trials": (10, 1000),
    "Episodes": (2, 50),
    "Prompted episodes": (2, 8),
    "States": (2, 4),
    "Words": (20, 100),
    "Prompted words": (100, 2000),
    "Table rows": (200, 1000),
    "Stored calls": (59, 59 * 20),
}
FEWER = {
    "Stored calls": "--episodes 2",
    "Trials": "--episodes 10",
    "Prompted words": "--trials 2",
    "Table rows": "--episodes 20",
}
COUNTED = ("function calls", "SQLite steps", "bytes")
_SQLITE_STEPS = 100


@pytest.fixture
def count(monkeypatch):
    """`count(work)` gives each of `COUNTED`, over all threads."""
    connect, steps = sqlite3.connect, itertools.count()

    def counting(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(lambda: next(steps) < 0, _SQLITE_STEPS)
        return db

    monkeypatch.setattr(sqlite3, "connect", counting)

    def measure(work):
        calls, before = itertools.count(), next(steps)

        def trace(frame, event, argument):
            next(calls)

        earlier = sys.gettrace(), threading.gettrace()
        tracemalloc.start()
        sys.settrace(trace), threading.settrace(trace)
        try:
            work()
        finally:
            sys.settrace(earlier[0]), threading.settrace(earlier[1])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return np.array([next(calls), _SQLITE_STEPS * (next(steps) - before), peak])

    return measure


def assert_in_proportion(names, costs, sizes, power=1):
    """Beyond the smallest job's, a unit of work may cost half as much again in the largest.

    A peak of memory is no sum of parts, so it is taken whole.
    """
    least, usual, large = np.array(costs)
    first, second, third = np.array(sizes) ** power
    unsteady = 0.05 * least + 1000
    allowed = least + 1.5 * np.maximum(usual - least, unsteady) * (third - first) / (second - first)
    allowed[:, -1] = 1.5 * usual[:, -1] * third / second
    too_many = np.argwhere(large > allowed)
    assert not [f"{names[i]}: {np.array(costs)[:, i, j]} {COUNTED[j]}" for i, j in too_many]


def succeed(cli, line):
    outcome = cli(*line.split())
    assert outcome.status == 0, outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_ten_times_the_job_is_about_ten_times_the_work_and_memory(name, cli, count):
    from llmpsrl.tui.state.recording import Recording
    from llmpsrl.tui.state.standings import Standings

    def cost(size, out, measure=count):
        run = f"run {JOBS[name].command(size, Path())} {FEWER.get(name, '')} --out {out}"
        ran = measure(lambda: succeed(cli, run))
        lose_last_block(out)
        return [
            ran,
            measure(lambda: succeed(cli, f"resume {out}")),
            measure(lambda: succeed(cli, f"report {out}")),
            measure(lambda: (Standings.read(out), Recording.read(out))),
        ]

    sizes = (*SIZES[name], GROWTH * SIZES[name][1])
    cost(sizes[0], Path("warm-up"), lambda work: work())
    costs = [cost(size, Path(f"at-{size}")) for size in sizes]
    assert_in_proportion(COMMANDS, costs, sizes, JOBS[name].power)


@pytest.mark.slow
def test_ten_times_the_logged_rows_are_about_ten_times_the_work_and_memory(cli, count):
    def cost(rows):
        line = f"{evaluation(rows, Path())} --trials 2"
        return [count(lambda: succeed(cli, line))]

    sizes = (60, 200, 2000)
    succeed(cli, evaluation(sizes[0], Path()))
    assert_in_proportion(["evaluate"], list(map(cost, sizes)), sizes)


@pytest.mark.parametrize("episodes", [10_000, 100_000, 1_000_000])
def test_long_trials_are_played_in_few_blocks(episodes):
    trials = min(1000, MAX_SCORES // episodes)
    plan = make_config("bernoulli", {"agents": "psrl", "trials": trials, "episodes": episodes})
    experiment = resolve(plan)
    assert len(list(experiment.blocks(experiment.entries[0]))) <= 10


@pytest.mark.parametrize(
    ("line", "limit"),
    [
        ("bernoulli --trials 1000001", "1000000"),
        ("bernoulli --episodes 1000001", "1000000"),
        ("bernoulli -a psrl --trials 1000000 --episodes 101", "100000000"),
        ("bernoulli --trials 100000", "20000000"),
        ("bernoulli --set means=uniform --set arms=10001", "10000"),
        ("riverswim --set states=1001", "1000"),
        ("riverswim --set states=1000 --set horizon=251", "500000000"),
        ("lock --set length=7 --set repeats=true", "1000000"),
        ("wordle --set secrets=huge.csv", "50 MB"),
        ("huge.csv", "50 MB"),
    ],
)
def test_past_a_limit_a_run_is_refused_before_the_work_begins(line, limit, cli, count):
    with Path("huge.csv").open("w") as sparse:
        sparse.truncate(50_000_001)
    refused = cli("run", *line.split())
    assert refused.status == 2
    assert f" {limit}" in refused.err.replace(",", "")
    assert not Path("runs").exists()
    assert all(count(lambda: cli("run", *line.split())) < [100_000, 1000, 5_000_000])
