"""The settings that may follow a model's name, each checked on its own."""

import math
import re
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from llmpsrl.core.options import Options
from llmpsrl.core.text import printable

_ABSURD_PRICE = 1e9

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Fault = Literal["greedy-sampler", "forgetful-updater", "short-sighted-planner"]


class ModelSettings(Options):
    """None means unset, and what is unset is not sent."""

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
