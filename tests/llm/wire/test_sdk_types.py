"""Requests bypass the SDKs' typed methods, so their types are checked here instead."""

import importlib
from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import pytest
from typing_extensions import get_type_hints, is_typeddict

from llmpsrl.llm.providers.spec import parse_model
from llmpsrl.llm.providers.wire.served import wire_of
from tests.llm.wire.conftest import REQUEST

PARAMETERS = {
    "responses": "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming",
    "messages": "anthropic.types.message_create_params.MessageCreateParamsNonStreaming",
    "chat": "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming",
}


def fits(value, kind):
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if origin in (Literal, Annotated):
        return value in parts if origin is Literal else fits(value, parts[0])
    if is_typeddict(kind):
        keys = get_type_hints(kind)
        return type(value) is dict and all(k in keys and fits(v, keys[k]) for k, v in value.items())
    if origin in (list, Iterable):
        return type(value) is list and all(fits(item, parts[0]) for item in value)
    return (origin or kind) is type(value)


@pytest.mark.parametrize(
    "model",
    [
        "openai:gpt-6-luna,effort=none,temperature=1,top_p=0.5",
        "openai:gpt-5.4,effort=xhigh",
        "anthropic:claude-haiku-5-5,effort=none",
        "anthropic:claude-sonnet-5-5,effort=none",
        "anthropic:claude-opus-4-8,effort=max",
        "vllm:test,effort=low,temperature=1",
    ],
)
def test_every_key_and_value_of_a_request_is_one_that_the_sdk_declares(model):
    spec = parse_model(model)
    module, _, name = PARAMETERS[spec.row.wire].rpartition(".")
    declared = getattr(importlib.import_module(module), name)
    body = wire_of(spec).write(spec, REQUEST)
    assert fits(body, declared)
    assert not fits(body | {"max_tokens": "many"}, declared)
