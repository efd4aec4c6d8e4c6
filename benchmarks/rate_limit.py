"""A run of 240 calls against servers that admit 30 calls in 10 s and send no Retry-After.

Run it from the repository as `python -m benchmarks.rate_limit`. It exits with 1 if a run takes
more than 1.3 times the least possible time, or sends more than 1.3 requests a call.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tests.loopback import Http, Loopback
from tests.playing import bandit_player
from tests.rate_limits import LIMITS

TRIALS, EPISODES, DELAY = 20, 12, 0.2
ADMITTED, WINDOW = 30, 10
CALLS = TRIALS * EPISODES
LEAST_SECONDS = (CALLS / ADMITTED - 1) * WINDOW
"""From the first request to the last. The first 30 calls need no wait."""
TARGET = 1.3
REFUSAL = Http(429, {"error": {"message": "Too many requests."}})


def measure(limit: Callable[[int, int], Callable[[float], bool]]) -> tuple[float, int]:
    """The seconds from the first request to the last, and the number of requests."""
    admits = limit(ADMITTED, WINDOW)
    server = Loopback(
        bandit_player, delay=DELAY, fault=lambda got: None if admits(got.time) else REFUSAL
    )
    with server, tempfile.TemporaryDirectory() as folder:
        words = ["run", "bernoulli", "--agent=naive", f"--model={server.spec()}"]
        words += [f"--trials={TRIALS}", f"--episodes={EPISODES}", f"--out={folder}/run"]
        subprocess.run([sys.executable, "-m", "llmpsrl", *words], check=True, capture_output=True)
    return server.requests[-1].time - server.requests[0].time, len(server.requests)


def main() -> int:
    with ThreadPoolExecutor(len(LIMITS)) as pool:
        results = list(pool.map(measure, LIMITS))
    worst = 0.0
    for limit, (seconds, requests) in zip(LIMITS, results, strict=True):
        slower, more = seconds / LEAST_SECONDS, requests / CALLS
        print(f"{limit.__name__:16}{seconds:5.1f} s", end=" ")
        print(f"{slower:5.2f}× the least {more:5.2f} requests a call")
        worst = max(worst, slower, more)
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
