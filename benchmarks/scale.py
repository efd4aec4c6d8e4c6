"""CPU time, wall time and peak memory of run, resume, report and view, at two sizes of each job.

Every figure is that of a whole new process. The resumed run has lost its first entry's last block
or trial, as if it had been killed just before storing it.
"""

import argparse
import csv
import json
import os
import platform
import random
import sqlite3
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

GROWTH = 10
COMMANDS = ("run", "resume", "report", "view")
MEASURED = """
import atexit, json, resource, sys
from llmpsrl.cli import main

def record():
    with open("usage.json", "w") as file:
        json.dump(resource.getrusage(resource.RUSAGE_SELF)[:3], file)

atexit.register(record)
main()
"""
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


class Job(NamedTuple):
    usual: int
    command: Callable[[int, Path], str]
    """What follows `llmpsrl run`, from the size and a folder for its files."""
    power: int = 1
    """The work is proportional to the size to this power."""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu:.1f} / {self.wall:.1f} / {self.megabytes:.0f}"


def word_task(words: int, folder: Path) -> str:
    rng = random.Random(words)
    lines = ("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(words))
    (folder / "words.txt").write_text("\n".join(lines))
    (folder / "words.toml").write_text('family = "guessing"\n[parameters]\nsecrets = "words.txt"\n')
    return "words.toml --episodes 8"


def write_table(rows: int, folder: Path) -> None:
    """A log of uniformly random choices among three arms, and the arm that was best."""
    rng = random.Random(rows)
    with (folder / "table.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow([*(f"x{i}" for i in range(8)), "city", "action", "reward", "best"])
        for _ in range(rows):
            context = [round(rng.random(), 4) for _ in range(8)]
            best, action = "abc"[context.index(max(context[:3]))], rng.choice("abc")
            table.writerow([*context, rng.choice("NESW"), action, int(action == best), best])


def table_task(rows: int, folder: Path) -> str:
    write_table(rows, folder)
    return "table.csv --set label=best --set ignore=action,reward"


def evaluation(rows: int, folder: Path) -> str:
    write_table(rows, folder)
    return "evaluate table.csv -a lin-ts --propensity uniform --ignore best"


BANDIT = "bernoulli --set means=[0.6,0.4,0.4,0.4,0.4]"
JOBS = {
    "Trials": Job(3000, lambda n, _: f"{BANDIT} -a psrl -a greedy --trials {n}"),
    "Episodes": Job(5000, lambda n, _: f"{BANDIT} -a psrl -a ucb --episodes {n}"),
    "Prompted episodes": Job(100, lambda n, _: f"{BANDIT} -a llm-psrl --trials 2 --episodes {n}"),
    "States": Job(
        10, lambda n, _: f"riverswim -a psrl --trials 50 --set horizon=20 --set states={n}", power=2
    ),
    "Words": Job(2000, lambda n, at: f"{word_task(n, at)} -a psrl --trials 1000"),
    "Prompted words": Job(2000, lambda n, at: f"{word_task(n, at)} -a llm-psrl -a llm-psrl-guided"),
    "Table rows": Job(20_000, lambda n, at: f"{table_task(n, at)} -a lin-ts"),
    # Three calls an episode, and no update after the last.
    "Stored calls": Job(
        5900, lambda n, _: f"{BANDIT} -a llm-psrl --episodes 20 --trials {max(1, n // 59)}"
    ),
}
LOGGED_ROWS = 5000
SMALLEST = Job(1, lambda n, _: "bernoulli -a psrl --trials 1 --episodes 1")


def lose_last_block(run: Path) -> None:
    last = "SELECT max(first) FROM scores WHERE entry = 0"
    with closing(sqlite3.connect(run / "run.sqlite")) as db, db:
        db.execute(f"DELETE FROM scores WHERE entry = 0 AND first = ({last})")


def command(folder: Path, *words: str) -> Cost:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *words], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"llmpsrl {' '.join(words)} failed:\n{done.stderr}")
    return recorded(folder, time.perf_counter() - started)


def view(folder: Path) -> Cost:
    """Opens the run, then its first trial, and goes to that trial's end."""
    from tui import terminal

    with terminal(folder, "-c", MEASURED, "view", "run") as screen:
        wall = screen.seconds_until("Complete")
        for key, shown in (("t", "Trial 1"), ("\r", "frame 1 of")):
            screen.press(key)
            wall += screen.seconds_until(shown)
        screen.press("\x1b[F")
        wall += screen.seconds_until(" · frame ")
    return recorded(folder, wall)


def recorded(folder: Path, wall: float) -> Cost:
    user, system, peak = json.loads((folder / "usage.json").read_text())
    (folder / "usage.json").unlink()
    return Cost(user + system, wall, peak / _MEGABYTE)


def measure(job: Job, size: int) -> tuple[list[Cost], float]:
    """The cost of each of `COMMANDS`, and the megabytes of the run's file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        costs = [command(folder, "run", *job.command(size, folder).split(), "--out", "run")]
        lose_last_block(folder / "run")
        costs += [command(folder, "resume", "run"), command(folder, "report", "run"), view(folder)]
        return costs, (folder / "run" / "run.sqlite").stat().st_size / 2**20


def rows(names: list[str]) -> Iterator[list[str]]:
    yield ["Job", "Size", *(f"`{name}`" for name in COMMANDS), "File, MB"]
    yield ["---"] * (3 + len(COMMANDS))
    sizes = [("The smallest run", "", SMALLEST, 1)]
    for name in names:
        usual, large = JOBS[name].usual, GROWTH * JOBS[name].usual
        sizes += [(name, f"{usual:,}", JOBS[name], usual), ("", f"{large:,}", JOBS[name], large)]
    for name, shown, job, size in sizes:
        costs, file = measure(job, size)
        yield [name, shown, *map(str, costs), f"{file:.1f}"]


def evaluations() -> Iterator[list[str]]:
    yield from (["Logged rows", "`evaluate`"], ["---"] * 2)
    for size in (LOGGED_ROWS, GROWTH * LOGGED_ROWS):
        with tempfile.TemporaryDirectory() as name:
            yield [f"{size:,}", str(command(Path(name), *evaluation(size, Path(name)).split()))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--job", action="append", choices=[*JOBS, "Logged rows"], help="only these (all)"
    )
    options = parser.parse_args()
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores.")
    print("A cell is CPU seconds / wall seconds / peak megabytes.")
    wanted = options.job or [*JOBS, "Logged rows"]
    tables = [rows([name for name in wanted if name in JOBS])]
    for table in [*tables, evaluations()] if "Logged rows" in wanted else tables:
        print()
        for row in table:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
