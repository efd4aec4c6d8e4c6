"""Beta Thompson sampling on five Bernoulli arms. Arguments: repeats, trials, episodes."""

import json
import sys
import time

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

MEANS = [0.6, 0.4, 0.4, 0.4, 0.4]


def seconds(trials: int, episodes: int) -> float:
    started = time.perf_counter()
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        agent = MAB(list(range(len(MEANS))), LearningPolicy.ThompsonSampling(), seed=trial)
        agent.fit([], [])
        for _ in range(episodes):
            arm = agent.predict()
            agent.partial_fit([arm], [int(rng.random() < MEANS[arm])])
    return time.perf_counter() - started


repeats, trials, episodes = map(int, sys.argv[1:])
seconds(1, 10)
print(json.dumps([seconds(trials, episodes) for _ in range(repeats)]))
