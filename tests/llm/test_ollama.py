"""All three wire formats against a real Ollama server and a real, tiny model."""

import json
import os
import shutil
import socket
import subprocess
import time
from dataclasses import replace
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from llmpsrl.llm.connections import Connections
from llmpsrl.llm.model import Message, ProviderStopped, Request
from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.llm.replies import read_reply
from tests.playing import play

pytestmark = pytest.mark.ollama

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2048
every_wire = pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])


class Guess(BaseModel):
    word: str = Field(pattern="^[a-z]{5}$")
    colour: Literal["green", "yellow"]


class Guesses(BaseModel):
    guesses: list[Guess] = Field(min_length=2, max_length=2)


def request(system="Answer in JSON.", user="Name two words and their colours."):
    messages = (Message("system", system), Message("user", user))
    return Request(messages, Guesses.model_json_schema(), max_tokens=120, seed=1)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    from huggingface_hub import snapshot_download

    assert shutil.which("ollama"), "These tests need the program `ollama` on PATH."
    home = tmp_path_factory.mktemp("ollama")
    weights = snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    # Ollama does not follow the cache's links.
    shutil.copytree(weights, home / "weights")
    (home / "Modelfile").write_text(f"FROM {home / 'weights'}\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        **os.environ,
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
    }
    with (home / "serve.log").open("w") as log:
        server = subprocess.Popen(["ollama", "serve"], env=environment, stdout=log, stderr=log)
    try:
        wait_until_listening(port)
        subprocess.run(["ollama", "create", "tiny"], env=environment, cwd=home, check=True)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(home / "weights")


def wait_until_listening(port):
    for _ in range(600):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("Ollama did not start within a minute.")


@pytest.fixture
async def connect(address):
    connections = Connections()
    yield lambda name: connections.model(parse_model(f"{name},base_url={address}"))
    await connections.aclose()


@pytest.mark.parametrize("provider", ["ollama", "openai"])
async def test_the_schema_is_enforced(connect, provider):
    reply = await connect(f"{provider}:tiny,temperature=0").complete(request())
    assert (reply.ending, reply.served_model) == ("complete", "tiny")
    assert read_reply(reply.text, Guesses).model_dump() == json.loads(reply.text)


async def test_the_three_formats_count_the_same_prompt_alike(connect):
    short = replace(request(), max_tokens=4)
    models = [connect(f"{provider}:tiny") for provider in ("ollama", "openai", "anthropic")]
    (count,) = {(await model.complete(short)).usage.input for model in models}
    assert 15 < count < 60


@every_wire
async def test_a_reply_at_the_limit_is_cut_off(connect, provider):
    model = connect(f"{provider}:tiny,temperature=0")
    reply = await model.complete(replace(request(), max_tokens=3))
    assert (reply.ending, reply.usage.output) == ("cut-off", 3)
    assert reply.text


@every_wire
async def test_an_unknown_model_is_named(connect, provider):
    with pytest.raises(ProviderStopped, match=f"{provider}:absent was not found"):
        await connect(f"{provider}:absent").complete(request())


async def test_a_cached_prefix_is_not_taken_for_a_cut_prompt(connect):
    model, rules = connect("ollama:tiny"), "The cat sat on the mat. " * 220
    for user in ("Name two words.", "Name two other words."):
        reply = await model.complete(replace(request(rules, user), max_tokens=2))
        assert 1540 < reply.usage.input < CONTEXT


async def test_a_prompt_longer_than_the_context_stops_the_model(connect):
    long = replace(request(user="The cat sat on the mat. " * 1150), max_tokens=2)
    with pytest.raises(ProviderStopped, match="OLLAMA_CONTEXT_LENGTH"):
        await connect("ollama:tiny").complete(long)


def test_stated_weights_are_usable(address):
    words = ["tiger", "horse", "apple", "lemon", "chair"]
    model = f"ollama:tiny,temperature=0,base_url={address}"
    played = play(
        "wordle", "llm-prior", model, trials=1, set={"secrets": words, "dictionary": words}
    )
    last = played.calls()[-1]
    assert played.reasons == []
    assert last.fault is None
    assert played.scores().reward.sum() == 1
