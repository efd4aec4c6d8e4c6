"""The mock: a `Model` that gives the answer that each question brings. It is no language model."""

import asyncio
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from llmpsrl.llm.model import MockCall, Reply, Request, Usage, estimate_tokens

MOCK_NOTICE = "mock, not a language model"
_FREE_TEXT = "Mock text"
_DEEPEST = 8
"""Below this depth values are the smallest that fit, so that a recursive schema ends."""


@dataclass(frozen=True)
class Mock:
    fault: str | None = None
    delay: float = 0.0
    words: int = 0
    """Added to each free text, to stand for a wordier model in an estimate."""

    async def complete(self, request: Request) -> Reply:
        await asyncio.sleep(self.delay)
        rng = np.random.default_rng(request.seed)
        call = MockCall(rng, self.fault, partial(any_valid, request.schema, rng))
        answer = request.mock_answer(call) if request.mock_answer else call.any_valid()
        text = json.dumps(answer, ensure_ascii=False)
        text = text.replace(_FREE_TEXT, _FREE_TEXT + " word" * self.words)
        prompt = sum(estimate_tokens(message.text) for message in request.messages)
        return Reply(text, Usage(prompt, estimate_tokens(text)), "mock")


def any_valid(schema: Mapping[str, Any], rng: np.random.Generator) -> Any:
    """A seeded value that fits a JSON schema, apart from patterns and formats."""

    def draw(node: Mapping[str, Any], depth: int) -> Any:
        if "$ref" in node:
            return draw(schema["$defs"][node["$ref"].rpartition("/")[2]], depth + 1)
        if "const" in node:
            return node["const"]
        if "enum" in node:
            return node["enum"][rng.integers(len(node["enum"]))]
        if forms := node.get("anyOf") or node.get("oneOf"):
            return draw(forms[0 if depth < _DEEPEST else -1], depth)
        match node.get("type"):
            case "object":
                return {key: draw(part, depth) for key, part in node.get("properties", {}).items()}
            case "array":
                usual = min(2 if depth < _DEEPEST else 0, node.get("maxItems", 2))
                items = [node.get("items", {})] * max(node.get("minItems", 0), usual)
                return [draw(item, depth) for item in node.get("prefixItems", items)]
            case "null":
                return None
            case "boolean":
                return bool(rng.random() < 0.25)
            case "integer":
                return round(_within(node, 1, margin=1))
            case "number":
                return _within(node, round(rng.uniform(0.01, 1), 2), margin=1e-9)
        text = f"{_FREE_TEXT} {rng.integers(1000)}."
        return text.ljust(node.get("minLength", 0), ".")[: node.get("maxLength")]

    return draw(schema, 0)


def _within(node: Mapping[str, Any], number: float, margin: float) -> float:
    least = node.get("minimum", node.get("exclusiveMinimum", -math.inf) + margin)
    most = node.get("maximum", node.get("exclusiveMaximum", math.inf) - margin)
    return float(min(max(number, least), most))
