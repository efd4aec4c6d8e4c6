"""Fixtures that call a loopback server through the real SDKs."""

import os
from dataclasses import replace

import pytest

from llmpsrl.llm.connections import Connections
from llmpsrl.llm.model import Message, Request
from llmpsrl.llm.providers.spec import parse_model
from tests.loopback import Loopback

ANSWER = '{"action": "B"}'
SCHEMA = {"type": "object", "properties": {"action": {"type": "string", "pattern": "^[AB]$"}}}
REQUEST = Request((Message("system", "The rules."), Message("user", "Your move.")), SCHEMA, 64, 7)
OPENAI, ANTHROPIC, OLLAMA = "openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "ollama:qwen3:8b"

every_wire = pytest.mark.parametrize("name", [OPENAI, ANTHROPIC, OLLAMA])


@pytest.fixture
def no_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture
def server(no_keys):
    with Loopback(lambda messages, schema, seed: ANSWER) as server:
        yield server


@pytest.fixture
async def connections():
    connections = Connections()
    yield connections
    await connections.aclose()


@pytest.fixture
def call(server, connections):
    """`call(name, fault, **changes)` makes one attempt at `REQUEST`."""

    def call(name, fault=None, **changes):
        server.faults.append(fault)
        model = connections.model(parse_model(server.spec(name)))
        return model.complete(replace(REQUEST, **changes))

    return call
