"""Time a pfn-ts decision at 1,000 rows, through our network and through TabICL (extra `tabicl`).

TabICL has its default architecture and random weights, which take as long as real ones.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from tabicl._model.tabicl import TabICL

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Contextual

ROWS, FEATURES, TIMED = 1000, 10, 64


async def decision_seconds(options: str, trials: int) -> list[float]:
    """For one trial's decision. The rounds include one in which both arms are encoded anew."""
    rng = np.random.default_rng(0)
    agent = parse_agent(f"pfn-ts,encoding=separate,{options}").build(
        AgentContext(Contextual(2, FEATURES), trials, rng)
    )
    times = []
    for number in range(ROWS + TIMED + 1):
        state = State(0, rng.random((trials, FEATURES)))
        if number >= ROWS:
            started = time.perf_counter()
            await agent.act(state)
            times.append((time.perf_counter() - started) / trials)
        reward = state.value[:, 0] + rng.standard_normal(trials)
        await agent.observe(Step(state, np.full(trials, number % 2), reward, reward, state))
    # The first fills the cache.
    return times[1:]


with tempfile.TemporaryDirectory() as folder:
    weights, config = Path(folder) / "random.ckpt", {"max_classes": 0}
    torch.save({"config": config, "state_dict": TabICL(**config).state_dict()}, weights)
    print(f"TabICL: {weights.stat().st_size / 1e6:.0f} MB, {torch.get_num_threads()} threads")
    for name, options, trials in (
        ("TabICL", f"predictor=tabicl,weights={weights}", 1),
        ("Ours, one trial", "predictor=own", 1),
        ("Ours, a block of 20", "predictor=own", 20),
    ):
        times = asyncio.run(decision_seconds(options, trials))
        median, mean = statistics.median(times), statistics.mean(times)
        print(f"{name}: median {1000 * median:.2f} ms, mean {1000 * mean:.2f} ms")
