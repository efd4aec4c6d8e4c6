"""Read `provider:id,setting=value,...`, and refuse settings that the model cannot honour."""

import ipaddress
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.options import Options, split_options, validate
from llmpsrl.core.text import printable, shorten
from llmpsrl.llm.providers.catalog import PROVIDERS, RETIRED, Effort, Profile, Provider, profile_of

PLAIN_LIMITS = (2048, 8192)
THINKING_LIMITS = (8192, 32768)
DEEP_THINKING_LIMITS = (16384, 65536)
_ABSURD_PRICE = 1e9

Fault = Literal["greedy-sampler", "forgetful-updater", "short-sighted-planner"]


class ModelSettings(Options):
    """The settings that may follow a model's name. None means unset, and is not sent."""

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    effort: Effort | None = None
    max_tokens: int | None = Field(None, ge=1, le=10_000_000)
    label: str | None = None
    base_url: str | None = None
    key_env: str | None = None
    timeout: float | None = Field(None, gt=0)
    """Seconds for one attempt."""
    price: str | None = None
    """`IN/OUT`, in dollars per million tokens."""
    fault: Fault | None = None
    delay: float | None = Field(None, ge=0)
    batch: int | None = Field(None, ge=1)
    device: str | None = None
    dtype: Literal["bfloat16", "float16", "float32", "int8"] | None = None

    @field_validator("label", "base_url", "price")
    @classmethod
    def _fits_in_a_spec(cls, text: str) -> str:
        if not text.strip() or "," in text or "\n" in text or printable(text) != text:
            raise ValueError("write one line of text with no commas")
        return text.strip()

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_url(cls, url: str) -> str:
        return plain_url(url)

    @field_validator("key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        # Capitals only, since many keys would pass for a name in mixed case.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError(
                "give the name of an environment variable in capitals, such as MY_API_KEY, "
                "and never the key itself"
            )
        return name

    @field_validator("device")
    @classmethod
    def _names_a_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|mps|cuda(:[0-9]{1,3})?", device):
            raise ValueError("write cpu, mps, cuda or cuda:N")
        return device

    @field_validator("price")
    @classmethod
    def _is_two_prices(cls, price: str) -> str:
        split_price(price)
        return price


def split_price(price: str) -> tuple[float, float]:
    """`0.1/0.5` gives the dollars per million input and output tokens."""
    try:
        read, written = map(float, price.split("/"))
    except ValueError:
        read = written = math.nan
    if not (0 <= read < _ABSURD_PRICE and 0 <= written < _ABSURD_PRICE):
        raise ValueError("write dollars per million tokens as IN/OUT, such as 0.1/0.5")
    return read, written


def plain_url(url: str) -> str:
    """`url` without a final slash. No error repeats it, as it may hold a key."""
    if any(mark in url for mark in "@?#"):
        raise ValueError(
            "an address cannot hold a user, a password or a query. "
            "Put the key in an environment variable, and name that with key_env"
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or " " in url or not url.isprintable():
        raise ValueError("write an address such as http://127.0.0.1:8000/v1")
    return url.rstrip("/")


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    id: str
    """Empty for the mock, and `file.py:Name` for a user's model."""
    settings: ModelSettings = field(default_factory=ModelSettings)

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.id}" if self.id else self.provider

    @property
    def given(self) -> dict[str, str]:
        """The settings that are set, as text."""
        return {
            key: repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
            for key, value in self.settings
            if value is not None
        }

    @property
    def text(self) -> str:
        """The canonical form, which `parse_model` reads back equal. It never holds a key."""
        return ",".join([self.name, *(f"{key}={value}" for key, value in self.given.items())])

    @property
    def identity(self) -> str:
        """`text` without the settings that cannot change a reply."""
        unnamed = self.settings.model_copy(update={"label": None, "price": None})
        return replace(self, settings=unnamed).text

    @property
    def label(self) -> str:
        return self.settings.label or self.text

    @property
    def row(self) -> Provider:
        return PROVIDERS[self.provider]

    @property
    def profile(self) -> Profile:
        return profile_of(self.name)

    @property
    def sampling(self) -> dict[str, float]:
        """The sampling settings that are set. All three wire formats use these names."""
        settings = {"temperature": self.settings.temperature, "top_p": self.settings.top_p}
        return {key: value for key, value in settings.items() if value is not None}

    @property
    def thinks(self) -> bool:
        effort = self.settings.effort
        if effort is None or not self.profile.effort_thinks:
            return self.profile.thinks
        return effort != "none"

    @property
    def output_limits(self) -> tuple[int, int]:
        """The first output limit, and the largest to try after a cut-off."""
        if limit := self.settings.max_tokens:
            return limit, limit
        if self.row.output_limits:
            return self.row.output_limits
        if self.thinks and self.settings.effort in ("high", "xhigh", "max"):
            return DEEP_THINKING_LIMITS
        return THINKING_LIMITS if self.thinks else PLAIN_LIMITS

    @property
    def endpoint(self) -> str:
        """The server's address, or an in-process model's name."""
        row = self.row
        url = self.settings.base_url or _url_from_environment(row) or row.url
        if url is None:
            return self.name
        if row.wire == "messages":
            return url.removesuffix("/v1")
        return f"{url}/v1" if row.self_hosted and not urlsplit(url).path else url

    @property
    def on_loopback(self) -> bool:
        if self.row.wire is None:
            return False
        host = urlsplit(self.endpoint).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        return address.is_loopback or address.is_unspecified

    @property
    def self_hosted(self) -> bool:
        """A server that takes a key may be a gateway to a paid service, wherever it runs."""
        own = self.row.self_hosted or (self.provider == "compat" and self.on_loopback)
        return own and not (self.settings.key_env or self.profile.hosted)

    @property
    def on_provider_server(self) -> bool:
        """False once `base_url` points away from the provider."""
        url = self.settings.base_url
        return url is None or urlsplit(url)[:2] == urlsplit(self.row.url or "")[:2]

    @property
    def key_variable(self) -> str | None:
        """Where the key comes from. A provider's usual key does not follow `base_url` elsewhere."""
        return self.settings.key_env or (self.row.key_env if self.on_provider_server else None)

    def with_settings(self, settings: Mapping[str, str]) -> "ModelSpec":
        return _build(self.provider, self.id, {**self.given, **settings})

    def __str__(self) -> str:
        return self.text


def parse_model(text: str) -> ModelSpec:
    name, settings = split_options(text)
    provider, _, model_id = (part.strip() for part in name.partition(":"))
    if provider not in PROVIDERS:
        raise BadInput(
            f"'{shorten(provider, 60)}' is not a provider; write a model as provider:id. "
            + suggest(provider, PROVIDERS)
        )
    _check_id(provider, model_id)
    return _build(provider, model_id, settings)


def identity_of(stored: str) -> str:
    """The `identity` of a stored model, even if its settings would now be refused."""
    name, settings = split_options(stored)
    provider, _, model_id = (part.strip() for part in name.partition(":"))
    return ModelSpec(provider, model_id, validate(ModelSettings, settings, name)).identity


def _check_id(provider: str, model_id: str) -> None:
    if provider == "mock":
        if model_id:
            raise BadInput("The mock has no id. Write mock, or mock,fault=greedy-sampler.")
    elif provider == "python":
        file, _, name = model_id.rpartition(":")
        if not (file and name.isidentifier()):
            raise BadInput("Write a model of your own as python:file.py:Name.")
    elif not model_id:
        example = PROVIDERS[provider].inexpensive_model or "ID"
        raise BadInput(f"'{provider}' needs a model's id. Write it as {provider}:{example}.")
    if not model_id.isprintable():
        raise BadInput(f"The id after '{provider}:' holds a control character. Remove it.")


def _build(provider: str, model_id: str, settings: Mapping[str, str]) -> ModelSpec:
    name = ModelSpec(provider, model_id).name
    spec = ModelSpec(provider, model_id, validate(ModelSettings, settings, name))
    for check in (_misplaced_setting, _retirement, _effort_fault, _sampling_fault):
        if fault := check(spec):
            raise BadInput(f"{name}: {fault}")
    return spec


def _misplaced_setting(spec: ModelSpec) -> str | None:
    for key in spec.given:
        if key not in spec.row.settings:
            return (
                f"the setting '{key}' does not apply to this model. "
                f"Remove it; the settings here are {', '.join(spec.row.settings)}."
            )
    if spec.row.wire and not (spec.row.url or spec.settings.base_url):
        return "the server's address is missing. Add it, as in ,base_url=http://127.0.0.1:8000/v1"
    return None


def _retirement(spec: ModelSpec) -> str | None:
    # A gateway may go on serving an id that its maker has dropped.
    if RETIRED.fullmatch(spec.name) and spec.endpoint == spec.row.url:
        current = f"{spec.provider}:{spec.row.inexpensive_model}"
        return f"this model has been retired. Use a current one, such as {current}."
    return None


def _effort_fault(spec: ModelSpec) -> str | None:
    effort, efforts = spec.settings.effort, spec.profile.efforts
    if effort is None or effort in efforts:
        return None
    remedy = f"Choose from: {', '.join(efforts)}" if efforts else "Remove the setting"
    return f"this model does not take effort={effort}. {remedy}."


def _sampling_fault(spec: ModelSpec) -> str | None:
    profile, temperature = spec.profile, spec.settings.temperature
    keys = list(spec.sampling)
    if not keys:
        return None
    if profile.sampling == "never":
        return f"this model does not take {keys[0]}. Remove the setting, or use another model."
    if (least := profile.least_thinking_top_p) and spec.settings.top_p:
        if not spec.thinks or spec.settings.top_p < least:
            return f"this model honours top_p only while it thinks, from {least} to 1. Remove it."
        keys.remove("top_p")
    if profile.sampling == "without thinking" and spec.thinks and keys:
        return f"this model does not honour {keys[0]} while it thinks. Set effort=none as well."
    if profile.one_sampling_setting and len(keys) > 1:
        return "this model takes temperature or top_p, but not both. Remove one."
    if profile.max_temperature and temperature and temperature > profile.max_temperature:
        return f"temperature runs from 0 to {profile.max_temperature:g} on this model. Lower it."
    return None


def _url_from_environment(row: Provider) -> str | None:
    url = os.environ.get(row.url_env, "").strip() if row.url_env else ""
    if not url:
        return None
    if row.self_hosted and "://" not in url:
        # OLLAMA_HOST is usually `host`, `host:port` or `:port`.
        usual = urlsplit(row.url or "")
        host = f"{usual.hostname}{url}" if url.startswith(":") else url.rstrip("/")
        has_port = host.rpartition(":")[2].isdigit()
        url = f"http://{host}" if has_port else f"http://{host}:{usual.port}"
    try:
        return plain_url(url)
    except ValueError as error:
        raise BadInput(f"The environment variable {row.url_env} is wrong: {error}.") from None
