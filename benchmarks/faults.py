"""Kill and resume a capped run against servers that fail one attempt in five, and check it.

Run it from the repository as `python -m benchmarks.faults`. It exits with 1 if a check fails.
"""

import argparse
import hashlib
import math
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmpsrl.runs.store.database import FILE_NAME
from llmpsrl.runs.store.reader import RunReader
from tests.loopback import Http, Loopback, Received, count_tokens
from tests.playing import bandit_player

ROOT = Path(__file__).resolve().parents[1]
MODELS = ("vllm:test", "openai:gpt-6-luna", "anthropic:claude-haiku-5-5")
EPISODES = 10
CALLS_A_TRIAL = 3 * EPISODES - 1
KEY = "planted-0123456789-abcdef"
_ECHO = {"error": {"message": f"Something went wrong with {KEY}."}}
FAULTS: dict[str, Sequence[Any]] = {
    "429": [Http(429, _ECHO), Http(429, _ECHO, {"retry-after-ms": "200"})],
    "5xx": [Http(status, _ECHO) for status in (500, 502, 503)],
    "reset": ["reset"],
    "hang": ["hang"],
    "junk": ["null", "html", "broken-json", Http(200, _ECHO)],
}
_UNBILLED = ("429", "5xx")


@dataclass
class Books:
    """The providers' own account, at a dollar a million tokens. Each attempt has a number."""

    failure_rate: float
    rng: random.Random
    requests: list[int] = field(default_factory=list)
    """What each attempt asked, as a hash."""
    outcomes: Counter[str] = field(default_factory=Counter)
    dollars: float = 0.0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def fault(self, request: Received) -> Any:
        if self.rng.random() >= self.failure_rate:
            return None
        kind = self.rng.choice(list(FAULTS))
        # The least kind assumption: an attempt that broke off had used up its whole limit.
        written = None if kind in _UNBILLED else request.max_tokens
        self._enter(kind, request.messages, request.seed, written)
        return self.rng.choice(FAULTS[kind])

    def answer(self, messages: list[Any], schema: Any, seed: int | None) -> str:
        """The reply ends with its attempt's number, which the journal keeps and agents ignore."""
        text = bandit_player(messages, schema, seed)
        number = self._enter("answered", messages, seed, count_tokens(f"{text} #{0:07}"))
        return f"{text} #{number:07}"

    def _enter(self, kind: str, messages: list[Any], seed: int | None, written: int | None) -> int:
        with self._lock:
            if written is not None:
                self.dollars += (written + sum(count_tokens(text) for _, text in messages)) / 1e6
            self.outcomes[kind] += 1
            self.requests.append(hash((*messages, seed)))
            return len(self.requests) - 1


class Runner:
    """Starts one run, and after that resumes it, each time in a new process."""

    def __init__(self, folder: Path, options: Sequence[str]) -> None:
        self.folder, self._options = folder, options
        self.log = folder.with_suffix(".log")

    def play(self, cap: float, kill_when: Callable[[], bool]) -> int | None:
        """The exit status, or None if it was killed."""
        words = ["run", *self._options, "--out"] if not self.exists else ["resume"]
        command = [sys.executable, "-m", "llmpsrl", *words, self.folder, f"--max-cost={cap}"]
        env = {**os.environ, "PYTHONPATH": str(ROOT), "PLANTED": KEY}
        with self.log.open("a") as log:
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        try:
            while process.poll() is None and not kill_when():
                time.sleep(0.02)
            return process.poll()
        finally:
            process.kill()
            process.wait()

    @property
    def exists(self) -> bool:
        return (self.folder / FILE_NAME).exists()

    def query(self, sql: str) -> list[Any]:
        with RunReader.open(self.folder) as run:
            return run._db.execute(sql).fetchall()

    def receipts(self) -> set[int]:
        """The number of every attempt whose reply is in the journal."""
        return {int(end) for (end,) in self.query("SELECT substr(reply, -8, 7) FROM exchanges")}

    def result(self) -> str:
        """A hash of every score, every moment of every story, and every prompt and reply."""
        digest = hashlib.sha256()
        for sql in (
            "SELECT * FROM scores ORDER BY entry, first",
            "SELECT json FROM moments ORDER BY entry, trial, position",
            "SELECT entry, trial, episode, step, role, attempt, cost, text, turns, "
            "substr(reply, 1, length(reply) - 8) FROM calls JOIN exchanges ON call = calls.id "
            "JOIN systems ON system = systems.id ORDER BY 1, 2, 3, 4, 5, 6",
        ):
            for row in self.query(sql):
                digest.update(repr(row).encode())
        return digest.hexdigest()


@dataclass
class Ordeal:
    """Kills a run at random, and raises its cap by `step` each time that it is reached."""

    runner: Runner
    books: Books
    step: float
    ends: Counter[str] = field(default_factory=Counter)
    journalled: set[int] = field(default_factory=set)
    cap: float = 0.0
    spent: float = 0.0
    fullest: float = 0.0
    """The largest share of the cap that was charged."""
    within_cap: bool = True
    _startup: float = 0.0

    def endure(self, calls: int, kills: int, rng: random.Random) -> None:
        self.cap = self.step
        for kill, share in enumerate(sorted(rng.uniform(0, 0.95) for _ in range(kills))):
            # One kill in four falls while the process starts and replays its journal.
            early = rng.uniform(0.5, 1) * self._startup if kill % 4 == 3 else math.inf
            while self.ends["killed"] <= kill and not self.ends["complete"]:
                self._live(share * calls - len(self.journalled), early)
        while not self.ends["complete"]:
            self._live(math.inf, math.inf)

    def _live(self, replies: float, seconds: float) -> None:
        """One process, which is killed after so many replies or seconds."""
        outcomes, started = self.books.outcomes, time.monotonic()
        before = outcomes["answered"]

        def due() -> bool:
            age, answered = time.monotonic() - started, outcomes["answered"] - before
            if not answered:
                self._startup = age
            return answered >= max(1, replies) or age > seconds

        status = self.runner.play(self.cap, due)
        if status not in (None, 0, 3) or self.ends.total() > 200:
            raise RuntimeError(f"The run cannot go on:\n{self.runner.log.read_text()[-2000:]}")
        capped = self.runner.exists and self._audit() and status == 3
        end = {None: "killed", 0: "complete", 3: "capped" if capped else "gave up"}[status]
        self.ends[end] += 1
        print(f"{end}: {len(self.journalled):,} calls, ${self.spent:.2f} of ${self.cap:.2f}")
        self.cap += self.step * capped

    def _audit(self) -> bool:
        """Compare the run's file with the providers' books, and say if it reached its cap."""
        self.journalled |= self.runner.receipts()
        with RunReader.open(self.runner.folder) as run:
            self.spent = run.spent().dollars
            self.within_cap &= self.books.dollars - 1e-9 <= self.spent <= self.cap + 1e-9
            self.fullest = max(self.fullest, self.spent / self.cap)
            return "max_cost" in run.halt().needs

    def repeats(self) -> int:
        """Attempts at a request that came after its last journalled reply."""
        requests = self.books.requests
        last = {requests[number]: number for number in sorted(self.journalled)}
        return sum(number > last.get(request, -1) for number, request in enumerate(requests))


def measure(folder: Path, options: argparse.Namespace) -> dict[str, bool]:
    models, rng = options.model or MODELS, random.Random(options.seed)
    trials = math.ceil(options.calls / CALLS_A_TRIAL / len(models))
    calls = trials * CALLS_A_TRIAL * len(models)
    words = ["bernoulli", "--agent=llm-psrl", f"--trials={trials}", f"--episodes={EPISODES}"]
    words += ["--set=means=[0.6,0.4,0.4,0.4,0.4]", f"--concurrency={options.concurrency}"]
    settings = f"price=1/1,max_tokens=200,key_env=PLANTED,timeout={options.timeout}"
    with ExitStack() as stack:
        servers = [stack.enter_context(Loopback()) for _ in models]
        for server, model in zip(servers, models, strict=True):
            server.requests = deque(maxlen=1)
            words.append(f"--model={server.spec(model)},{settings}")

        def serve(failure_rate: float) -> Books:
            books = Books(failure_rate, random.Random(options.seed))
            for server in servers:
                server.answer, server.fault = books.answer, books.fault
            return books

        clean, faulty = Runner(folder / "clean", words), Runner(folder / "faulty", words)
        price = Ordeal(clean, serve(0), step=1e6)
        price.endure(calls, 0, rng)
        ordeal = Ordeal(faulty, serve(0.2), step=price.books.dollars / 2)
        ordeal.endure(calls, options.kills, rng)
    _show(ordeal, price.books.dollars)
    files = [file for file in folder.rglob("*") if file.is_file()]
    return {
        f"It was killed {options.kills} times": ordeal.ends["killed"] == options.kills,
        "Its scores, stories and calls equal the clean run's": faulty.result() == clean.result(),
        "Each call was journalled once": len(ordeal.journalled) == calls,
        "No journalled call was sent again": ordeal.repeats() == 0,
        "The cap was reached": ordeal.ends["capped"] > 0,
        "Each time it ended, the providers' bill ≤ its own account ≤ the cap": ordeal.within_cap,
        "The key is in no file or message": all(KEY.encode() not in f.read_bytes() for f in files),
    }


def _show(ordeal: Ordeal, clean_dollars: float) -> None:
    books = ordeal.books
    print(f"\nProcesses: {dict(ordeal.ends)}")
    print(f"Attempts: {len(books.requests):,} {dict(books.outcomes)}")
    print(f"Replies lost in flight: {books.outcomes['answered'] - len(ordeal.journalled):,}")
    print(
        f"Billed ${books.dollars:.2f} (clean ${clean_dollars:.2f}), charged ${ordeal.spent:.2f}, "
        f"and at most {ordeal.fullest:.2%} of the cap\n"
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000, help="at least so many")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--model", action="append", help=f"repeatable ({', '.join(MODELS)})")
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--timeout", type=float, default=5, help="seconds that a hang lasts")
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        checks = measure(Path(folder), parser.parse_args(arguments))
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':7}{claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
