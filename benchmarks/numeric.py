"""Numeric agents' steps a second, beside mabwiser's Beta and linear samplers and rlberry's PSRL."""

import resource

from sides import arguments, command_seconds, peer_seconds, python_seconds

RIVER = {"states": 6, "horizon": 20}


def main() -> None:
    options = arguments(__doc__)
    wordle = command_seconds(options, "wordle", "-a", "psrl", "--trials", 10_000)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"psrl on wordle, 10,000 games, whole command: {wordle:.2f} s, {megabytes:.0f} MB")

    # The peers play one trial after another, so a few trials give their rate.
    works = [
        (
            "bernoulli",
            "beta-ts",
            {"means": [0.6, 0.4, 0.4, 0.4, 0.4]},
            10_000,
            100,
            1,
            "mabwiser",
            50,
        ),
        ("linear", "lin-ts", {}, 100, 2000, 1, "mabwiser", 1),
        ("riverswim", "psrl", RIVER, 500, 200, RIVER["horizon"], "rlberry", 5),
    ]
    for task, agent, given, trials, episodes, horizon, peer, peer_trials in works:
        steps = episodes * horizon
        theirs = peer_trials * steps / peer_seconds(options, peer, peer_trials, episodes, task)
        print(f"\n{agent} on {task}; {peer} does {theirs:,.0f} steps/s")
        times = {}
        for count in (trials, 1):
            settings = {"agents": agent, "trials": count, "episodes": episodes, "set": given}
            times[f"Python, {count:,} × {episodes}"] = (
                count,
                python_seconds(options, task, **settings),
            )
        words = [task, "-a", agent, "--trials", trials, "--episodes", episodes]
        words += [f"--set={key}={value}" for key, value in given.items()]
        times[f"Whole command, {trials:,} × {episodes}"] = trials, command_seconds(options, *words)
        for name, (count, seconds) in times.items():
            ours = count * steps / seconds
            print(f"  {name:30}{seconds:7.3f} s {ours:12,.0f} steps/s {ours / theirs:7.1f}×")


if __name__ == "__main__":
    main()
