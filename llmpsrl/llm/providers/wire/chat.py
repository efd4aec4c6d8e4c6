"""Chat Completions, for every OpenAI-compatible server. Their differences are in the catalog."""

from pydantic import Field

from llmpsrl.llm.model import Ending, Reply, Request, Usage, estimate_tokens
from llmpsrl.llm.providers.catalog import refused_keywords
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.format import Details, Json, Part, TokenCount, Unfinished, Wire
from llmpsrl.llm.providers.wire.schemas import strict_schema
from llmpsrl.llm.replies import is_object

_ENDINGS: dict[str, Ending] = {
    "length": "cut-off",
    "model_length": "cut-off",
    "content_filter": "refused",
}
_BROKEN_OFF = frozenset({"error", "abort", "aborted", "insufficient_system_resource"})
_ABSURD_COST = 1e6


def write(spec: ModelSpec, request: Request) -> Json:
    row, effort = spec.row, spec.settings.effort
    body: Json = {
        "model": spec.id,
        "messages": [{"role": role, "content": text} for role, text in request.messages],
        "response_format": _response_format(spec, request),
        # Ollama and DeepSeek silently ignore `max_completion_tokens`.
        "max_tokens": request.max_tokens,
        **spec.sampling,
        **row.always_sent,
    }
    if row.takes_seed:
        body["seed"] = request.seed
    if effort == "none" and spec.profile.thinking_off:
        body["thinking"] = {"type": spec.profile.thinking_off}
    elif effort:
        body["reasoning_effort"] = effort
    return body


def _response_format(spec: ModelSpec, request: Request) -> Json:
    if not spec.row.takes_schema:
        return {"type": "json_object"}
    schema = strict_schema(request.schema, refused_keywords(spec.name))
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": schema},
    }


class _Content(Part):
    type: str = "text"
    text: str = ""


class _Message(Part):
    content: str | list[_Content] = ""
    refusal: str = ""
    reasoning: object = ""
    reasoning_content: object = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "".join(part.text for part in self.content if part.type == "text")

    @property
    def thinking(self) -> str:
        return str(self.reasoning or self.reasoning_content or "")


class _Choice(Part):
    message: _Message = Field(default_factory=_Message)
    finish_reason: str = ""
    error: object = None


class _Usage(Part):
    prompt_tokens: TokenCount = 0
    completion_tokens: TokenCount = 0
    total_tokens: TokenCount = 0
    prompt_tokens_details: Details = Field(default_factory=Details)
    completion_tokens_details: Details = Field(default_factory=Details)
    prompt_cache_hit_tokens: TokenCount = 0
    cost: object = None
    is_byok: bool = False


class _Timings(Part):
    """llama-server's own count of the prompt tokens that it reused and that it read."""

    cache_n: TokenCount = 0
    prompt_n: TokenCount = 0


class _Completion(Part):
    choices: list[_Choice] = Field(min_length=1)
    model: str = ""
    usage: _Usage = Field(default_factory=_Usage)
    timings: _Timings = Field(default_factory=_Timings)


def read(body: Json) -> Reply:
    completion = _Completion.model_validate(body)
    choice = completion.choices[0]
    if choice.error or choice.finish_reason in _BROKEN_OFF:
        raise Unfinished(str(choice.error or choice.finish_reason))
    message = choice.message
    # Gemini writes "content_filter: PROHIBITED_CONTENT", and leaves the message out.
    reason, _, category = choice.finish_reason.partition(":")
    ending = "refused" if message.refusal else _ENDINGS.get(reason, "complete")
    if ending == "complete" and "message" not in choice.model_fields_set:
        raise Unfinished("no message")
    text, thinking = message.refusal or message.text or category.strip(), message.thinking
    if ending == "complete" and not text.strip() and is_object(thinking):
        # A schema kept the model from closing its thinking, so the server took the answer for it.
        text, thinking = thinking, ""
    usage = _usage(completion)
    return Reply(text, usage, completion.model, ending, _cost(completion.usage), thinking)


def _usage(completion: _Completion) -> Usage:
    counts, timings = completion.usage, completion.timings
    # Gemini counts thinking only in the total.
    hidden = max(0, counts.total_tokens - counts.prompt_tokens - counts.completion_tokens)
    hidden = hidden if counts.prompt_tokens else 0
    output = counts.completion_tokens + hidden
    thinking = counts.completion_tokens_details.reasoning_tokens or hidden
    message = completion.choices[0].message
    if not output and message.thinking:
        thinking = estimate_tokens(message.thinking)
        output = thinking + estimate_tokens(message.text)
    cached = counts.prompt_tokens_details.cached_tokens or counts.prompt_cache_hit_tokens
    return Usage(
        input=max(counts.prompt_tokens, timings.cache_n + timings.prompt_n),
        output=output,
        cache_read=max(cached, timings.cache_n),
        cache_write=counts.prompt_tokens_details.cache_write_tokens,
        thinking=thinking,
    )


def _cost(counts: _Usage) -> float | None:
    # With the user's upstream key, OpenRouter's figure is only its fee.
    cost = None if counts.is_byok or isinstance(counts.cost, bool) else counts.cost
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < _ABSURD_COST else None


WIRE = Wire(None, "/chat/completions", write, read)
