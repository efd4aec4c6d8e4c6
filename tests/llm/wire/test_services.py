"""What each service really sends or refuses, and what a run makes of it."""

import json
import socket

import pytest

from llmpsrl.llm.model import QuotaSpent, Transient, Usage
from llmpsrl.llm.prompts.templates import Prompts
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.llm.providers.wire.served import seconds_allowed
from llmpsrl.reports.render import page
from llmpsrl.reports.report import load_report
from llmpsrl.tui.widgets.exchange import write_call
from tests.llm.wire.conftest import ANSWER, ANTHROPIC, OLLAMA, OPENAI, REQUEST, every_wire
from tests.loopback import Http
from tests.playing import bandit_player, play

INVALID_PROMPT = Http(400, {"error": {"code": "invalid_prompt", "message": "It was flagged."}})


def chat(message, finish_reason="stop"):
    return Http(200, {"choices": [{"message": message, "finish_reason": finish_reason}]})


def gemini_quota(*quotas):
    message = "You exceeded your current quota, please check your plan and billing details. " * 4
    message += "\n* Quota exceeded for metric: free_tier_requests, limit: 20\nPlease retry in 41s."
    details = [{"violations": [{"quotaId": each} for each in quotas]}, {"retryDelay": "41s"}]
    return Http(429, [{"error": {"code": 429, "message": message, "details": details}}])


async def test_geminis_quota_is_named_and_its_delay_is_kept(call):
    with pytest.raises(Transient, match=r"RequestsPerMinute .*requests, limit: 20") as raised:
        await call("gemini:x", gemini_quota("RequestsPerMinute"))
    assert (raised.value.retry_after, raised.value.rate_limited) == (41, True)
    with pytest.raises(QuotaSpent, match=r"daily quota .*RequestsPerDay .*requests, limit: 20"):
        await call("gemini:x", gemini_quota("RequestsPerMinute", "RequestsPerDay"))


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("openrouter:anthropic/claude-haiku-5.5", set()),
        ("gemini:gemini-3.5-flash", {"minimum"}),
        ("openrouter:google/gemini-3.5-flash", {"minimum"}),
        ("openrouter:openai/gpt-6-luna", {"minimum", "maxItems"}),
    ],
)
async def test_a_model_gets_no_keyword_that_it_refuses_by_any_route(call, server, name, kept):
    means = {"type": "array", "maxItems": 50, "items": {"type": "number", "minimum": 0}}
    await call(name, schema={"type": "object", "properties": {"means": means}})
    sent = json.dumps(server.requests[0].schema)
    assert {word for word in ("minimum", "maxItems") if word in sent} == kept


@pytest.mark.parametrize("odd", ['Say "hi"', "Two\nlines"])
async def test_names_that_strict_mode_refuses_are_left_to_local_validation(call, server, odd):
    action = {"type": "string", "enum": ["A", odd]}
    await call(OPENAI, schema={"type": "object", "properties": {"action": action}})
    assert server.requests[0].schema["properties"] == {"action": {"type": "string"}}


async def test_geminis_filter_is_a_refusal(call):
    choices = [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]
    reply = await call("gemini:x", Http(200, {"choices": choices}))
    assert (reply.ending, reply.text) == ("refused", "PROHIBITED_CONTENT")


def test_a_refused_prompt_costs_nothing_and_the_run_goes_on(server):
    server.answer = bandit_player
    server.faults.extend([INVALID_PROMPT] * 3)
    played = play("bernoulli", "naive", server.spec(OPENAI), trials=1, episodes=2)
    assert (played.reasons, played.scores().abandoned.tolist()) == ([], [1])
    refused = played.calls()[:3]
    assert {(call.reply.usage, call.cost, call.fault) for call in refused} == {
        (Usage(), 0, "It was a refusal. It was flagged.")
    }


def test_a_refusal_keeps_its_category_and_is_not_quoted_back(server):
    details = {"type": "refusal", "category": "frontier_llm"}
    server.faults.append(
        Http(200, {"content": [], "stop_reason": "refusal", "stop_details": details})
    )
    server.answer = lambda *_: '{"reason": "Because.", "action": "B"}'
    means = {"means": {"A": 0.1, "B": 0.9}}
    played = play("bernoulli", "naive", server.spec(ANTHROPIC), trials=1, episodes=1, set=means)
    assert played.calls()[0].fault == "It was a refusal. frontier_llm"
    assert server.requests[1].messages == server.requests[0].messages
    assert played.totals().tolist() == [0]


def test_a_server_that_reads_only_part_of_a_growing_prompt_stops_the_run(server):
    read = []

    def cutting(received):
        tokens = sum(len(text) for _, text in received.messages) // 3
        read.append(tokens)
        message = {"content": bandit_player(received.messages, received.schema, received.seed)}
        usage = {"prompt_tokens": min(tokens, 4096), "completion_tokens": 9}
        return Http(200, {"choices": [{"message": message}], "usage": usage})

    server.fault = cutting
    played = play("riverswim", "naive", server.spec(OLLAMA), trials=1, episodes=35)
    assert "read 4,096 tokens" in played.reasons[0]
    assert 4096 < max(read) < 1.06 * 4096


async def test_an_answer_in_the_reasoning_field_is_used_but_a_draft_there_is_not(call):
    reply = await call("vllm:x", chat({"content": "", "reasoning_content": ANSWER}))
    assert (reply.text, reply.thinking) == (ANSWER, "")
    assert (await call("vllm:x", chat({"reasoning_content": f"Perhaps {ANSWER}"}))).text == ""
    assert (await call("vllm:x", chat({"reasoning_content": ANSWER}, "length"))).text == ""


async def test_each_providers_thinking_is_kept(call):
    output = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}]
    assert (await call(OPENAI, Http(200, {"output": output}))).thinking == "Hmm."
    content = [{"type": "thinking", "thinking": "Hmm."}]
    assert (await call(ANTHROPIC, Http(200, {"content": content}))).thinking == "Hmm."


def test_thinking_is_stored_and_shown_in_transcripts(server):
    def thinking(received):
        answer = bandit_player(received.messages, received.schema, received.seed)
        return chat({"content": answer, "reasoning": "Which [arm] is <best>?"})

    server.fault = thinking
    played = play("bernoulli", "naive", server.spec(OLLAMA), trials=1, episodes=1)
    assert "── thinking\nWhich [arm] is <best>?" in write_call(played.calls()[0]).plain
    html = page.whole(load_report(played.folder))
    assert "<dt>thinking</dt><dd>Which [arm] is &lt;best&gt;?</dd>" in html


def test_the_reason_for_a_bad_reply_comes_from_the_runs_templates(server, tmp_path):
    source = Prompts.shipped().sources["shared/faults"]
    (tmp_path / "french/shared").mkdir(parents=True)
    french = source.replace("The reply was empty.", "La réponse était vide.")
    (tmp_path / "french/shared/faults.jinja").write_text(french, encoding="utf-8")
    server.answer = bandit_player
    server.faults.append("empty")
    size = {"trials": 1, "episodes": 1}
    play("bernoulli", "naive", server.spec(OLLAMA), prompts=str(tmp_path / "french"), **size)
    assert "La réponse était vide." in server.requests[1].messages[-1][1]


def test_a_long_reply_is_given_longer():
    spec = parse_model(ANTHROPIC)
    assert [seconds_allowed(spec, limit) for limit in (8192, 32768, 65536)] == [600, 922, 1843]
    assert seconds_allowed(parse_model(f"{ANTHROPIC},timeout=5"), 65536) == 5


@every_wire
async def test_connections_use_tcp_keep_alive(call, monkeypatch, name):
    connect, alive = socket.socket.connect, []

    def watched(sock, address):
        alive.append(bool(sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        return connect(sock, address)

    monkeypatch.setattr(socket.socket, "connect", watched)
    await call(name)
    assert alive == [True]


async def test_anthropics_workspace_header_is_sent(server, connections, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret-0123456789")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: wrkspc_1")
    await connections.model(parse_model(ANTHROPIC)).complete(REQUEST)
    assert server.requests[0].headers["anthropic-workspace-id"] == "wrkspc_1"
