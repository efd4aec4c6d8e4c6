"""What a real model replies through `hf:`."""

import asyncio
import json
import time
from dataclasses import replace

import pytest

from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.model import Message, ProviderStopped
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.llm.replies import is_looping
from tests.llm.local.cases import ENDLESS, SMALL, as_dicts, generate, question

pytestmark = pytest.mark.local


@pytest.fixture
def steps(monkeypatch):
    """For each step of the network, how many tokens each call fed it."""
    from llmpsrl.llm.local.network import Decoder

    seen, read = [], Decoder.read

    def recording(self, feeds, checkpoint):
        seen.append([len(feed.tokens) for feed in feeds])
        return read(self, feeds, checkpoint)

    monkeypatch.setattr(Decoder, "read", recording)
    return seen


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_greedy_replies_equal_generate_alone_in_a_batch_and_from_the_cache(small, tokenizer):
    from transformers import AutoModelForCausalLM

    reference = AutoModelForCausalLM.from_pretrained(SMALL, dtype="float32")
    longer_than_a_step = " ".join(map(str, range(100))) + " Which number comes next?"
    texts = ["What is the capital of France?", "Why is the sky blue?", longer_than_a_step]
    requests = [question(text, system="Reply in JSON, and be exact about it.") for text in texts]
    expected = [generate(reference, tokenizer, request) for request in requests]
    model = small(",temperature=0")

    alone = await model.complete(requests[0])
    together = await asyncio.gather(*map(model.complete, requests))

    assert alone.text == expected[0]
    assert alone.usage.cache_read <= 3
    assert [reply.text for reply in together] == expected
    assert together[0].usage.cache_read == together[0].usage.input
    assert 10 < together[2].usage.cache_read < 25


async def test_calls_that_arrive_together_read_their_shared_prefix_once(small, tokenizer):
    system = "Nobody has seen this before. " * 8
    requests = [question(text, system=system, max_tokens=5) for text in ("Who?", "Why?", "How?")]
    prompts = [tokenizer.apply_chat_template(as_dicts(r.messages)).input_ids for r in requests]
    shared = [len(set(column)) for column in zip(*prompts, strict=True)].index(3)

    first, *others = await asyncio.gather(*map(small().complete, requests))

    assert first.usage.cache_read <= 3
    assert [reply.usage.cache_read for reply in others] == [shared, shared]


async def test_asking_again_reuses_the_prompt_and_the_reply(small):
    request = question("Name a river.", max_tokens=10)
    first = await small(",temperature=0").complete(request)
    turns = (*request.messages, Message("assistant", first.text), Message("user", "Another."))

    second = await small().complete(replace(request, messages=turns, max_tokens=4))

    assert second.usage.cache_read >= first.usage.input + first.usage.output - 3


async def test_enums_patterns_and_lengths_are_enforced_at_any_temperature(small):
    properties = {
        "guess": {"type": "string", "pattern": "^(crane|slate|mound)$"},
        "move": {"enum": ["left", "right"]},
        "digits": {
            "type": "array",
            "items": {"type": "integer", "minimum": 0, "maximum": 9},
            "minItems": 2,
            "maxItems": 3,
        },
    }
    schema = {"properties": properties, "required": list(properties)}
    schema |= {"type": "object", "additionalProperties": False}
    requests = [question("Go.", schema=schema, max_tokens=60, seed=seed) for seed in range(4)]

    for reply in await asyncio.gather(*map(small(",temperature=5").complete, requests)):
        answer = json.loads(reply.text)
        assert (reply.ending, reply.text) == ("complete", json.dumps(answer))
        assert answer["guess"] in ("crane", "slate", "mound")
        assert answer["move"] in ("left", "right")
        assert len(answer["digits"]) in (2, 3)
        assert set(answer["digits"]) <= set(range(10))


async def test_forced_tokens_take_no_steps_of_their_own(small, steps):
    key = "a rather long name that only the grammar writes"
    schema = {"type": "object", "properties": {key: {"type": "boolean"}}, "required": [key]}
    schema["additionalProperties"] = False
    await small().complete(question("Loaded?", max_tokens=4))
    steps.clear()

    reply = await small().complete(question("Is it?", schema=schema, max_tokens=40))

    assert list(json.loads(reply.text)) == [key]
    assert len(steps) <= 4 < 10 < reply.usage.output


async def test_a_reply_that_the_schema_dictates_needs_no_step(small):
    reply = await small().complete(question("Say it.", schema={"const": "yes"}))
    assert (reply.text, reply.ending) == ('"yes"', "complete")


async def test_a_seed_fixes_the_reply_whatever_its_batch_mates(small):
    requests = [question("Invent a name.", max_tokens=12, seed=seed) for seed in range(4)]
    together = await asyncio.gather(*map(small(",temperature=1.5").complete, requests))
    alone = await small(",temperature=1.5").complete(requests[2])

    assert alone.text == together[2].text
    assert len({reply.text for reply in together}) == 4


@pytest.mark.parametrize("limit", [1, 7])
async def test_a_reply_is_cut_off_at_its_limit(small, limit):
    reply = await small().complete(question("Go.", schema=ENDLESS, max_tokens=limit))
    assert (reply.ending, reply.usage.output, reply.served_model) == ("cut-off", limit, SMALL)


async def test_a_short_reply_does_not_wait_for_a_long_one_of_another_run(small, steps):
    other_run = LocalModels()
    spec = parse_model(f"hf:{SMALL},dtype=float32,device=cpu,temperature=2")
    endless = question("Go.", schema=ENDLESS, max_tokens=2000)
    long = asyncio.create_task(other_run.model(spec).complete(endless))
    await until(lambda: len(steps) > 2)

    await small().complete(question("Quick?", max_tokens=6))

    assert not long.done()
    assert max(map(len, steps)) == 2
    start = time.monotonic()
    await other_run.aclose()
    with pytest.raises(asyncio.CancelledError):
        await long
    assert time.monotonic() - start < 1


async def test_cancelling_a_call_frees_its_slot(small, steps):
    model = small(",batch=1")
    long = asyncio.create_task(model.complete(question("Go.", schema=ENDLESS, max_tokens=2000)))
    queued = asyncio.create_task(model.complete(question("Next?", max_tokens=5)))
    await until(lambda: len(steps) > 6)
    assert not queued.done()

    long.cancel()

    assert (await asyncio.wait_for(queued, 30)).usage.output == 5
    assert max(map(len, steps)) == 1


async def test_a_bad_call_fails_alone(small):
    too_long, unenforceable, good = await asyncio.gather(
        small().complete(question("word " * 9000)),
        small().complete(question("Go.", schema={"type": "string", "pattern": "(?=a)b"})),
        small().complete(question("Fine?", max_tokens=5)),
        return_exceptions=True,
    )
    assert isinstance(too_long, ProviderStopped)
    assert "does not fit in the 8,192" in str(too_long)
    assert isinstance(unenforceable, ProviderStopped)
    assert "cannot enforce" in str(unenforceable)
    assert good.usage.output == 5


async def test_running_out_of_memory_stops_the_calls_and_not_the_model(small, monkeypatch):
    import torch

    from llmpsrl.llm.local.memory import KeyValueCache

    request = question("Name a colour.", max_tokens=8)
    before = await small().complete(request)
    with monkeypatch.context() as patch:
        patch.setattr(KeyValueCache, "extend", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        with pytest.raises(ProviderStopped, match="ran out of memory"):
            await small().complete(request)

    assert (await small().complete(request)).text == before.text


async def test_an_answer_that_loops_ends_long_before_its_limit(small):
    endless = {"type": "array", "items": {"enum": ["so on", "so on!"]}, "minItems": 1000}
    schema = {"type": "object", "properties": {"and": endless}, "required": ["and"]}
    reply = await small(",temperature=0").complete(question("Go.", schema=schema, max_tokens=2048))
    assert (reply.ending, is_looping(reply.text, 0)) == ("cut-off", True)
    assert reply.usage.output < 400


async def test_a_repetitive_answer_that_may_need_many_tokens_is_not_cut_early(small):
    endless = {"type": "array", "items": {"enum": ["so on", "so on!"]}, "minItems": 1000}
    schema = {"type": "object", "properties": {"and": endless}, "required": ["and"]}
    request = replace(question("Go.", schema=schema, max_tokens=400), room=1000)
    assert (await small(",temperature=0").complete(request)).usage.output == 400
