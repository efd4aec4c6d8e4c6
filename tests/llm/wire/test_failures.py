"""Every way that a server fails becomes a wait or a clear stop."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest

from llmpsrl.llm.model import Message, ProviderStopped, Transient
from llmpsrl.llm.providers import retry
from llmpsrl.llm.providers.pace import Pace
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.llm.providers.wire.failures import retry_after
from tests.llm.wire.conftest import ANSWER, ANTHROPIC, OLLAMA, OPENAI, REQUEST, every_wire
from tests.loopback import Http, Loopback


def error(status, message="No.", headers=None, **fields):
    return Http(status, {"error": {"message": message, **fields}}, headers or {})


def counted(tokens, **fields):
    usage = {"prompt_tokens": tokens, "completion_tokens": 5}
    return Http(200, {"choices": [{"message": {"content": ANSWER}}], "usage": usage, **fields})


@pytest.fixture
def retrying(server, connections, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0001)

    def retrying(name, waits):
        model = connections.model(parse_model(server.spec(name)))
        return retry.Retrying(
            model, asyncio.Semaphore(4), Pace(), retry.Outage(), lambda _, *wait: waits.append(wait)
        )

    return retrying


@every_wire
async def test_junk_is_retried_and_then_stops_clearly(retrying, server, name):
    junk = ["null", "error-object", "broken-json", Http(200, "\n\n"), Http(200, []), "reset"]
    server.faults.extend([*junk, Http(500), "html"])
    with pytest.raises(ProviderStopped, match=r"sent no reply .*Please sign in.* 8 attempts"):
        await retrying(name, []).complete(REQUEST)
    assert len(server.requests) == 8


@every_wire
async def test_retry_after_is_waited_out_and_shown(retrying, server, name):
    server.faults.append(error(429, "Slow down.", {"retry-after": "0.1"}))
    waits = []
    assert (await retrying(name, waits).complete(REQUEST)).text == ANSWER
    ((seconds, reason),) = waits
    assert 0.1 <= seconds <= 0.11
    assert reason == f"{name} is limiting the rate (status 429: Slow down.)"
    assert server.requests[1].time - server.requests[0].time >= 0.1


def test_each_form_of_retry_after():
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert retry_after({"retry-after": soon}) == pytest.approx(100, abs=5)
    assert retry_after({"retry-after": "9", "retry-after-ms": "250"}) == 0.25
    assert {retry_after({"retry-after": text}) for text in ("", "soon", "nan", "-1")} == {None}


@pytest.mark.parametrize(
    ("name", "fault", "rate_limited", "maybe_billed"),
    [
        (OPENAI, Http(503, "<html>"), False, False),
        (OPENAI, Http(504), False, True),
        (OPENAI, "reset", False, True),
        (OPENAI, "null", False, True),
        (OPENAI, Http(200, {"output": [], "status": "failed"}), False, True),
        (OPENAI, error(200, code="rate_limit_exceeded"), True, True),
        (ANTHROPIC, error(529, type="overloaded_error"), True, False),
        ("openrouter:a/b", error(200, code=429), True, True),
        ("openrouter:a/b", error(402, headers={"retry-after": "1"}), True, False),
        ("gemini:x", Http(429, [{"error": {"message": "Check your quota."}}]), True, False),
        (
            "deepseek:x",
            counted(5, choices=[{"message": {}, "finish_reason": "insufficient_system_resource"}]),
            False,
            True,
        ),
        (OLLAMA, counted(-5), False, True),
        (OLLAMA, counted(10**30), False, True),
        (OLLAMA, Http(200, "[" * 100_000), False, True),
        (OPENAI, error(400, headers={"x-should-retry": "true"}), False, False),
    ],
)
async def test_what_waiting_may_mend(call, name, fault, rate_limited, maybe_billed):
    with pytest.raises(Transient, match=name) as raised:
        await call(name, fault)
    assert (raised.value.rate_limited, raised.value.maybe_billed) == (rate_limited, maybe_billed)


@pytest.mark.parametrize(
    ("name", "fault", "words"),
    [
        (OPENAI, "no-credit", "Add credit"),
        (ANTHROPIC, "no-credit", "Add credit"),
        (OPENAI, error(429, code="project_spend_limit_exceeded"), "Add credit"),
        (ANTHROPIC, error(400, "Your credit balance is too low"), "Add credit"),
        ("openrouter:a/b", error(200, code=402), "Add credit"),
        (OPENAI, error(400, code="context_length_exceeded"), "longer context"),
        (ANTHROPIC, error(400, "prompt is too long: 300000 tokens"), "longer context"),
        (
            ANTHROPIC,
            Http(200, {"content": [], "stop_reason": "model_context_window_exceeded"}),
            "longer context",
        ),
        ("llamacpp:x", error(400, type="exceed_context_size_error"), "--ctx-size"),
        ("vllm:x", Http(400, {"message": "The maximum context length is 4096"}), "--max-model-len"),
        ("openai:new,temperature=1", error(400, param="temperature"), "setting 'temperature'"),
        ("gemini:x,top_p=1", Http(400, [{"error": {"message": "No top_p"}}]), "setting 'top_p'"),
        (f"{OLLAMA},effort=low", error(400, "does not support thinking"), "setting 'effort'"),
        (OPENAI, error(400, "max_output_tokens is too large"), "Set max_tokens"),
        ("compat:x", error(400, "response_format is unavailable"), "JSON schemas"),
        (OLLAMA, Http(404, {"error": "model 'qwen3:8b' not found"}), "ollama pull"),
        (OPENAI, error(401), "key_env=NAME"),
        (OPENAI, error(403), "denied access"),
        (ANTHROPIC, error(500, headers={"x-should-retry": "false"}), "not to be tried again"),
        (ANTHROPIC, error(400, "You have reached your specified API usage limits."), "Add credit"),
        (ANTHROPIC, error(400, "Include the anthropic-workspace-id header"), "_CUSTOM_HEADERS="),
        (OPENAI, error(429, "Request too large for x on tokens per min"), "lower max_tokens"),
        ("openrouter:a/b", error(429, "Rate limit exceeded: free-models-per-day"), "daily quota"),
        (
            "openrouter:a/b",
            error(400, "Provider returned error", metadata={"raw": '{"error":{"message":"Why"}}'}),
            "(status 400: Provider returned error: Why)",
        ),
        (OPENAI, Http(307, "", {"location": "/v1/responses"}), "final address"),
        (ANTHROPIC, error(400, "Odd\x1b[2J" + "!" * 5000), "Odd[2J!"),
    ],
)
async def test_what_stops_at_once_names_its_remedy(call, server, name, fault, words):
    with pytest.raises(ProviderStopped) as raised:
        await call(name, fault)
    assert words in str(raised.value)
    assert len(str(raised.value)) < 500
    assert len(server.requests) == 1


@every_wire
async def test_whatever_is_not_http_is_tried_again(call, name):
    ok = b"HTTP/1.1 200 OK\r\n"
    for junk in (
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 503 Acc\xe8s refus\xe9\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
        ok + b'content-length: 900\r\n\r\n{"choi',
        ok + b"transfer-encoding: chunked\r\n\r\nzz\r\n",
        ok + b"content-encoding: gzip\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}",
    ):
        with pytest.raises(Transient):
            await call(f"{name},timeout=5", junk)


async def test_a_reply_that_ends_within_a_character_is_kept(call):
    body = b'{"choices": [{"message": {"content": "\\ud83d \xf0\x9f"}, "finish_reason": "length"}]}'
    head = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n"
    reply = await call(OLLAMA, head + body)
    assert (reply.text, reply.ending) == ("\ud83d \ufffd", "cut-off")


async def test_a_client_that_cannot_be_set_up_stops_its_model(call, monkeypatch):
    monkeypatch.setattr("openai.AsyncOpenAI", lambda **_: Path("no.pem").read_text())
    with pytest.raises(ProviderStopped, match="proxy or certificates"):
        await call(OPENAI)


@every_wire
async def test_an_attempt_has_a_deadline(call, name):
    with pytest.raises(Transient, match=r"within 0\.05 s, the setting 'timeout'") as raised:
        await call(f"{name},timeout=0.05", "hang")
    assert raised.value.maybe_billed


@every_wire
async def test_a_call_in_flight_can_be_cancelled(call, server, name):
    task = asyncio.create_task(call(name, "hang"))
    while not (server.requests or task.done()):
        await asyncio.sleep(0.005)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (await call(name)).text == ANSWER


async def test_a_local_server_is_waited_for_only_if_it_has_answered(connections, no_keys):
    with Loopback() as server:
        seen = connections.model(parse_model(server.spec(OLLAMA)))
        server.faults.append(Http(503, "", {"connection": "close"}))
        with pytest.raises(Transient, match="503"):
            await seen.complete(REQUEST)
    with pytest.raises(Transient, match="cannot be reached") as raised:
        await seen.complete(REQUEST)
    assert not raised.value.maybe_billed
    await connections.aclose()
    with pytest.raises(ProviderStopped, match="Start it with `ollama serve`"):
        await connections.model(parse_model(server.spec(OLLAMA))).complete(REQUEST)


LONG = (Message("user", "Guess the hidden word from its colours. " * 1000),)


async def test_a_prompt_that_the_server_cut_stops_the_model(call):
    with pytest.raises(
        ProviderStopped, match=r"read 2,050 tokens.*OLLAMA_CONTEXT_LENGTH"
    ) as raised:
        await call(OLLAMA, counted(2050), messages=LONG)
    assert raised.value.maybe_billed


@pytest.mark.parametrize(
    ("messages", "fault", "read"),
    [
        (LONG, counted(8000), 8000),
        (LONG, counted(20, timings={"cache_n": 7980, "prompt_n": 20}), 8000),
        ((Message("user", ("-" * 70 + " " * 30 + "row\n") * 300),), counted(1200), 1200),
        ((Message("user", "Наблюдение подтверждает гипотезу " * 500),), counted(2500), 2500),
    ],
)
async def test_cached_prefixes_and_dense_tokens_are_not_a_cut(call, messages, fault, read):
    assert (await call("llamacpp:x", fault, messages=messages)).usage.input == read
