"""Guided PSRL's excess regret over exact PSRL, and its tokens, as shares of llm-psrl's.

Give the runs of one task. The interval is a percentile bootstrap over paired trials.
"""

import argparse

import numpy as np

import llmpsrl

RESAMPLES = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    report = llmpsrl.report(*parser.parse_args().runs)
    guided, paper, exact = (report[agent] for agent in ("llm-psrl-guided", "llm-psrl", "psrl"))
    excess = np.array([guided.totals, paper.totals]) - exact.totals
    draws = np.random.default_rng(0).integers(exact.trials, size=(RESAMPLES, exact.trials))
    resampled = excess[:, draws].mean(axis=-1)
    low, high = np.percentile(resampled[0] / resampled[1], [2.5, 97.5])
    ours, theirs = excess.mean(axis=1)
    print(f"{exact.trials} paired trials")
    print(
        f"Excess regret: {ours:.2f} / {theirs:.2f} = {ours / theirs:.2f} ({low:.2f} to {high:.2f})"
    )
    ours, theirs = (result.reported_usage.tokens / result.trials for result in (guided, paper))
    print(f"Tokens a trial: {ours:,.0f} / {theirs:,.0f} = {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
