"""What is known about each provider and its models, as data. A new provider is one row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, get_args

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_ANY_MODEL = ("max_tokens", "label", "price")
_SERVED = ("temperature", "top_p", "effort", *_ANY_MODEL, "base_url", "key_env", "timeout")


@dataclass(frozen=True)
class Provider:
    wire: str | None = "chat"
    """The module in `wire/` that speaks to it. None for a model that runs in this process."""
    settings: tuple[str, ...] = _SERVED
    url: str | None = None
    url_env: str | None = None
    key_env: str | None = None
    inexpensive_model: str | None = None
    prices: str | None = None
    """The provider's id in genai-prices."""
    self_hosted: bool = False
    free: bool = False
    states_cost: bool = False
    """Its replies may say what they cost."""
    output_limits: tuple[int, int] | None = None
    """The first and largest output limit. By default they depend on whether the model thinks."""
    takes_seed: bool = True
    takes_schema: bool = True
    always_sent: Mapping[str, Any] = field(default_factory=dict)
    to_start: str = "Check the address and the network"
    to_find_model: str = "Check the id against the provider's list of models"
    to_raise_context: str = "Use a model with a longer context"


def _local_server(url: str, **remedies: Any) -> Provider:
    # Some servers refuse a limit that exceeds their context, so the first one is modest.
    return Provider(url=url, self_hosted=True, free=True, output_limits=(2048, 16384), **remedies)


PROVIDERS: Mapping[str, Provider] = {
    "mock": Provider(None, (*_ANY_MODEL, "fault", "delay"), self_hosted=True, free=True),
    "openai": Provider(
        wire="responses",
        url="https://api.openai.com/v1",
        url_env="OPENAI_BASE_URL",
        key_env="OPENAI_API_KEY",
        inexpensive_model="gpt-6-luna",
        prices="openai",
    ),
    "anthropic": Provider(
        wire="messages",
        url="https://api.anthropic.com",
        url_env="ANTHROPIC_BASE_URL",
        key_env="ANTHROPIC_API_KEY",
        inexpensive_model="claude-haiku-5-5",
        prices="anthropic",
    ),
    "openrouter": Provider(
        url="https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        inexpensive_model="openai/gpt-6-luna",
        prices="openrouter",
        states_cost=True,
        # Otherwise it routes to hosts that ignore settings. A seed would rule out most hosts.
        always_sent={"provider": {"require_parameters": True}},
        takes_seed=False,
    ),
    "deepseek": Provider(
        url="https://api.deepseek.com",
        key_env="DEEPSEEK_API_KEY",
        inexpensive_model="deepseek-flash",
        prices="deepseek",
        takes_seed=False,
        takes_schema=False,
    ),
    "gemini": Provider(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
        inexpensive_model="gemini-3.5-flash-lite",
        prices="google",
        takes_seed=False,
    ),
    "ollama": _local_server(
        "http://127.0.0.1:11434/v1",
        url_env="OLLAMA_HOST",
        to_start="Start it with `ollama serve`",
        to_find_model="Fetch it with `ollama pull`, or see `ollama list`",
        to_raise_context="Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 16384",
    ),
    "vllm": _local_server(
        "http://127.0.0.1:8000/v1",
        to_start="Start it with `vllm serve`, or set base_url",
        to_find_model="Use the id that `vllm serve` was started with",
        to_raise_context="Restart vLLM with a larger --max-model-len, or set a lower max_tokens",
    ),
    "llamacpp": _local_server(
        "http://127.0.0.1:9931/v1",
        to_start="Start `llama-server`, or set base_url (older builds listen on port 8080)",
        to_raise_context="Restart llama-server with a larger --ctx-size",
    ),
    "compat": Provider(
        states_cost=True,
        output_limits=(4096, 16384),
        to_start="Start the server, or check base_url",
        to_find_model="Check the id, and that base_url is the API's root (it often ends in /v1)",
        to_raise_context="Raise the server's context length, or set a lower max_tokens",
    ),
    "hf": Provider(
        wire=None,
        settings=("temperature", "top_p", "effort", *_ANY_MODEL, "batch", "device", "dtype"),
        self_hosted=True,
        free=True,
        output_limits=(512, 2048),
    ),
    # A user's function may well call a paid service, so it is capped like a hosted model.
    "python": Provider(None, _ANY_MODEL, states_cost=True),
}

_LEVELS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Profile:
    """What a model accepts. The defaults leave it to the server to refuse."""

    efforts: tuple[str, ...] = get_args(Effort)
    thinks: bool = True
    """Whether it thinks when no effort is set."""
    effort_thinks: bool = True
    """Whether an effort makes it think."""
    sampling: Literal["always", "without thinking", "never"] = "always"
    """When it honours temperature and top_p."""
    max_temperature: float | None = None
    least_thinking_top_p: float | None = None
    """If set, it honours top_p only while it thinks, and only from this value up."""
    one_sampling_setting: bool = False
    thinking_off: str | None = None
    """The `thinking.type` that stands for effort=none, where that is not an effort."""
    thinking_on: str | None = None
    """The `thinking.type` that any other effort needs."""
    explicit_cache: bool = False
    hosted: bool = False
    """A self-hosted server passes its calls on to a paid service."""


_OPTIONAL = ("none", *_LEVELS)
_UP_TO_HIGH = ("none", "low", "medium", "high")
_UNTHINKING: Literal["without thinking"] = "without thinking"
_OLDER_CLAUDE: Mapping[str, Any] = {
    "thinks": False,
    "sampling": _UNTHINKING,
    "max_temperature": 1,
    "one_sampling_setting": True,
    "thinking_off": "disabled",
}

_DEEPSEEK = Profile(_OPTIONAL, sampling=_UNTHINKING, max_temperature=2, thinking_off="disabled")

# The first pattern that matches the start of `provider:id` applies.
_PROFILES: Mapping[str, Profile] = {
    r"openai:gpt-6(\.\d+)?-astra|openai:gpt-6\.\d+-sol": Profile(
        _LEVELS, sampling="never", explicit_cache=True
    ),
    r"openai:gpt-(6|5\.6)": Profile(
        _OPTIONAL, sampling=_UNTHINKING, max_temperature=2, explicit_cache=True
    ),
    r"openai:gpt-5\.5": Profile((*_UP_TO_HIGH, "xhigh"), sampling=_UNTHINKING, max_temperature=2),
    r"openai:gpt-5\.[124](?!-pro)": Profile(
        (*_UP_TO_HIGH, "xhigh"), thinks=False, sampling=_UNTHINKING, max_temperature=2
    ),
    r"openai:gpt-4": Profile((), thinks=False, max_temperature=2),
    r"anthropic:claude-haiku-4-5": Profile(("none",), **_OLDER_CLAUDE),
    r"anthropic:claude-opus-4-5": Profile(_UP_TO_HIGH, effort_thinks=False, **_OLDER_CLAUDE),
    r"anthropic:claude-(sonnet|opus)-4-6": Profile(
        (*_UP_TO_HIGH, "max"), thinking_on="adaptive", **_OLDER_CLAUDE
    ),
    r"anthropic:claude-opus-4-[78]": Profile(
        _OPTIONAL, thinks=False, sampling="never", thinking_off="disabled", thinking_on="adaptive"
    ),
    r"anthropic:claude-sonnet-5-5": Profile(
        _OPTIONAL, sampling="never", thinking_off="between_tools"
    ),
    r"anthropic:claude-(haiku-5-5|opus-5|sonnet-5)(-\d{8})?$": Profile(
        _OPTIONAL, sampling="never", thinking_off="disabled"
    ),
    r"anthropic:claude-": Profile(_LEVELS, sampling="never"),
    r"anthropic:": Profile(_OPTIONAL, thinking_off="disabled"),
    r"openrouter:anthropic/claude-[a-z]+-(5|4\.[78])": Profile(sampling="never"),
    r"(gemini:(models/)?|openrouter:google/)gemini-(3\.[5-9]-flash|[4-9])": Profile(
        ("minimal", *_LEVELS), sampling="never"
    ),
    r"deepseek:deepseek-flash": replace(_DEEPSEEK, least_thinking_top_p=0.95),
    r"deepseek:": _DEEPSEEK,
    r"ollama:.*[:-]cloud$": Profile(hosted=True),
    r"hf:": Profile(("none",), thinks=False),
    r"mock$|python:": Profile(thinks=False),
}

# A gateway forwards a schema as it is, so these follow the model and not only the provider.
_REFUSED_KEYWORDS: Mapping[str, tuple[str, ...]] = {
    r"^anthropic:|[:/.]claude-": (
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        *("minItems", "maxItems", "pattern"),
    ),
    # Gemini refuses a schema whose lists may together hold more than about 1,000 items.
    r"^gemini:|[:/]gemini-": ("minItems", "maxItems", "pattern"),
}

RETIRED = re.compile(
    r"openai:(gpt-5(-mini|-nano)?|o1(-mini|-preview)?|o3(-mini)?|o4-mini|gpt-4\.1-nano"
    r"|gpt-4(-turbo|-0613|-1106-preview)?|gpt-3\.5-turbo(-0125)?|gpt-5(\.[123])?-chat-latest"
    r"|gpt-4o-2024-05-13)(-\d{4}-\d\d-\d\d)?"
    r"|deepseek:deepseek-(chat|reasoner)"
)


@cache
def refused_keywords(name: str) -> frozenset[str]:
    """The schema keywords that are not sent to `provider:id`."""
    found = (words for pattern, words in _REFUSED_KEYWORDS.items() if re.search(pattern, name))
    return frozenset(next(found, ()))


@cache
def profile_of(name: str) -> Profile:
    """`name` is `provider:id`."""
    matches = (profile for pattern, profile in _PROFILES.items() if re.match(pattern, name))
    return next(matches, Profile())
