"""Play the runs behind the figures for language models in docs/results.md, and print them.

Each run is stored in a folder of its name, and goes on from there if it was interrupted.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import llmpsrl
from llmpsrl.families.task import load_task
from llmpsrl.reports import wording

SEED = 2027
"""No prompt or constant was developed on it."""
GUIDED, INFORMATION = "llm-psrl-guided", "llm-prior,explore=information"
SMALL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
MEDIUM = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct,dtype=int8"
LARGE = "hf:HuggingFaceTB/SmolLM3-3B,dtype=int8"


class Run(NamedTuple):
    task: str
    agents: list[str]
    model: str
    trials: int
    changes: dict[str, Any] | None = None


def wrong_hints() -> dict[str, list[str]]:
    """Each theme's words get the hint of the next theme."""
    hints = load_task("wordle-themes", {})[0].parameters["hints"]
    texts = list(hints)
    return dict(zip(texts[1:] + texts[:1], hints.values(), strict=True))


RUNS = {
    "wordle-360m": Run("wordle", ["llm-prior", INFORMATION], SMALL, 1000),
    "themes-360m": Run("wordle-themes", ["llm-prior", INFORMATION], SMALL, 1000),
    "wrong-360m": Run("wordle-themes", ["llm-prior"], SMALL, 1000, {"hints": wrong_hints()}),
    "wordle-3b": Run("wordle", [GUIDED], LARGE, 24),
    "things-3b": Run("things", [GUIDED], LARGE, 100),
    "things-360m": Run("things", [GUIDED, f"{GUIDED},planner=exact"], SMALL, 100),
    "things-1.7b": Run("things", [GUIDED], MEDIUM, 100),
    "things-1.7b-exact": Run("things", [f"{GUIDED},planner=exact"], MEDIUM, 100),
    "stated-3b": Run("wordle-themes", ["llm-prior,weights=stated"], LARGE, 16),
    "things-naive": Run("things", ["naive"], f"{LARGE},max_tokens=200", 8),
    "things-paper": Run("things", ["llm-psrl"], f"{LARGE},max_tokens=1500", 8),
}


def play(run: Run, folder: Path) -> llmpsrl.Report:
    if folder.exists():
        return llmpsrl.resume(folder)
    agents = [*run.agents, "no-model", "psrl"]
    options = {"trials": run.trials, "seed": SEED, "set": run.changes, "concurrency": 24}
    return llmpsrl.run(run.task, agents, models=run.model, out=folder, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; by default all")
    given = parser.parse_args()
    for name in given.runs or RUNS:
        report = play(RUNS[name], given.folder / name)
        print(f"\n{name}")
        for result in report:
            interval = wording.interval(result.ci95, 2, result.trials)
            solved = "" if result.won is None else f"{result.won.sum()} of {result.trials} solved"
            used = f"{result.usage.invalid} of {result.usage.calls} calls invalid"
            print(f"  {result.agent}: {result.mean:.2f} ({interval}), {solved}, {used}")
        for each in report.comparisons:
            interval = wording.interval(each.ci95, 2, each.trials)
            names = " against ".join(report[label].agent for label in (each.first, each.second))
            print(f"  {names}: {each.difference:+.2f} ({interval}), {each.verdict}", flush=True)


if __name__ == "__main__":
    main()
