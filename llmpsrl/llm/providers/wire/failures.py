"""Decide whether a server's error is worth waiting out, and name its cause and remedy."""

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from llmpsrl.core.text import shorten
from llmpsrl.llm.model import ProviderStopped, QuotaSpent, Transient
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.providers.wire.client import Response
from llmpsrl.llm.providers.wire.format import Refused

QUOTED_CHARACTERS = 240

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit_balance_exhausted|credit balance is too low"
    r"|billing_not_active|billing_hard_limit|spend_limit|usage_limit_exceeded|api usage limits"
)
_DAILY = re.compile(r"per[-_ ]?day|daily", re.IGNORECASE)
_NAMES_LIMIT = re.compile(r"quota exceeded for", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? the (available |model's )?context|context size has been exceeded"
    r"|input token count.*exceeds"
)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|valid api key")
_NO_MODEL = re.compile(r"model_not_found|model not exist|not a valid model|model.*not found")
_RATE_LIMIT = re.compile(r"rate[_ ]limit|overloaded")
_POLICY = re.compile(r"invalid_prompt|_policy|content_filter")
# How a server's error names each setting.
_SETTINGS = {
    "temperature": re.compile("temperature"),
    "top_p": re.compile("top_p"),
    "effort": re.compile("effort|thinking|reasoning|think value"),
}
_OUTPUT_LIMIT = re.compile(r"max_(output_|completion_)?tokens")
_SCHEMA = re.compile("schema|response_format|output_config|grammar")
# A gateway gave up waiting, and the model may have finished behind it.
_GATEWAY_TIMEOUTS = (504, 524)


@dataclass(frozen=True)
class _ServerError:
    status: int
    """The status that the error stands for, even when it came inside a 200."""
    message: str
    clues: str
    """Its codes and message together, in lower case."""
    wait: float | None = None


def failure(
    spec: ModelSpec, response: Response, body: object, redact: Callable[[str], str]
) -> Transient | ProviderStopped | Refused:
    """The exception for a response that holds no reply. `body` is its JSON, or else its text."""
    fault = _read_error(response.status, body)
    status, words = fault.status, shorten(redact(fault.message), QUOTED_CHARACTERS)
    said = f"(status {response.status}: {words})" if words else f"(status {response.status})"
    if status < 429 and _POLICY.search(fault.clues):
        return Refused(words)
    asked = retry_after(response.headers)
    wait = fault.wait if asked is None else asked
    billed = response.status < 300 or status in _GATEWAY_TIMEOUTS
    if status == 429 and _DAILY.search(fault.clues):
        reason = f"{spec.name} has used up its daily quota {said}. Wait until it renews."
        return QuotaSpent(reason, maybe_billed=billed)
    if lasting := _lasting_fault(spec, fault, wait, response.headers.get("x-should-retry")):
        cause, remedy = lasting
        return ProviderStopped(f"{spec.name} {cause} {said}. {remedy}.", maybe_billed=billed)
    limited = status in (402, 429, 529) or bool(_RATE_LIMIT.search(fault.clues))
    cause = "is limiting the rate" if limited else "sent no reply" if status < 300 else "failed"
    return Transient(
        f"{spec.name} {cause} {said}", retry_after=wait, rate_limited=limited, maybe_billed=billed
    )


def _read_error(status: int, body: object) -> _ServerError:
    if isinstance(body, list) and body:
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    if status < 300 and error is body:
        # A successful status with no error field: the body says nothing about the cause.
        return _ServerError(status, str(body)[:10_000], "")
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or error or "")[:10_000]
    code, details = fields.get("code"), fields.get("details")
    if upstream := _upstream(fields.get("metadata")):
        message = f"{message}: {upstream}"[:10_000]
    message = _with_limit_first(message, details)
    if status < 300 and isinstance(code, int) and 400 <= code < 600:
        status = code
    cause = details.get("error_code") if isinstance(details, dict) else None
    codes = (code, cause, fields.get("type"), fields.get("param"), message[:2000])
    clues = " ".join(str(each) for each in codes if each).lower()
    delay = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)s", str(next(iter(_all("retryDelay", details)), "")))
    return _ServerError(status, message, clues, float(delay[1]) if delay else None)


def _upstream(metadata: object) -> str:
    """The error of the host behind OpenRouter."""
    raw = metadata.get("raw") if isinstance(metadata, dict) else None
    if isinstance(raw, str):
        with suppress(ValueError, RecursionError):
            raw = json.loads(raw)
    raw = next(iter(_all("error", raw)), raw)
    said = [*_all("code", raw), *_all("message", raw)]
    return " ".join(map(str, said)) or str(raw or "")


def _with_limit_first(message: str, details: object) -> str:
    """Gemini names its quota in a list of details, and in a late line of a long message."""
    quotas = [str(name) for each in _all("violations", details) for name in _all("quotaId", each)]
    quotas.sort(key=lambda quota: not _DAILY.search(quota))
    lines = sorted(message.split("\n"), key=lambda line: not _NAMES_LIMIT.search(line))
    return "\n".join([*quotas[:1], *lines])


def _all(key: str, objects: object) -> list[Any]:
    """The values of a key in a JSON object, or in a list of them."""
    listed = objects if isinstance(objects, list) else [objects]
    return [each[key] for each in listed if isinstance(each, dict) and each.get(key)]


def _lasting_fault(
    spec: ModelSpec, fault: _ServerError, wait: float | None, should_retry: str | None
) -> tuple[str, str] | None:
    """The cause and the remedy, or None if a later attempt may succeed."""
    status, clues = fault.status, fault.clues
    if status == 402 and wait is not None:
        return None  # OpenRouter holds credit for calls in flight, and then frees it.
    if status == 402 or _NO_CREDIT.search(clues):
        return "is out of credit or over a spending limit", "Add credit or raise it"
    if status == 429 and "request too large" in clues:
        return "needs more tokens than its rate limit admits", "Raise that, or lower max_tokens"
    if status == 413 or _OVERFLOW.search(clues):
        return "cannot fit the prompt in its context", spec.row.to_raise_context
    if status in (408, 409, 425, 429) or status >= 500 or should_retry == "true":
        final = ("failed, and asks not to be tried again", "Check your account and its status page")
        return final if should_retry == "false" else None
    if "anthropic-workspace-id" in clues:
        header = 'ANTHROPIC_CUSTOM_HEADERS="anthropic-workspace-id: ID"'
        return "needs a workspace", f"Use a workspace's own key, or set {header}"
    if status == 401 or _BAD_KEY.search(clues):
        return _key_fault(spec)
    if status < 300:
        return None
    if status < 400:
        return "redirected the request", "Set base_url to the final address"
    return _request_fault(spec, fault)


def _key_fault(spec: ModelSpec) -> tuple[str, str]:
    if spec.key_variable:
        return "did not accept the key", f"Check {spec.key_variable}"
    return "wants a key, and none was sent", "Name the variable that holds it with key_env=NAME"


def _request_fault(spec: ModelSpec, fault: _ServerError) -> tuple[str, str]:
    status, clues = fault.status, fault.clues
    for setting, pattern in _SETTINGS.items():
        if setting in spec.given and pattern.search(clues):
            return f"rejected the setting '{setting}'", "Remove or change it"
    if "requested parameters" in clues:
        return "has no host for this request", "Remove settings, or use a model that takes schemas"
    if status == 404 or _NO_MODEL.search(clues):
        return f"was not found at {spec.endpoint}", spec.row.to_find_model
    if status == 403:
        return "denied access", "Check that your key may use this model"
    if _OUTPUT_LIMIT.search(clues):
        return "rejected the output limit", "Set max_tokens to a value that it accepts"
    if _SCHEMA.search(clues):
        return "rejected the reply's schema", "Use a model and server that take JSON schemas"
    return "rejected the request", "Check the model's id and settings"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, given as a number or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
