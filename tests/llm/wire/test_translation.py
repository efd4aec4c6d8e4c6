"""What each wire format sends, and how its replies are read, through the real SDKs."""

from unittest.mock import ANY

import pytest

from llmpsrl.llm.model import Message, Reply, Usage, estimate_tokens
from tests.llm.wire.conftest import ANSWER, ANTHROPIC, OLLAMA, OPENAI, REQUEST, SCHEMA, every_wire
from tests.loopback import REFUSAL, Http

STRICT = {**SCHEMA, "required": ["action"], "additionalProperties": False}
SYSTEM = {"role": "system", "content": "The rules."}
USER = {"role": "user", "content": "Your move."}


def completion(**fields):
    return Http(200, {"choices": [{"message": {"content": ANSWER}}], **fields})


@every_wire
async def test_a_call_carries_the_messages_and_returns_the_reply(call, server, name):
    assert await call(name) == Reply(ANSWER, Usage(6, 4), name.partition(":")[2])
    assert server.requests[0].messages == list(REQUEST.messages)


async def test_responses_are_not_stored_and_cache_only_the_system_message(call, server):
    await call(OPENAI)
    await call(OPENAI, messages=(REQUEST.messages[0], Message("user", "Another.")))
    first, second = (received.body for received in server.requests)
    explicit = {"mode": "explicit"}
    rules = {"type": "input_text", "text": "The rules.", "prompt_cache_breakpoint": explicit}
    assert first == {
        "model": "gpt-6-luna",
        "input": [{"role": "system", "content": [rules]}, USER],
        "text": {"format": {"type": "json_schema", "name": ANY, "strict": True, "schema": STRICT}},
        "max_output_tokens": 64,
        "store": False,
        "prompt_cache_options": explicit,
        "prompt_cache_key": second["prompt_cache_key"],
    }


async def test_messages_cache_the_system_block_and_leave_out_blank_turns(call, server):
    await call(
        ANTHROPIC, messages=(*REQUEST.messages, Message("assistant", ""), Message(*USER.values()))
    )
    schema = {**STRICT, "properties": {"action": {"type": "string"}}}
    assert server.requests[0].body == {
        "model": "claude-haiku-5-5",
        "system": [{"type": "text", "text": "The rules.", "cache_control": {"type": "ephemeral"}}],
        "messages": [USER, USER],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        "max_tokens": 64,
    }


async def test_chat_sends_nothing_unset_but_the_limit_and_the_seed(call, server):
    await call(OLLAMA)
    assert server.requests[0].body == {
        "model": "qwen3:8b",
        "messages": [SYSTEM, USER],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": ANY, "strict": True, "schema": STRICT},
        },
        "max_tokens": 64,
        "seed": 7,
    }


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        (
            f"{OPENAI},effort=none,temperature=0",
            {"reasoning": {"effort": "none"}, "temperature": 0},
        ),
        ("openai:gpt-5.4", {"prompt_cache_options": None, "input": [SYSTEM, USER]}),
        (f"{ANTHROPIC},effort=none", {"thinking": {"type": "disabled"}}),
        ("anthropic:claude-sonnet-5-5,effort=none", {"thinking": {"type": "between_tools"}}),
        (
            "anthropic:claude-opus-4-8,effort=low",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low", "format": ANY}},
        ),
        (f"{OLLAMA},effort=none,top_p=0.9", {"reasoning_effort": "none", "top_p": 0.9}),
        ("deepseek:deepseek-flash", {"response_format": {"type": "json_object"}, "seed": None}),
        ("deepseek:x,effort=none", {"thinking": {"type": "disabled"}, "reasoning_effort": None}),
        ("openrouter:a/b", {"provider": {"require_parameters": True}, "seed": None}),
        ("gemini:x", {"seed": None}),
    ],
)
async def test_settings_and_quirks_reach_the_wire(call, server, name, sent):
    await call(name)
    assert {key: server.requests[0].body.get(key) for key in sent} == sent


async def test_only_a_sampling_setting_asks_for_anthropics_older_api(call, server):
    await call("anthropic:claude-haiku-4-5,temperature=0.5")
    await call("anthropic:claude-haiku-4-5")
    old, new = server.requests
    assert (old.body["temperature"], old.headers["anthropic-version"]) == (0.5, "2023-06-01")
    assert new.headers["anthropic-version"] > "2026"


@every_wire
async def test_a_cut_off_a_refusal_and_an_empty_reply_are_billed_replies(call, name):
    replies = [await call(name, fault) for fault in ("cut-off", "refusal", "empty")]
    assert [(reply.text, reply.ending, reply.usage) for reply in replies] == [
        (ANSWER[:7], "cut-off", Usage(6, 64)),
        (REFUSAL, "refused", Usage(6, 7)),
        ("", "complete", Usage(6, 1)),
    ]


async def test_a_reply_that_fills_the_limit_is_cut_off_unless_it_ended(call, server):
    assert (await call(OPENAI, max_tokens=4)).ending == "complete"
    server.answer = lambda *_: ANSWER[:-1]
    assert (await call(OPENAI, max_tokens=4)).ending == "cut-off"
    assert (await call(OPENAI, max_tokens=5)).ending == "complete"


@every_wire
async def test_missing_usage_is_estimated(call, name):
    read = sum(estimate_tokens(message.text) for message in REQUEST.messages)
    assert (await call(name, "no-usage")).usage == Usage(read, estimate_tokens(ANSWER))


async def test_commentary_is_not_part_of_the_answer(call):
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Let me see {"), ("final_answer", ANSWER))
    ]
    usage = {
        "input_tokens": 100,
        "output_tokens": 50,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "output_tokens_details": {"reasoning_tokens": 40},
    }
    reply = await call(OPENAI, Http(200, {"model": "dated", "output": output, "usage": usage}))
    assert reply == Reply(ANSWER, Usage(100, 50, 60, 30, 40), "dated")


async def test_anthropics_input_gains_its_cached_tokens_and_a_failed_schema_is_dropped(call):
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
        "output_tokens": 50,
        "output_tokens_details": {"thinking_tokens": 40},
    }
    content = [{"type": "text", "text": ANSWER}]
    body = {"content": content, "stop_reason": "schema_enforcement_failed", "usage": usage}
    reply = await call(ANTHROPIC, Http(200, body))
    assert (reply.text, reply.usage) == ("", Usage(100, 50, 60, 30, 40))


@pytest.mark.parametrize(
    ("extra", "usage", "cost"),
    [
        ({"total_tokens": 150}, Usage(100, 50, thinking=40), None),
        ({"prompt_cache_hit_tokens": 64}, Usage(100, 10, cache_read=64), None),
        ({"prompt_tokens_details": {"cached_tokens": 900}}, Usage(1000, 10, cache_read=900), None),
        ({"cost": 0.002}, Usage(100, 10), 0.002),
        ({"cost": 0.0001, "is_byok": True}, Usage(100, 10), None),
    ],
)
async def test_each_servers_way_of_counting(call, extra, usage, cost):
    counts = {"prompt_tokens": 100, "completion_tokens": 10, **extra}
    reply = await call("compat:x", completion(usage=counts))
    assert (reply.usage, reply.cost) == (usage, cost)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_thinking_is_counted_and_kept_apart_from_the_answer(call, field):
    thought = "hmm " * 100
    body = {"choices": [{"message": {"content": ANSWER, field: thought}}]}
    reply = await call("vllm:x", Http(200, body))
    assert (reply.text, reply.usage.thinking) == (ANSWER, estimate_tokens(thought))
    assert reply.thinking == thought
