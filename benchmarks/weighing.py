"""Time the weighing of Wordle's dictionary, beside scoring each word as its own sequence.

The peer is transformers, with one sequence at a time and in padded batches. It scores a sample of
the words, and its time is scaled up to the dictionary.
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import llmpsrl
from llmpsrl.families.task import load_task
from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.model import OPTION, Message, Request, Scoring
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.runs.events import Event, Stepped, TrialBegan

PROMPT = (
    "This is the game Wordle, played in English.\nGive one common word that could be the secret."
)
SAMPLE = 96


async def ours(model: str, scoring: Scoring) -> tuple[np.ndarray, float]:
    local = LocalModels()
    loaded = local.model(parse_model(model))

    def request(asked: Scoring) -> Request:
        return Request((Message("user", PROMPT),), {}, 1, 0, scoring=asked)

    await loaded.complete(request(scoring._replace(options=scoring.options[:50])))
    start = time.perf_counter()
    reply = await loaded.complete(request(scoring))
    seconds = time.perf_counter() - start
    await local.aclose()
    return np.array(json.loads(reply.text)), seconds


@torch.inference_mode()
def theirs(name: str, dtype: str, replies: list[str], batch: int) -> tuple[np.ndarray, float]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    chat = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True).input_ids
    tails = [tokenizer.encode(reply, add_special_tokens=False) for reply in replies]
    model(torch.tensor([prompt]))
    scores, start = [], time.perf_counter()
    for first in range(0, len(tails), batch):
        part = tails[first : first + batch]
        longest = max(map(len, part))
        padded = [prompt + tail + [0] * (longest - len(tail)) for tail in part]
        logits = model(torch.tensor(padded), logits_to_keep=longest + 1).logits.float()
        for row, tail in zip(logits.log_softmax(-1), part, strict=True):
            scores.append(float(row[range(len(tail)), tail].sum()))
    return np.array(scores), time.perf_counter() - start


def guesses(model: str, agent: str) -> list[float]:
    """The seconds that each guess of one game takes, once the model is loaded."""
    times: list[float] = []

    def clock(event: Event) -> None:
        if isinstance(event, TrialBegan | Stepped) and event.entry == 0:
            times.append(time.perf_counter())

    with tempfile.TemporaryDirectory() as folder:
        llmpsrl.run("wordle", agent, model, trials=1, out=Path(folder, "run"), on_event=clock)
    return np.diff(times).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    name = parser.parse_args().model
    words = sorted(load_task("wordle", {})[0].loaded.problem.dictionary)
    scoring = Scoring(f"Word: {OPTION}", words, ("\n",))
    sample = np.random.default_rng(0).choice(len(words), SAMPLE, replace=False)
    replies = [scoring.replies()[at] for at in sample]
    for dtype in ("float32", "bfloat16"):
        scores, seconds = asyncio.run(ours(f"hf:{name},dtype={dtype}", scoring))
        print(f"{dtype}: {len(words):,} words in {seconds:.1f} s")
        for batch in (1, 32):
            peer, taken = theirs(name, dtype, replies, batch)
            whole, gap = taken * len(words) / SAMPLE, np.ptp(scores[sample] - peer)
            print(f"  batches of {batch}: {whole:.0f} s, {whole / seconds:.1f}×, scores ±{gap:.1e}")
    for agent in ("llm-prior", "llm-prior,explore=information", "llm-psrl-guided"):
        each = guesses(f"hf:{name},dtype=bfloat16", agent)
        print(f"{agent}: {', '.join(f'{seconds:.2f}' for seconds in each)} s a guess")


if __name__ == "__main__":
    main()
