"""Say which models can be used now, and connect to them. No SDK loads before the first call."""

import importlib.util
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from llmpsrl.core.errors import BadInput, missing_extra
from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.model import Model
from llmpsrl.llm.providers.catalog import PROVIDERS
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.client import Client, Server
from llmpsrl.llm.providers.wire.served import ServedModel, wire_of

LOCAL_PACKAGES = ("torch", "transformers", "llguidance")


@dataclass(frozen=True)
class Offer:
    provider: str
    key_variable: str
    ready: bool
    model: str
    """The spec text of the provider's inexpensive model."""


def offers() -> list[Offer]:
    """One offer for each hosted provider."""
    return [
        Offer(name, row.key_env, bool(_read(row.key_env)), f"{name}:{row.inexpensive_model}")
        for name, row in PROVIDERS.items()
        if row.key_env and row.inexpensive_model
    ]


def check_ready(spec: ModelSpec) -> None:
    """Raise `BadInput` if a key or an extra is missing. Uses no network."""
    if spec.provider == "hf" and not all(map(importlib.util.find_spec, LOCAL_PACKAGES)):
        raise missing_extra(spec.name, "local")
    if spec.row.wire:
        _address_and_key(spec)


def _read(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _address_and_key(spec: ModelSpec) -> tuple[str, str | None]:
    variable = spec.key_variable
    if variable is None:
        return spec.endpoint, None
    key = _read(variable)
    if not key:
        raise BadInput(f"{spec.name} needs a key. Set the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no key has. Copy the key again.")
    return spec.endpoint, key


class Connections:
    """The clients of one run, on one event loop. Specs with the same server and key share one."""

    def __init__(self, notify: Callable[[str], None] = lambda message: None) -> None:
        self._clients: dict[Server, Client] = {}
        self._local = LocalModels(notify)
        self._opened = AsyncExitStack()

    def model(self, spec: ModelSpec) -> Model:
        check_ready(spec)
        if spec.row.wire is None:
            return self._local.model(spec)
        wire, (url, key) = wire_of(spec), _address_and_key(spec)
        # The SDK's other variables (organisation, custom headers) go only where its key goes.
        ambient = spec.provider == wire.sdk and spec.key_variable == spec.row.key_env
        server = Server(url, key, spec.on_loopback, wire.sdk, ambient)
        if server not in self._clients:
            client = self._clients[server] = Client(server)
            self._opened.push_async_callback(client.aclose)
        return ServedModel(spec, wire, self._clients[server])

    async def aclose(self) -> None:
        self._clients.clear()
        await self._local.aclose()
        await self._opened.aclose()
