"""One client for one server, which posts through a provider's SDK or directly.

Making a transport imports its library, so that happens in a thread. Neither transport retries,
follows a redirect or reaches loopback through a proxy.
"""

import asyncio
import importlib
import json
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from llmpsrl.core.keys import SHORTEST_REAL_KEY, without_keys
from llmpsrl.core.version import __version__
from llmpsrl.llm.model import ProviderStopped
from llmpsrl.llm.providers.wire.format import Json, Sdk

CONNECT_SECONDS = 15.0
_IDLE_SECONDS = 5.0
"""Servers close idle connections, and a request that is lost on one stays charged."""
_PROBE_SECONDS = 60
_CLASSES: Mapping[Sdk, tuple[str, Json]] = {
    "openai": ("AsyncOpenAI", {}),
    "anthropic": ("AsyncAnthropic", {"open_telemetry": False}),
}
_PLAIN_HEADERS = frozenset({"accept", "content-type", "user-agent", "anthropic-version"})
_TRANSPORT_HEADERS = frozenset(
    {"host", "accept-encoding", "connection", "content-length", "content-encoding"}
)
# The SDKs share dependencies, and two threads that import those at once can see them half made.
_importing = threading.Lock()


@dataclass(frozen=True)
class Server:
    url: str
    key: str | None = field(repr=False)
    loopback: bool
    sdk: Sdk | None
    ambient: bool
    """The SDK may add headers from its environment variables."""

    @property
    def authorization(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class ViaSdk:
    """A transport that uses the `post` of a provider's SDK.

    Its typed methods add only a transform of the parameters and an unvalidated model of the
    response, which together cost more CPU than the rest of a call. Its requests go out through
    `Direct`, since its own aiohttp transport cannot turn on TCP keep-alive.
    """

    def __init__(self, server: Server) -> None:
        import httpx2

        assert server.sdk is not None
        sdk, (name, options) = importlib.import_module(server.sdk), _CLASSES[server.sdk]
        self.failures: tuple[type[Exception], ...] = (sdk.APIError, httpx2.HTTPError)
        """What `send` raises when no response comes, besides aiohttp's and sockets' errors."""
        self._server, self._refusal, self._raw = server, sdk.APIStatusError, httpx2.Response
        self._direct = Direct(server)
        transport = httpx2.AsyncClient(transport=httpx2.MockTransport(self._relay), trust_env=False)
        self._client = getattr(sdk, name)(
            # Given no key, an SDK would find one in the environment.
            api_key=server.key or "none",
            base_url=server.url,
            max_retries=0,
            timeout=None,
            http_client=transport,
            **options,
        )

    async def send(self, path: str, content: bytes, headers: Mapping[str, str]) -> Response:
        try:
            response = await self._client.post(
                path, cast_to=self._raw, content=content, options={"headers": headers}
            )
        except self._refusal as error:
            response = error.response
        return Response(response.status_code, response.headers, response.content)

    async def _relay(self, request: Any) -> Any:
        headers = _end_to_end(request.headers)
        if not self._server.ambient:
            plain = {name: value for name, value in headers.items() if name in _PLAIN_HEADERS}
            headers = plain | self._server.authorization
        status, received, content = await self._direct.post(
            str(request.url), request.content, headers
        )
        return self._raw(status, headers=_end_to_end(received), content=content)

    async def aclose(self) -> None:
        await self._client.close()
        await self._direct.aclose()


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """Without those that aiohttp writes or acts on itself, and those that are not ASCII."""
    plain = ((name.lower(), value) for name, value in headers.items() if (name + value).isascii())
    return {name: value for name, value in plain if name not in _TRANSPORT_HEADERS}


class Direct:
    """A transport for servers with no SDK here. Borrowing one would double the CPU of a call."""

    failures: tuple[type[Exception], ...] = ()

    def __init__(self, server: Server) -> None:
        import aiohttp

        self._server = server
        self._session: aiohttp.ClientSession | None = None
        self._proxy = None if server.loopback else _proxy_for(server.url)
        self._certificates: Any = True
        if urlsplit(server.url).scheme == "https":
            import httpx2

            # Trusts the same authorities as the SDKs do.
            self._certificates = httpx2.create_ssl_context(trust_env=not server.loopback)

    async def send(self, path: str, content: bytes, headers: Mapping[str, str]) -> Response:
        url = self._server.url.rstrip("/") + path
        return await self.post(url, content, {**headers, **self._server.authorization})

    async def post(self, url: str, content: bytes, headers: Mapping[str, str]) -> Response:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_IDLE_SECONDS,
                ssl=self._certificates,
                socket_factory=_probing_socket,
            ),
            headers={
                **dict.fromkeys(("accept", "content-type"), "application/json"),
                "user-agent": f"llmpsrl/{__version__}",
            },
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )
        try:
            async with self._session.post(
                url,
                data=content,
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                return Response(response.status, response.headers, await response.read())
        except aiohttp.ClientHttpProxyError as refusal:
            # Its own text holds the proxy's address, with any password.
            raise ConnectionError(f"the proxy answered with status {refusal.status}") from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def _probing_socket(address: tuple[Any, ...]) -> socket.socket:
    """With TCP keep-alive, or a router may drop the connection while a model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # macOS calls the first of these TCP_KEEPALIVE.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBE_SECONDS)
    return made


def _proxy_for(url: str) -> str | None:
    """aiohttp can find this too, but would then also send passwords from ~/.netrc."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    found = urlsplit(proxy)
    if found.scheme not in ("http", "https") or not found.hostname or found.port == 0:
        raise ValueError("only an HTTP proxy can be used")
    return proxy


class NoResponse(Exception):
    def __init__(self, reason: str, *, sent: bool) -> None:
        super().__init__(reason)
        self.sent = sent
        """The request may have reached the server."""


class Client:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._opening = asyncio.Lock()
        self._transport: ViaSdk | Direct | None = None
        self.has_answered = False

    async def open(self) -> ViaSdk | Direct:
        if self._transport is None:
            async with self._opening:
                self._transport = self._transport or await asyncio.to_thread(self._open)
        return self._transport

    def _open(self) -> ViaSdk | Direct:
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
        """Remove the key from a model's reply."""
        if self._server.key and len(self._server.key) >= SHORTEST_REAL_KEY:
            return text.replace(self._server.key, "[key]")
        return text

    def redact(self, text: str) -> str:
        """Remove the key, and anything that looks like one, from a server's error text."""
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
