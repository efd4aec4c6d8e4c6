"""Caps that bind whatever a server says, and paid calls that are kept."""

import asyncio
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl.llm.model import Reply, Usage
from llmpsrl.runs.config.run_config import make_config
from llmpsrl.runs.run import Run
from tests.loopback import Loopback
from tests.playing import bandit_player, play, resume

SMALL = {"trials": 8, "episodes": 20}


def priced(body):
    """The spec of a model at $3/$15 whose `reply()` has this body."""
    Path("model.py").write_text(
        "import asyncio, json\nfrom llmpsrl.llm.model import Reply, Usage\n"
        "async def reply(schema):\n"
        "    text = json.dumps({'action': schema['properties'].get('action', {'enum': 'x'})"
        "['enum'][0], 'hypothesis': 'Any.'})\n"
        f"    {body}\n"
    )
    return "python:model.py:reply,price=3/15"


@pytest.fixture
def server():
    with Loopback(bandit_player) as server:
        yield server


@pytest.mark.parametrize("name", ["compat:test", "vllm:test"])
def test_a_server_that_takes_a_key_is_capped_as_a_hosted_one(server, monkeypatch, name):
    monkeypatch.setenv("GATEWAY_KEY", "not-a-real-key")
    played = play(
        "bernoulli", "naive", f"{server.spec(name)},key_env=GATEWAY_KEY", trials=1, episodes=1
    )
    assert played.spent().tokens > 0
    assert llmpsrl.report(played.folder).bill.cost is None


@pytest.mark.parametrize("settings", ["", ",price=0/0"])
def test_a_cap_on_tokens_that_the_user_gave_binds_every_model(server, settings):
    played = play("bernoulli", "naive", server.spec() + settings, token_cap=30_000, **SMALL)
    assert "30,000 tokens is reached" in played.reasons[0]
    assert 10_000 < llmpsrl.report(played.folder).bill.tokens <= 30_000


def test_a_cap_in_dollars_that_cannot_bind_stops_the_run(server):
    played = play("bernoulli", "naive", server.spec(), max_cost=1, trials=2, episodes=5)
    assert "price is unknown" in played.reasons[0]
    assert llmpsrl.report(played.folder).bill.calls <= 2
    assert resume(played, token_cap=500_000).reasons == []


def test_the_users_price_counts_when_a_server_states_no_cost():
    model = priced("return Reply(text, Usage(1000, 100), 'm', cost=0)")
    played = play("bernoulli", "naive", model, trials=1, episodes=2)
    assert played.spent().dollars == pytest.approx(2 * (1000 * 3 + 100 * 15) / 1e6)


def test_thinking_beyond_the_output_limit_stays_under_the_cap():
    model = priced("await asyncio.sleep(0.01); return Reply(text, Usage(500, 30_000), 'm')")
    played = play("bernoulli", "naive", f"{model},max_tokens=100", trials=32, episodes=2)
    assert "cap of $5 is reached" in played.reasons[0]
    assert 4 < played.spent().dollars <= 5


@pytest.mark.parametrize("interrupts", [1, 2])
async def test_an_interrupt_keeps_the_calls_in_flight_and_a_second_abandons_them(interrupts):
    gate, sent = asyncio.Event(), []

    async def model(messages, schema):
        sent.append(messages)
        await gate.wait()
        return Reply("{}", Usage(100, 10), "m", cost=0.001)

    config = make_config("bernoulli", {"agents": "naive", "models": model, "trials": 1})
    with Run.start(config) as run:
        playing = asyncio.create_task(run.play())
        while not sent:
            await asyncio.sleep(0.001)
        for _ in range(interrupts):
            assert not playing.done()
            playing.cancel()
            await asyncio.sleep(0.02)
        gate.set()
        with pytest.raises(asyncio.CancelledError):
            await playing
        assert len(run.store.calls(0, 0)) == (interrupts == 1)


async def test_an_explorers_call_that_times_out_is_billed_at_what_it_cost():
    model = priced("await asyncio.sleep(0.3); return Reply(text, Usage(1000, 100), 'm')")
    explorer = llmpsrl.Explorer("ex", description="Pick.", actions=["a", "b"], model=model)
    with explorer, pytest.raises(TimeoutError):
        await asyncio.wait_for(explorer.act_async(), 0.15)
    with llmpsrl.Explorer("ex") as explorer:
        assert explorer.cost_usd == pytest.approx((1000 * 3 + 100 * 15) / 1e6)
