"""Anthropic's Messages API."""

from collections.abc import Mapping

from pydantic import Field

from llmpsrl.llm.model import Ending, Reply, Request, Usage
from llmpsrl.llm.providers.catalog import refused_keywords
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.format import Details, Json, Overflow, Part, TokenCount, Wire
from llmpsrl.llm.providers.wire.schemas import strict_schema

# The current version of the API refuses temperature and top_p on every model.
VERSION_WITH_SAMPLING = "2023-06-01"

_ENDINGS: dict[str, Ending] = {"max_tokens": "cut-off", "refusal": "refused"}


def write(spec: ModelSpec, request: Request) -> Json:
    # A blank message, such as an empty reply quoted back, is a 400.
    turns = [message for message in request.messages if message.text.strip()]
    schema = strict_schema(request.stable_schema or request.schema, refused_keywords(spec.name))
    body: Json = {
        "model": spec.id,
        "messages": [{"role": role, "content": text} for role, text in turns if role != "system"],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        "max_tokens": request.max_tokens,
        **spec.sampling,
    }
    if system := "\n\n".join(text for role, text in turns if role == "system"):
        body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
    effort, profile = spec.settings.effort, spec.profile
    if effort == "none":
        body["thinking"] = {"type": profile.thinking_off}
    elif effort:
        body["output_config"]["effort"] = effort
        if profile.thinking_on:
            body["thinking"] = {"type": profile.thinking_on}
    return body


def headers(spec: ModelSpec) -> Mapping[str, str]:
    return {"anthropic-version": VERSION_WITH_SAMPLING} if spec.sampling else {}


class _Block(Part):
    type: str
    text: str = ""
    thinking: str = ""


class _StopDetails(Part):
    category: str = ""
    explanation: str = ""


class _Usage(Part):
    input_tokens: TokenCount = 0
    output_tokens: TokenCount = 0
    cache_read_input_tokens: TokenCount = 0
    cache_creation_input_tokens: TokenCount = 0
    output_tokens_details: Details = Field(default_factory=Details)


class _Message(Part):
    content: list[_Block]
    model: str = ""
    stop_reason: str = ""
    stop_details: _StopDetails = Field(default_factory=_StopDetails)
    usage: _Usage = Field(default_factory=_Usage)


def read(body: Json) -> Reply:
    message = _Message.model_validate(body)
    if message.stop_reason == "model_context_window_exceeded":
        raise Overflow
    text = "".join(block.text for block in message.content if block.type == "text")
    if message.stop_reason == "schema_enforcement_failed":
        text = ""
    if message.stop_reason == "refusal":
        details = message.stop_details
        text = ": ".join(filter(None, (details.category, details.explanation, text)))
    thinking = "\n\n".join(block.thinking for block in message.content if block.thinking)
    counts = message.usage
    cache_read, cache_write = counts.cache_read_input_tokens, counts.cache_creation_input_tokens
    usage = Usage(
        input=counts.input_tokens + cache_read + cache_write,
        output=counts.output_tokens,
        cache_read=cache_read,
        cache_write=cache_write,
        thinking=counts.output_tokens_details.thinking_tokens,
    )
    ending = _ENDINGS.get(message.stop_reason, "complete")
    return Reply(text, usage, message.model, ending, thinking=thinking)


WIRE = Wire("anthropic", "/v1/messages", write, read, headers)
