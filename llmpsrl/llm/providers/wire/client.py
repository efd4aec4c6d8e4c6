"""One client for one server: opened off the event loop, and careful with its key."""

import asyncio
import json
import re
import threading
from collections.abc import Iterator, Mapping

from llmpsrl.core.keys import SHORTEST_REAL_KEY, without_keys
from llmpsrl.llm.model import ProviderStopped
from llmpsrl.llm.providers.wire.format import Json
from llmpsrl.llm.providers.wire.transports import Direct, Response, Server, Transport, ViaSdk

# The SDKs share dependencies, and two threads that import those at once can see them half made.
_importing = threading.Lock()


class NoResponse(Exception):
    def __init__(self, reason: str, *, sent: bool) -> None:
        super().__init__(reason)
        self.sent = sent
        """The request may have reached the server."""


class Client:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._opening = asyncio.Lock()
        self._transport: Transport | None = None
        self.has_answered = False

    async def open(self) -> Transport:
        if self._transport is None:
            async with self._opening:
                self._transport = self._transport or await asyncio.to_thread(self._open)
        return self._transport

    def _open(self) -> Transport:
        server = self._server
        try:
            with _importing:
                return ViaSdk(server) if server.sdk else Direct(server)
        except Exception as error:
            raise ProviderStopped(
                f"Cannot set up a connection to {server.url} ({type(error).__name__}). "
                "Check the address, and the variables that name a proxy or certificates."
            ) from None

    async def post(
        self, path: str, body: Json, headers: Mapping[str, str], seconds: float
    ) -> Response:
        """A response of any status within `seconds` overall, or else `NoResponse`."""
        transport = await self.open()
        import aiohttp

        content = json.dumps(body, separators=(",", ":")).encode()
        deadline = asyncio.timeout(seconds)
        # The last is for a status line that is not UTF-8.
        failures: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError, ValueError)
        try:
            async with deadline:
                response = await transport.send(path, content, headers)
        except transport.failures + failures as error:
            if deadline.expired():
                reason = f"no reply within {seconds:g} s, the setting 'timeout'"
                raise NoResponse(reason, sent=True) from None
            causes = list(_causes(error))
            unsent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            sent = not any(isinstance(cause, unsent) for cause in causes)
            raise NoResponse(str(causes[-1]) or type(causes[-1]).__name__, sent=sent) from None
        self.has_answered = True
        return response

    def without_key(self, text: str) -> str:
        """For a model's words."""
        if self._server.key and len(self._server.key) >= SHORTEST_REAL_KEY:
            return text.replace(self._server.key, "[key]")
        return text

    def redact(self, text: str) -> str:
        """For a server's words."""
        if key := self._server.key:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", self.without_key(text))
        return without_keys(text)

    async def aclose(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            await transport.aclose()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
