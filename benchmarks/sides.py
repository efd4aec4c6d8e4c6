"""Time llmpsrl and its peers side by side. Each peer runs in its own virtual environment."""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llmpsrl

PEERS = Path(__file__).parent / "peers"


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="their venvs")
    parser.add_argument("--repeats", type=int, default=3, help="the median of so many is shown")
    print(
        f"Python {platform.python_version()} on {platform.machine()}, llmpsrl {llmpsrl.__version__}"
    )
    return parser.parse_args()


def peer_seconds(options: argparse.Namespace, peer: str, *values: object) -> float:
    """The median of the times that `peers/run_<peer>.py` prints, after it has warmed up."""
    python = options.peers.absolute() / peer / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", PEERS / f"{peer}.txt"], check=True)
    command = [python, PEERS.absolute() / f"run_{peer}.py", *map(str, (options.repeats, *values))]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return float(statistics.median(json.loads(done.stdout.splitlines()[-1])))


def median_seconds(options: argparse.Namespace, work: Callable[[Path], object]) -> float:
    """`work` gets a new folder each time."""
    times = []
    for _ in range(options.repeats):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            work(Path(folder))
            times.append(time.perf_counter() - started)
    return statistics.median(times)


def python_seconds(options: argparse.Namespace, task: str, **settings: Any) -> float:
    """`llmpsrl.run`, from reading the task to the finished report, with its results stored."""
    with tempfile.TemporaryDirectory() as folder:
        llmpsrl.run(task, **{**settings, "trials": 2, "episodes": 2, "out": folder})

    def run(folder: Path) -> None:
        assert llmpsrl.run(task, out=folder, **settings).complete

    return median_seconds(options, run)


def command_seconds(options: argparse.Namespace, *words: object) -> float:
    """A whole `llmpsrl run` process, with its start-up and imports."""
    command = [sys.executable, "-m", "llmpsrl", "run", *map(str, words), "--out"]
    return median_seconds(
        options, lambda folder: subprocess.run([*command, folder], capture_output=True, check=True)
    )
