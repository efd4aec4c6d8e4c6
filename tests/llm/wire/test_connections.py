"""Keys go only where they belong, and SDKs load late and off the event loop."""

import asyncio
import os
import subprocess
import sys

import pytest

from llmpsrl.core.errors import BadInput
from llmpsrl.llm import connections
from llmpsrl.llm.connections import Offer, check_ready, offers
from llmpsrl.llm.model import ProviderStopped, Transient
from llmpsrl.llm.providers.spec import parse_model
from tests.llm.wire.conftest import ANTHROPIC, OLLAMA, OPENAI, REQUEST, every_wire
from tests.loopback import Http

KEY = "secret-0123456789"


@pytest.fixture
def ambient(server, monkeypatch):
    for sdk in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{sdk}_{name}", f"ambient-{sdk}_{name}")
        monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: ambient")


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, OLLAMA, "compat:x", "deepseek:x"])
async def test_another_server_gets_only_the_key_named_for_it(
    call, server, ambient, monkeypatch, name
):
    monkeypatch.setenv("MY_KEY", KEY)
    await call(name)
    await call(f"{name},key_env=MY_KEY")
    keys = [received.headers.get("authorization") for received in server.requests]
    assert keys == [None, f"Bearer {KEY}"]
    assert "ambient" not in repr(server.requests)


@pytest.mark.parametrize(("name", "sdk"), [(OPENAI, "OPENAI"), (ANTHROPIC, "ANTHROPIC")])
async def test_the_sdks_usual_variables_work(connections, server, monkeypatch, name, sdk):
    monkeypatch.setenv(f"{sdk}_API_KEY", f"{KEY}\n")
    monkeypatch.setenv(f"{sdk}_BASE_URL", server.url)
    monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", "X-Team: ours")
    await connections.model(parse_model(name)).complete(REQUEST)
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["x-team"]) == (f"Bearer {KEY}", "ours")


@every_wire
async def test_an_echoed_key_is_removed(call, server, monkeypatch, name):
    monkeypatch.setenv("MY_KEY", KEY)
    name += ",key_env=MY_KEY"
    for padding in (0, 225):
        with pytest.raises(ProviderStopped, match="Check MY_KEY") as raised:
            await call(name, Http(401, {"error": {"message": "x" * padding + KEY}}))
        assert "secret" not in str(raised.value)
    server.answer = lambda *_: f"Your key is {KEY}"
    assert (await call(name)).text == "Your key is [key]"


async def test_calls_to_one_server_run_side_by_side_on_one_client(call, server, monkeypatch):
    clients, real = [], connections.Client
    monkeypatch.setattr(connections, "Client", lambda server: clients.append(1) or real(server))
    server.faults.extend(["hang"] * 128)
    calls = [asyncio.create_task(call(f"vllm:model-{n}")) for n in range(128)]
    async with asyncio.timeout(30):
        while server.most_in_flight < 128:
            await asyncio.sleep(0.01)
    for task in calls:
        task.cancel()
    await asyncio.wait(calls)
    assert len(clients) == 1


@pytest.fixture
def proxied(connections, server, monkeypatch):
    """Calls a server that only the loopback one, as its proxy, stands for."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", server.url.removesuffix("/v1").replace("//", "//me:hidden@"))
    return lambda url: connections.model(parse_model(f"compat:x,base_url={url}")).complete(REQUEST)


async def test_a_proxy_is_used_except_for_loopback(proxied, server):
    await proxied("http://model.invalid/v1")
    await proxied(server.url)
    far, near = (received.headers for received in server.requests)
    assert (far["host"], far["proxy-authorization"]) == ("model.invalid", "Basic bWU6aGlkZGVu")
    assert "proxy-authorization" not in near


async def test_a_proxy_that_refuses_is_named_without_its_password(proxied):
    with pytest.raises(Transient, match="the proxy answered with status 4") as raised:
        await proxied("https://model.invalid/v1")
    assert "hidden" not in str(raised.value)


def test_offers_and_readiness_follow_the_environment(no_keys, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    ready = [offer for offer in offers() if offer.ready]
    assert ready == [Offer("anthropic", "ANTHROPIC_API_KEY", True, ANTHROPIC)]
    for text in (ANTHROPIC, OLLAMA, "mock"):
        check_ready(parse_model(text))
    for offer in set(offers()) - set(ready):
        with pytest.raises(BadInput, match=f"Set the environment variable {offer.key_variable}"):
            check_ready(parse_model(offer.model))
    monkeypatch.setenv("OPENAI_API_KEY", "pasted\u2026")
    with pytest.raises(BadInput, match="Copy the key again"):
        check_ready(parse_model(OPENAI))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(connections, "LOCAL_PACKAGES", ("a_package_that_is_absent",))
    with pytest.raises(BadInput, match=r"pip install .*\[local\]"):
        check_ready(parse_model("hf:a/b"))


FIRST_CALL = """
import asyncio, sys, threading
from llmpsrl.llm import model, replies
from llmpsrl.llm.billing import prices
from llmpsrl.llm.connections import Connections
from llmpsrl.llm.providers import retry, spec

heavy = {"openai", "anthropic", "aiohttp", "httpx2", "genai_prices", "torch"}
on_the_loop = []

def watch(event, arguments):
    if event == "import" and threading.current_thread() is threading.main_thread():
        on_the_loop.append(arguments[0])

async def main():
    connections = Connections()
    served = connections.model(spec.parse_model(sys.argv[1]))
    assert not heavy & sys.modules.keys()
    sys.addaudithook(watch)
    await served.complete(model.Request((model.Message("user", "Hello"),), {}, 9, 0))
    await connections.aclose()
    assert heavy & sys.modules.keys() == set(sys.argv[2:])
    assert not heavy & set(on_the_loop), on_the_loop

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("name", "loaded"), [(OPENAI, ["openai", "aiohttp", "httpx2"]), (OLLAMA, ["aiohttp"])]
)
def test_what_a_call_needs_loads_at_the_first_and_in_a_thread(name, loaded, server, pytestconfig):
    command = [sys.executable, "-c", FIRST_CALL, server.spec(name), *loaded]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
