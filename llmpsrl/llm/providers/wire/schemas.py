"""Turn a pydantic JSON schema into one that providers enforce.

What is dropped here is still stated in the prompt, and checked when the reply is read.
"""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from llmpsrl.llm.providers.wire.format import Json

LONGEST_ENUM = 250

_KEPT = frozenset(
    {
        *("type", "description", "enum", "const", "pattern", "$ref", "$defs", "anyOf"),
        *("properties", "items", "minItems", "maxItems"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    }
)
# Grammar compilers agree only on anchored patterns with no escapes or special groups.
_PORTABLE_PATTERN = re.compile(r"\^(?!.*\(\?)[^\\]*\$")
# OpenAI refuses an enum that holds one of these.
_UNPORTABLE_VALUE = re.compile(r'["\x00-\x1f]')


def strict_schema(schema: Mapping[str, Any], dropped: frozenset[str] = frozenset()) -> Json:
    """Every object closed and every key required, without the `dropped` keywords.

    The result is shared between calls, and must not be changed.
    """
    return _converted(json.dumps(schema, default=dict), dropped)


@lru_cache(maxsize=256)
def _converted(text: str, dropped: frozenset[str]) -> Json:
    return _strict(json.loads(text), _KEPT - dropped)


def _strict(schema: Json, kept: frozenset[str]) -> Json:
    if "$ref" in schema:
        # A reference may have no keyword beside it.
        schema = {key: schema[key] for key in ("$ref", "$defs") if key in schema}
    if "oneOf" in schema:
        schema = {**schema, "anyOf": schema["oneOf"]}
    node = {key: value for key, value in schema.items() if key in kept}
    for key in node.keys() & {"properties", "$defs"}:
        node[key] = {name: _strict(child, kept) for name, child in node[key].items()}
    if "anyOf" in node:
        node["anyOf"] = [_strict(child, kept) for child in node["anyOf"]]
    if "items" in node:
        node["items"] = _strict(node["items"], kept)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    values = node.get("enum", ())
    if len(values) > LONGEST_ENUM or any(_UNPORTABLE_VALUE.search(str(each)) for each in values):
        del node["enum"]
    if "pattern" in node and not _PORTABLE_PATTERN.fullmatch(node["pattern"]):
        del node["pattern"]
    if node.get("type") == "object":
        node["required"] = list(node.setdefault("properties", {}))
        node["additionalProperties"] = False
    return node
