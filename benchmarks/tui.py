"""How soon the TUI appears, answers a key under load, and opens a large run.

Each time is taken from outside, on a pseudo-terminal of 140×45, until the text is written to it.
"""

import argparse
import fcntl
import os
import platform
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import llmpsrl

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("One word")

Empty().run()
"""
STARTED_COMPARISON = """
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.tui.app import LlmpsrlApp
from llmpsrl.tui.app import stop_runs

async def start(pilot):
    while not pilot.app.pages:
        await pilot.pause(0.1)
    setup = await pilot.app.section("compare")
    setup.fill(make_config("bernoulli", {settings!r}))
    setup.action_start()

app = LlmpsrlApp()
app.run(auto_pilot=start)
stop_runs(app)
"""
LOADS = {
    "200 mock trials at once": {"agents": ["llm-psrl"], "trials": 200, "concurrency": 200},
    "10,000 numeric trials in a worker": {"agents": ["psrl"], "trials": 10_000, "episodes": 10_000},
}
CALLS_A_TRIAL = 299
ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._since = time.perf_counter()
        self._seen = b""

    def press(self, keys: str) -> None:
        self._seen, self._since = b"", time.perf_counter()
        os.write(self._descriptor, keys.encode())

    def seconds_until(self, text: str) -> float:
        """Since the start or the last key."""
        while text.encode() not in ESCAPES.sub(b"", self._seen):
            if time.perf_counter() - self._since > 120:
                raise TimeoutError(f"'{text}' never appeared")
            self._read(1)
        return time.perf_counter() - self._since

    def idle(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        while (left := until - time.perf_counter()) > 0:
            self._read(left)

    def _read(self, timeout: float) -> None:
        if select.select([self._descriptor], [], [], timeout)[0]:
            self._seen += os.read(self._descriptor, 1 << 20)


@contextmanager
def terminal(folder: Path, *arguments: str) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 45, 140, 0, 0))
    keyless = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    environment = {**keyless, "TERM": "xterm-256color", "COLUMNS": "140", "LINES": "45"}
    screen = Terminal(ours)
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, **streams)
    try:
        yield screen
        screen.press("\x11")
        for _ in range(100):
            if process.poll() is None:
                screen.idle(0.1)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def first_frame(folder: Path, repeats: int) -> None:
    empty, first, ready = [], [], []
    for _ in range(repeats):
        with terminal(folder, "-c", EMPTY_APP) as screen:
            empty.append(screen.seconds_until("One word"))
        with terminal(folder, "-m", "llmpsrl") as screen:
            first.append(screen.seconds_until("Watch an agent"))
            ready.append(screen.seconds_until("not a language model"))
    theirs, ours = statistics.median(empty), statistics.median(first)
    print(f"First frame: {ours:.3f} s, {ours / theirs:.2f}× a one-word app's {theirs:.3f} s")
    print(f"Ready to play: {statistics.median(ready):.2f} s")


def key_presses(folder: Path, presses: int) -> None:
    """The key opens the help screen, which is among the most work that a key causes."""
    for name, settings in LOADS.items():
        script = STARTED_COMPARISON.format(settings={**settings, "models": ["mock"]})
        times = []
        with terminal(folder, "-c", script) as screen:
            screen.seconds_until("Running")
            for _ in range(presses):
                screen.idle(0.3)
                screen.press("?")
                times.append(1000 * screen.seconds_until("On this screen"))
                screen.idle(0.1)
                screen.press("?")
                screen.seconds_until("Running")
        median = statistics.median(times)
        print(f"A key with {name}: median {median:.0f} ms, worst {max(times):.0f} ms")


def large_run(folder: Path, calls: int) -> None:
    trials = -(-calls // CALLS_A_TRIAL)
    run = folder / "runs" / f"bernoulli-{trials}"
    if not run.exists():
        llmpsrl.run("bernoulli", trials=trials, out=run)
    with terminal(folder, "-m", "llmpsrl", "view", str(run)) as screen:
        whole = screen.seconds_until("Complete")
        screen.press("t")
        screen.seconds_until("Trial 1")
        screen.press("\r")
        trial = screen.seconds_until("frame 1 of")
    with terminal(folder, "-m", "llmpsrl") as screen:
        screen.seconds_until("not a language model")
        screen.press("3")
        screen.seconds_until("· complete")
        screen.press("\r")
        listed = screen.seconds_until("Complete")
    print(
        f"A run of {trials * CALLS_A_TRIAL:,} calls opens in {listed:.2f} s from the list of runs, "
        f"and in {whole:.2f} s from a shell. One of its trials opens in {trial:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9, help="of starts and of key presses")
    parser.add_argument("--calls", type=int, default=100_000, help="in the large run")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse that run")
    options = parser.parse_args()
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as large:
        first_frame(Path(scratch), options.repeats)
        key_presses(Path(scratch), options.repeats)
        large_run((options.keep or Path(large)).absolute(), options.calls)


if __name__ == "__main__":
    main()
