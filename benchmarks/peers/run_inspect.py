"""Samples of sequential calls through inspect-ai. Arguments: repeats, samples, calls, URL."""

import json
import sys
import time

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.solver import solver

SYSTEM = "You choose the best action in this task. " * 20


@solver
def in_sequence(calls: int):
    async def solve(state, generate):
        for call in range(calls):
            user = ChatMessageUser(content=f"Sample {state.sample_id}, call {call}.")
            state.output = await get_model().generate([ChatMessageSystem(content=SYSTEM), user])
        return state

    return solve


def seconds(samples: int, calls: int, url: str) -> float:
    started = time.perf_counter()
    task = Task([Sample(input="Play.") for _ in range(samples)], solver=in_sequence(calls))
    model = get_model("openai-api/loopback/test", base_url=url, api_key="none")
    (log,) = eval(task, model=model, max_connections=samples, max_samples=samples, display="none")
    assert log.status == "success", log.error
    return time.perf_counter() - started


repeats, samples, calls = map(int, sys.argv[1:4])
seconds(2, 2, sys.argv[4])
print(json.dumps([seconds(samples, calls, sys.argv[4]) for _ in range(repeats)]))
