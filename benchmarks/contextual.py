"""pfn-ts against the linear baselines and Thompson sampling (extra `datasets`).

Runs are kept in a folder, and an interrupted benchmark goes on from them.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import llmpsrl

AGENTS = ["pfn-ts", "lin-ts", "lin-ucb"]
FRIEDMAN = ["friedman1", "friedman2", "friedman3"]
TABLES = {"sklearn:wine": 178, "sklearn:breast_cancer": 569, "sklearn:digits": 1797}
EPISODES = dict.fromkeys([*FRIEDMAN, "linear", "trees"], 2000) | TABLES
ABLATIONS = ["encoding=separate", "encoding=joint", "base=4", "centre=snapshot", "greedy=true"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--workers", type=int, default=1)
options = parser.parse_args()


def run(name: str, task: str, agents: list[str], **settings: Any) -> Any:
    out = options.folder / name.replace(":", "-")
    if out.exists():
        return llmpsrl.resume(out, workers=options.workers)
    return llmpsrl.run(task, agents, out=out, workers=options.workers, **settings)


def cell(result: Any) -> str:
    digits = int(result.mean < 100)
    return f"{result.mean:,.{digits}f} ± {result.ci95[1] - result.mean:.{digits}f}"


means = {}
for task, episodes in EPISODES.items():
    report = run(task, task, AGENTS, trials=20, episodes=episodes)
    means[task] = [result.mean for result in report]
    print(f"| `{task}` | {episodes:,} |", *(f"{cell(result)} |" for result in report), flush=True)
    if task in FRIEDMAN:
        gap = (
            min(report.results[1:], key=lambda result: result.mean).totals - report["pfn-ts"].totals
        )
        low, high = stats.ttest_1samp(gap, 0).confidence_interval()
        print(f"  Below the better baseline by {gap.mean():.0f} ({low:.0f} to {high:.0f})")
        report.write_plot(options.folder / f"{task}.png")
print("Average ranks:", stats.rankdata(list(means.values()), axis=1).mean(axis=0))
ours, theirs = np.sum([(means[task][0], min(means[task][1:])) for task in FRIEDMAN], axis=0)
print(f"Friedman tasks: {ours:.0f} against {theirs:.0f}, a share of {ours / theirs:.2f}")

paper = {"means": [0.6, 0.4, 0.4, 0.4, 0.4]}
for name, agent, trials in (("own", "pfn-ts", 100), ("exact", "pfn-ts,predictor=exact", 2000)):
    for result in run(
        name, "bernoulli", [agent, "beta-ts"], trials=trials, episodes=1000, set=paper
    ):
        abandoned = result.suffix_failures.mean
        print(
            f"bernoulli, {trials} trials, {result.agent}: {cell(result)}, {abandoned:.2%} abandon"
        )

variants = [f"pfn-ts,{ablation}" for ablation in ABLATIONS]
for result in run("ablations", "friedman1", variants, trials=20, episodes=2000):
    print(f"friedman1, {result.agent}: {cell(result)}")
