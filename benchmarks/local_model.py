"""Time `hf:` models on calls shaped like an experiment's, beside transformers' own `generate`.

python benchmarks/local_model.py calls hf:HuggingFaceTB/SmolLM3-3B,dtype=int8 --calls 12
python benchmarks/local_model.py generate hf:HuggingFaceTB/SmolLM3-3B --calls 12
python benchmarks/local_model.py steps hf:HuggingFaceTB/SmolLM3-3B
"""

import argparse
import asyncio
import os
import random
import time
from typing import Any

from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.model import Message, Request
from llmpsrl.llm.providers.spec import ModelSpec, parse_model

WORDS = ("crane", "slate", "mound", "pithy", "gawky", "flock", "brisk", "jumbo", "vexed", "quart")
COLOURS = ("green", "yellow", "grey")
SCHEMA = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "guess": {"type": "string", "pattern": "^[a-z]{5}$"},
    },
    "required": ["reason", "guess"],
    "additionalProperties": False,
}


def invent_guesses(generator: random.Random, count: int) -> str:
    lines = []
    for word in generator.choices(WORDS, k=count):
        marks = ", ".join(f"{letter} is {generator.choice(COLOURS)}" for letter in word)
        lines.append(f"{word}: {marks}.")
    return "\n".join(lines)


def invent_calls(count: int) -> list[Request]:
    """A shared system message of about 400 tokens, then 50 to 400 of the call's own."""
    generator = random.Random(0)
    system = (
        "You play Wordle. Green is the right letter in the right place, yellow is in the wrong "
        f"place, and grey is absent. Examples of feedback:\n{invent_guesses(generator, 13)}\n"
        'Reply in JSON with a "reason" of one sentence and a five-letter "guess".'
    )
    histories = [invent_guesses(generator, generator.randint(2, 16)) for _ in range(count)]
    return [
        Request(
            (Message("system", system), Message("user", f"{history}\nWhat is your next guess?")),
            SCHEMA,
            max_tokens=100,
            seed=seed,
        )
        for seed, history in enumerate(histories)
    ]


class Stopwatch:
    """Processor seconds, summed over threads, change less than the clock's on a busy machine."""

    def __init__(self) -> None:
        self._clock, self._processor = time.perf_counter(), time.process_time()

    def read(self) -> tuple[float, float]:
        return time.perf_counter() - self._clock, time.process_time() - self._processor


def report(watch: Stopwatch, calls: int, read: int, reused: int, written: int) -> None:
    seconds, processor = watch.read()
    print(
        f"{calls} calls in {seconds:.1f} s, {processor:.1f} processor s: "
        f"{read} prompt tokens ({reused} reused), {written} reply tokens"
    )


async def time_calls(spec: ModelSpec, requests: list[Request]) -> None:
    """Every call at once through the public interface, with nothing cached beforehand."""
    models = LocalModels(print)
    model = models.model(spec)
    start = time.perf_counter()
    await model.complete(Request((Message("user", "Hello"),), {"type": "boolean"}, 1, seed=0))
    print(f"loaded in {time.perf_counter() - start:.1f} s")
    watch = Stopwatch()
    replies = await asyncio.gather(*map(model.complete, requests))
    counts = [(reply.usage.input, reply.usage.cache_read, reply.usage.output) for reply in replies]
    report(watch, len(requests), *map(sum, zip(*counts, strict=True)))
    await models.aclose()


def time_generate(spec: ModelSpec, requests: list[Request]) -> None:
    """The same prompts and grammar in one padded batch."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from llmpsrl.llm.local.chat import Chat

    tokenizer = AutoTokenizer.from_pretrained(spec.id, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(spec.id, dtype=spec.settings.dtype or "auto")
    model.to(spec.settings.device or "cpu")
    chat = Chat(spec.id, tokenizer, [tokenizer.eos_token_id], model.config.vocab_size)
    prompts = [chat.encode(request.messages) for request in requests]
    batch = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(model.device)
    grammars = [chat.grammar(request.schema) for request in requests]
    written = 0

    def enforce_schema(tokens: Any, scores: Any) -> Any:
        nonlocal written
        for row, grammar in enumerate(grammars):
            if tokens.shape[1] > batch.input_ids.shape[1] and not grammar.is_stopped():
                grammar.consume_token(int(tokens[row, -1]))
            written += not grammar.is_stopped()
            mask = torch.frombuffer(bytearray(grammar.compute_logit_bias()), dtype=torch.uint8)
            scores[row, mask == 0] = -torch.inf
        return scores

    torch.manual_seed(0)
    watch = Stopwatch()
    model.generate(
        **batch,
        logits_processor=[enforce_schema],
        max_new_tokens=requests[0].max_tokens,
        do_sample=True,
        use_cache=True,
    )
    report(watch, len(requests), sum(map(len, prompts)), 0, written)


def time_steps(spec: ModelSpec) -> None:
    """Tokens a second through the network alone: a prompt of 512, then replies that follow it."""
    import torch

    from llmpsrl.llm.local.calls import ModelSource
    from llmpsrl.llm.local.loading import load
    from llmpsrl.llm.local.memory import KeyValueCache
    from llmpsrl.llm.local.network import Feed

    weights = ModelSource(spec.id, spec.settings.device, spec.settings.dtype)
    network = load(weights, lambda: None, notify=print).network

    def rate(feeds: list[Feed], steps: int) -> str:
        watch = Stopwatch()
        for _ in range(steps):
            network.read(feeds, lambda: None)
        tokens = steps * sum(len(feed.tokens) for feed in feeds)
        seconds, processor = watch.read()
        return f"{tokens / seconds:.1f} tokens a second on {processor / seconds:.1f} cores"

    with torch.inference_mode():
        prompt = KeyValueCache(expected=512)
        print("reading:", rate([Feed(prompt, list(range(256)), wants_logits=True)], steps=2))
        for batch in (1, 12, 32):
            feeds = [
                Feed(KeyValueCache([prompt.states]), [i], wants_logits=True) for i in range(batch)
            ]
            print(f"writing {batch} at once:", rate(feeds, steps=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=["calls", "generate", "steps"])
    parser.add_argument("model", type=parse_model)
    parser.add_argument("--calls", type=int, default=12)
    arguments = parser.parse_args()
    # As `hf:` sets it, so that all three measures have the same threads.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    if arguments.measure == "calls":
        asyncio.run(time_calls(arguments.model, invent_calls(arguments.calls)))
    elif arguments.measure == "generate":
        time_generate(arguments.model, invent_calls(arguments.calls))
    else:
        time_steps(arguments.model)


if __name__ == "__main__":
    main()
