"""A model behind a server: one attempt, from request to checked reply."""

import importlib
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from llmpsrl.core.text import shorten
from llmpsrl.llm.model import ProviderStopped, Reply, Request, Transient, Usage, estimate_tokens
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.client import Client, NoResponse, Response
from llmpsrl.llm.providers.wire.cuts import CutWatch
from llmpsrl.llm.providers.wire.failures import QUOTED_CHARACTERS, failure
from llmpsrl.llm.providers.wire.format import Overflow, Refused, Unfinished, Wire

HOSTED_SECONDS = 600.0
# A local server may queue every call in flight behind one slot.
SELF_HOSTED_SECONDS = 1800.0
SECONDS_A_TOKEN = 3600 / 128_000
"""How long Anthropic's SDK expects a reply to take, for each token of its limit."""


def seconds_allowed(spec: ModelSpec, max_tokens: int) -> float:
    usual = SELF_HOSTED_SECONDS if spec.self_hosted else HOSTED_SECONDS
    return spec.settings.timeout or max(usual, round(max_tokens * SECONDS_A_TOKEN))


def wire_of(spec: ModelSpec) -> Wire:
    wire: Wire = importlib.import_module(f"{__package__}.{spec.row.wire}").WIRE
    return wire


class ServedModel:
    def __init__(self, spec: ModelSpec, wire: Wire, client: Client) -> None:
        self._spec = spec
        self._wire = wire
        self.client = client
        self._headers = wire.headers(spec)
        self._cuts = CutWatch()

    async def complete(self, request: Request) -> Reply:
        body = self._wire.write(self._spec, request)
        seconds = seconds_allowed(self._spec, request.max_tokens)
        self._cuts.sending(request.messages)
        try:
            response = await self.client.post(self._wire.path, body, self._headers, seconds)
            reply = self._read(response)
        except NoResponse as error:
            raise self._unreachable(error) from None
        except Refused as refusal:
            reply = Reply(str(refusal), Usage(), self._spec.id, "refused")
            if response.status >= 300:
                return reply  # No token was read or written, so none is billed.
        usage = _complete_usage(reply, request)
        self._check_prompt_was_read(request, usage.input)
        # Ollama's Responses endpoint calls a reply complete even when the limit ended it.
        cut = reply.usage.output >= request.max_tokens and not reply.text.rstrip().endswith("}")
        return replace(
            reply,
            text=self.client.without_key(reply.text),
            thinking=self.client.without_key(reply.thinking),
            usage=usage,
            ending="cut-off" if cut and reply.ending == "complete" else reply.ending,
            served_model=self.client.without_key(reply.served_model) or self._spec.id,
        )

    def _read(self, response: Response) -> Reply:
        spec = self._spec
        # A limit can cut a reply within a character, which is no reason to lose the reply.
        body: Any = response.content.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        if response.status < 300 and isinstance(body, dict) and not body.get("error"):
            try:
                return self._wire.read(body)
            except ValidationError:
                pass
            except Unfinished as error:
                reason = f"{spec.name} broke off its reply ({self._quote(error)})"
                raise Transient(reason, maybe_billed=True) from None
            except Overflow:
                reason = f"{spec.name} ran out of context. {spec.row.to_raise_context}."
                raise ProviderStopped(reason, maybe_billed=True) from None
        raise failure(spec, response, body, self.client.redact)

    def _unreachable(self, error: NoResponse) -> Transient | ProviderStopped:
        spec, why = self._spec, self._quote(error)
        if error.sent:
            return Transient(f"{spec.name} did not answer ({why})", maybe_billed=True)
        reason = f"{spec.name} cannot be reached at {spec.endpoint} ({why}). {spec.row.to_start}."
        # A server that has answered may be restarting; one that never has was not started.
        if spec.self_hosted and not self.client.has_answered:
            return ProviderStopped(reason)
        return Transient(reason)

    def _quote(self, error: Exception) -> str:
        return shorten(self.client.redact(str(error)), QUOTED_CHARACTERS)

    def _check_prompt_was_read(self, request: Request, tokens_read: int) -> None:
        if evidence := self._cuts.evidence(request.messages, tokens_read):
            raise ProviderStopped(
                f"The server cut the prompt: {self._spec.name} read {tokens_read:,} tokens "
                f"{evidence}. {self._spec.row.to_raise_context}.",
                maybe_billed=True,
            )


def _complete_usage(reply: Reply, request: Request) -> Usage:
    """Estimate the counts that the server left out, and keep each part within its total."""
    usage = reply.usage
    read, written, cached = usage.input, usage.output, usage.cache_read + usage.cache_write
    if cached > read:
        read += cached  # This server counts only what it did not have cached.
    if not read:
        read = sum(estimate_tokens(message.text) for message in request.messages)
    if not written and reply.ending == "cut-off":
        written = request.max_tokens
    if not written and reply.text:
        written = estimate_tokens(reply.text)
    if usage.thinking > written:
        written += usage.thinking
    return replace(usage, input=read, output=written)
