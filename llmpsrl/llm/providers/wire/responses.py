"""OpenAI's Responses API."""

import hashlib

from pydantic import Field

from llmpsrl.llm.model import Ending, Reply, Request, Usage
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.format import Details, Json, Part, TokenCount, Unfinished, Wire
from llmpsrl.llm.providers.wire.schemas import strict_schema

_INCOMPLETE: dict[str, Ending] = {"max_output_tokens": "cut-off", "content_filter": "refused"}


def write(spec: ModelSpec, request: Request) -> Json:
    schema = strict_schema(request.schema)
    body: Json = {
        "model": spec.id,
        # Some models put `instructions` after the input, outside the cached prefix.
        "input": [{"role": role, "content": text} for role, text in request.messages],
        "text": {
            "format": {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}
        },
        "max_output_tokens": request.max_tokens,
        "store": False,
        **spec.sampling,
    }
    if spec.settings.effort:
        body["reasoning"] = {"effort": spec.settings.effort}
    if spec.profile.explicit_cache:
        _cache_only_the_system_message(body)
    return body


def _cache_only_the_system_message(body: Json) -> None:
    """Left implicit, the one-off tail of every prompt is written too, at a higher price."""
    body["prompt_cache_options"] = {"mode": "explicit"}
    first = body["input"][0]
    if first["role"] == "system":
        text = first["content"]
        first["content"] = [
            {"type": "input_text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}
        ]
        body["prompt_cache_key"] = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


class _Content(Part):
    type: str
    text: str = ""
    refusal: str = ""


class _Item(Part):
    type: str
    phase: str = ""
    content: tuple[_Content, ...] = ()
    summary: tuple[_Content, ...] = ()


class _Incomplete(Part):
    reason: str = ""


class _Usage(Part):
    input_tokens: TokenCount = 0
    output_tokens: TokenCount = 0
    input_tokens_details: Details = Field(default_factory=Details)
    output_tokens_details: Details = Field(default_factory=Details)


class _Response(Part):
    output: list[_Item]
    model: str = ""
    status: str = "completed"
    incomplete_details: _Incomplete = Field(default_factory=_Incomplete)
    usage: _Usage = Field(default_factory=_Usage)


def read(body: Json) -> Reply:
    response = _Response.model_validate(body)
    messages = [item for item in response.output if item.type == "message"]
    parts = [part for item in messages if item.phase != "commentary" for part in item.content]
    refusals = [part.refusal for part in parts if part.type == "refusal"]
    text = "".join(refusals or (part.text for part in parts if part.type == "output_text"))
    counts = response.usage
    usage = Usage(
        input=counts.input_tokens,
        output=counts.output_tokens,
        cache_read=counts.input_tokens_details.cached_tokens,
        cache_write=counts.input_tokens_details.cache_write_tokens,
        thinking=counts.output_tokens_details.reasoning_tokens,
    )
    thoughts = [item for item in response.output if item.type == "reasoning"]
    thinking = "\n\n".join(part.text for item in thoughts for part in item.content or item.summary)
    ending = "refused" if refusals else _ending(response)
    return Reply(text, usage, response.model, ending, thinking=thinking)


def _ending(response: _Response) -> Ending:
    if response.status == "completed":
        return "complete"
    reason = response.incomplete_details.reason
    if reason not in _INCOMPLETE:
        raise Unfinished(reason or response.status)
    return _INCOMPLETE[reason]


WIRE = Wire("openai", "/responses", write, read)
