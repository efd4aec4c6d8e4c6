"""The CPU time of each agent on a task that it fits, through `llmpsrl.run`, as a Markdown table.

Prompted agents play against the mock, so their times are llmpsrl's own cost and no model's.
"""

import argparse
import platform
import tempfile
import time
from typing import Any

import llmpsrl
from llmpsrl.agents.catalog import AGENTS
from llmpsrl.families.task import shipped_tasks

USUAL_TASKS: dict[str, dict[str, Any]] = {
    "bernoulli": {"set": {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}},
    "friedman1": {"episodes": 200},
    "deepsea": {},
    "lock": {},
}
"""An agent is timed on the first that it fits, or else on any shipped task."""
OWN_TASKS: dict[str, tuple[str, dict[str, Any]]] = {
    "bayes-optimal": ("bernoulli", {"episodes": 60, "set": {"means": "uniform", "arms": 2}}),
    "pfn-ts": ("friedman1", {"episodes": 200}),
    **dict.fromkeys(("boot-dqn", "epinet", "mc-dropout", "dqn"), ("deepsea", {})),
}
SEED = 20_270
ENOUGH_SECONDS = 0.2


def play(task: str, agent: str, **settings: Any) -> tuple[llmpsrl.Report, float]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        report = llmpsrl.run(task, agent, seed=SEED, out=folder, **settings)
        assert report.complete
        return report, time.process_time() - started


def row(task: str, agent: str, settings: dict[str, Any], enough: float) -> str:
    """After a warm-up, trials grow tenfold until they take `enough` seconds."""
    play(task, agent, **{**settings, "trials": 1, "episodes": 2})
    report, seconds = play(task, agent, trials=1, **settings)
    alone, trials = seconds, 1
    while seconds < enough and trials < 10_000:
        trials *= 10
        report, seconds = play(task, agent, trials=trials, **settings)
    calls, episodes = report.bill.calls, report.experiment.episodes
    each = f"{1e6 * seconds / (trials * episodes):,.1f} µs an episode"
    if calls:
        each = f"{1e3 * seconds / calls:.2f} ms a call to the mock"
    given = "".join(f", {key} {value}" for key, value in settings.get("set", {}).items())
    cells = (f"`{agent}`", f"`{task}`{given}", f"{episodes:,}", f"{alone:.3f} s", f"{trials:,}")
    return f"| {' | '.join(cells)} | {seconds:.2f} s | {each} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-a", "--agent", action="append", choices=AGENTS, help="only these (all)")
    parser.add_argument("--every-task", action="store_true", help="on all the tasks that it fits")
    parser.add_argument("--enough", type=float, default=ENOUGH_SECONDS, help="seconds for a row")
    options = parser.parse_args()
    print(f"Python {platform.python_version()} on {platform.machine()}. CPU time, without imports.")
    print("\n| Agent | Task | Episodes | One trial | Trials | All of them | That is |")
    print("|---" * 7 + "|")
    tasks = [*USUAL_TASKS.items(), *((t, {}) for t in shipped_tasks() if t not in USUAL_TASKS)]
    for agent in options.agent or AGENTS:
        refusal, timed = "", False
        for task, settings in [OWN_TASKS[agent], *tasks] if agent in OWN_TASKS else tasks:
            try:
                print(row(task, agent, settings, options.enough), flush=True)
            except llmpsrl.BadInput as error:
                refusal = refusal if "needs the extra" in refusal else str(error)
                continue
            timed = True
            if not options.every_task:
                break
        if not timed:
            print(f"| `{agent}` | {refusal} |" + " |" * 5)


if __name__ == "__main__":
    main()
