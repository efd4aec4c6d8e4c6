"""Prices, checked by hand and against genai-prices' own calculator."""

from datetime import UTC, datetime

import genai_prices
import pytest

from llmpsrl.llm.billing.prices import price_of
from llmpsrl.llm.connections import offers
from llmpsrl.llm.model import Usage
from llmpsrl.llm.providers.spec import parse_model

MODELS = [offer.model for offer in offers()] + ["openai:gpt-5.4-mini", "anthropic:claude-opus-5-6"]
USAGES = [
    Usage(1000, 200),
    Usage(5000, 900, cache_read=3000, cache_write=1500, thinking=700),
    Usage(5000, 900, cache_write=5000),
    Usage(272_000, 10),
    Usage(272_001, 10, cache_read=100_000),
]
TIMES = [datetime(2027, 1, 4, hour, tzinfo=UTC) for hour in (0, 2, 7, 15)]


def price(text):
    return price_of(parse_model(text))


@pytest.mark.parametrize("text", MODELS)
def test_cost_agrees_with_genai_prices_and_stays_within_the_worst_case(text):
    spec = parse_model(text)
    for usage in USAGES:
        counts = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        for when in TIMES:
            theirs = genai_prices.calc_price(
                counts, spec.id, provider_id=spec.row.prices, genai_request_timestamp=when
            )
            cost = price(text).cost(usage, when)
            assert cost == pytest.approx(float(theirs.total_price), rel=1e-12)
            assert 0 < cost <= price(text).worst_case(usage.input, usage.output)


def test_the_worst_case_writes_the_whole_prompt_to_the_cache():
    luna = price("openai:gpt-6-luna")
    assert luna.worst_case(5000, 900) == pytest.approx(luna.cost(USAGES[2]))
    assert luna.worst_case(5000, 900) > luna.cost(Usage(5000, 900))


def test_a_given_price_wins():
    given = price("openai:gpt-6-luna,price=2/10")
    assert given.cost(Usage(1_000_000, 500_000, cache_read=10)) == pytest.approx(7)
    assert given.worst_case(1_000_000, 500_000) == pytest.approx(7)


@pytest.mark.parametrize("text", ["mock", "hf:a/b", "ollama:deepseek-r1", "vllm:a", "llamacpp:a"])
def test_your_own_hardware_is_free(text):
    assert price(text).cost(USAGES[1]) == price(text).worst_case(10**6, 10**6) == 0


@pytest.mark.parametrize(
    "text",
    [
        "openai:not-a-model",
        "openrouter:openrouter/auto",
        "python:a.py:A",
        "compat:gpt-6-luna,base_url=http://127.0.0.1:1/v1",
    ],
)
def test_an_unknown_price_is_not_zero(text):
    assert price(text) is None


def test_a_model_that_ollama_passes_on_to_its_cloud_is_not_free():
    assert price_of(parse_model("ollama:gpt-oss:120b-cloud")) is None
