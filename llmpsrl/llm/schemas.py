"""A reply's JSON schema, as a prompt states it and as a provider enforces it."""

import copy
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel


@lru_cache(maxsize=512)
def schema_of(reply: type[BaseModel]) -> tuple[dict[str, Any], str]:
    """The schema to enforce, closed so that no model runs on with more keys, and its text."""
    schema = _untitled(reply.model_json_schema())
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    for part in (schema, *schema.get("$defs", {}).values()):
        part["additionalProperties"] = False
    return schema, text


def narrowed(schema: dict[str, Any], keywords: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A path is field names joined by dots, with `*` for the items of a list."""
    narrow = copy.deepcopy(schema)
    for path, added in keywords.items():
        node = narrow
        for name in path.split("."):
            node = node["items"] if name == "*" else node["properties"][name]
            if "$ref" in node:
                node = narrow["$defs"][node["$ref"].rpartition("/")[2]]
        node.update(added)
    return narrow


def _untitled(node: Any) -> Any:
    """Pydantic titles every field with its own name, which only costs tokens."""
    if isinstance(node, list):
        return [_untitled(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = ((key, value) for key, value in node.items() if key != "title" or type(value) is not str)
    return {key: _untitled(value) for key, value in kept}
