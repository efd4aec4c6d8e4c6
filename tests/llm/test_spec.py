"""Model specs: what is read, what is refused, and that no key is ever repeated."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.core.errors import BadInput
from llmpsrl.llm.providers.spec import ModelSettings, identity_of, parse_model

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.fixture(autouse=True)
def no_addresses(monkeypatch):
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("text", "provider", "model_id"),
    [
        ("mock", "mock", ""),
        ("ollama:qwen3:8b", "ollama", "qwen3:8b"),
        ("openrouter:openai/gpt-6-luna", "openrouter", "openai/gpt-6-luna"),
        ("hf:./my folder", "hf", "./my folder"),
        ("python:models/mine.py:Mine", "python", "models/mine.py:Mine"),
    ],
)
def test_a_plain_name_has_no_settings(text, provider, model_id):
    spec = parse_model(text)
    assert (spec.provider, spec.id, spec.settings) == (provider, model_id, ModelSettings())
    assert spec.name == spec.text == spec.label == text


def test_spelling_and_order_do_not_change_a_spec():
    spec = parse_model(" openai:gpt-6-luna, label=Luna 6 ,effort=none, temperature=1.0")
    assert spec.text == "openai:gpt-6-luna,temperature=1,effort=none,label=Luna 6"
    assert {spec, parse_model(spec.text)} == {spec}
    assert spec.label == "Luna 6"


def test_a_stored_model_keeps_its_identity_when_its_settings_come_to_be_refused():
    stored = "gemini:gemini-3.5-flash,temperature=0"
    assert identity_of(f"{stored},label=Cold") == stored


def test_added_settings_override_and_are_checked():
    spec = parse_model("ollama:q,temperature=0,top_p=0.5").with_settings({"temperature": "1.2"})
    assert spec.text == "ollama:q,temperature=1.2,top_p=0.5"
    with pytest.raises(BadInput, match="effort=none"):
        parse_model("openai:gpt-6-luna").with_settings({"temperature": "1.2"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("opnai:x", "Did you mean 'openai'"),
        ("gpt-6-luna", "provider:id"),
        ("openai", "openai:gpt-6-luna"),
        ("mock:big", "no id"),
        ("python:mine.py", "python:file.py:Name"),
        ("compat:x", "base_url="),
        ("compat:x,base_url=localhost:8000", "such as http://"),
        ("compat:x,base_url=http://127.0.0.1:port", "such as http://"),
        ("mock,base_url=http://127.0.0.1", "'base_url' does not apply"),
        ("mock,temperature=1", "'temperature' does not apply"),
        ("mock,fault=lazy", "greedy-sampler"),
        ("hf:a/b,effort=low", "Choose from: none"),
        ("hf:a/b,dtype=bfloat", "'bfloat16'"),
        ("hf:a/b,device=gpu", "write cpu, mps, cuda"),
        ("ollama:q,batch=4", "'batch' does not apply"),
        ("ollama:q,temprature=1", "Did you mean 'temperature'"),
        ("ollama:q,temperature=nan", "finite"),
        ("ollama:q,max_tokens=0", "max_tokens"),
        ("ollama:q,price=1", "IN/OUT"),
        ("ollama:q,price=-1/2", "IN/OUT"),
        ("ollama:q,price=1/inf", "IN/OUT"),
        ("ollama:q,price=1/1e308", "IN/OUT"),
        ("openai:gpt-6-luna,temperature=0", "temperature while it thinks. Set effort=none"),
        ("openai:gpt-6-luna,effort=none,temperature=2.5", "from 0 to 2"),
        ("openai:gpt-5.4,effort=low,top_p=0.5", "top_p while it thinks"),
        ("openai:gpt-6.2-sol,temperature=1", "does not take temperature"),
        ("openai:gpt-6.3-astra,effort=none", "does not take effort=none"),
        ("openai:gpt-5-mini", "retired"),
        ("openai:o3-2025-04-16", "retired"),
        ("anthropic:claude-haiku-5-5,temperature=1", "does not take temperature"),
        ("anthropic:claude-opus-5-5,effort=none", "does not take effort=none"),
        ("anthropic:claude-haiku-4-5,temperature=1.2", "from 0 to 1"),
        ("anthropic:claude-haiku-4-5,temperature=1,top_p=0.9", "not both"),
        ("deepseek:deepseek-flash,temperature=1", "effort=none"),
        ("deepseek:deepseek-flash,top_p=0.97,effort=none", "top_p only while it thinks"),
        ("deepseek:deepseek-flash,top_p=0.9", "from 0.95 to 1"),
        ("gemini:gemini-3.5-flash-lite,temperature=0", "does not take temperature"),
        ("gemini:gemini-4-pro,top_p=0.5", "does not take top_p"),
        ("gemini:gemini-3.6-flash,effort=none", "does not take effort=none"),
        ("anthropic:claude-sonnet-4-6,effort=xhigh", "does not take effort=xhigh"),
        ("anthropic:claude-opus-4-5,effort=max", "does not take effort=max"),
        ("openai:gpt-5.5,effort=max", "does not take effort=max"),
        ("openai:gpt-5.4,effort=max", "does not take effort=max"),
        ("deepseek:deepseek-chat", "deepseek:deepseek-flash"),
    ],
)
def test_an_error_names_the_cause_or_the_remedy(text, words):
    with pytest.raises(BadInput) as error:
        parse_model(text)
    assert words in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "openai:gpt-5.4-mini,temperature=1.5",
        "openai:gpt-5-mini,base_url=http://127.0.0.1:1/v1",
        "anthropic:claude-sonnet-4-6,temperature=0.5",
        "anthropic:claude-opus-5,effort=none",
        "deepseek:deepseek-flash,temperature=1.2,effort=none",
        "deepseek:deepseek-flash,top_p=0.97",
        "deepseek:deepseek-v4-pro,top_p=0.5,effort=none",
        "gemini:gemini-2.5-flash,temperature=0,effort=none",
        "anthropic:claude-opus-4-5,temperature=0.5,effort=high",
        "hf:a/b,temperature=0.7,batch=8,device=cuda:1,dtype=float32",
        "mock,fault=greedy-sampler,delay=0.5",
    ],
)
def test_settings_that_can_be_honoured_are_kept(text):
    assert parse_model(text).text == text


@pytest.mark.parametrize(
    "setting",
    [
        "base_url=http://me:hunter2@127.0.0.1/v1",
        "base_url=http://127.0.0.1/v1?key=hunter2",
        "key_env=sk-hunter2",
        "key_env=gsk_hunter2",
        "api_key=hunter2",
    ],
)
def test_a_key_in_a_spec_is_refused_and_not_repeated(setting):
    with pytest.raises(BadInput) as error:
        parse_model(f"vllm:x,{setting}")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mock", True),
        ("python:a.py:A", False),
        ("hf:a/b", True),
        ("vllm:x,base_url=http://gpu.example/v1", True),
        ("compat:x,base_url=http://localhost:1/v1", True),
        ("compat:x,base_url=http://[::1]:1/v1", True),
        ("compat:x,base_url=http://127.0.0.1.example/v1", False),
        ("openai:x,base_url=http://127.0.0.1:1/v1", False),
        ("gemini:x", False),
        ("ollama:gpt-oss:120b-cloud", False),
        ("ollama:glm:cloud", False),
    ],
)
def test_which_models_are_self_hosted(text, expected):
    assert parse_model(text).self_hosted is expected


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("hf:a/b", (512, 2048)),
        ("anthropic:claude-opus-4-5,effort=high", (2048, 8192)),
        ("openai:gpt-6-luna", (8192, 32768)),
        ("openai:gpt-6-luna,effort=none", (2048, 8192)),
        ("openai:gpt-6-luna,effort=max", (16384, 65536)),
        ("openai:gpt-6-luna,max_tokens=300", (300, 300)),
    ],
)
def test_models_that_think_get_more_room(text, limits):
    assert parse_model(text).output_limits == limits


@pytest.mark.parametrize(
    ("host", "endpoint"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("gpu", "http://gpu:11434/v1"),
        (":5000", "http://127.0.0.1:5000/v1"),
        ("https://gpu.example/", "https://gpu.example/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, endpoint):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert parse_model("ollama:a").endpoint == parse_model("ollama:b,top_p=1").endpoint == endpoint


@quick
@given(st.floats(0, 1e30), st.text(min_size=1), st.integers(1, 10**6))
def test_an_accepted_spec_reads_back_equal(temperature, label, limit):
    options = {"temperature": repr(temperature), "label": label, "max_tokens": str(limit)}
    try:
        spec = parse_model("ollama:q:8b").with_settings(options)
    except BadInput as error:
        assert "label" in str(error)
    else:
        assert parse_model(spec.text) == spec
        assert spec.settings.temperature == temperature


PIECES = [f",{key}=" for key in ModelSettings.model_fields] + [*",=:/[ @1", "http://", "none"]


@quick
@given(
    st.sampled_from(["mock", "openai:x", "compat:x", "hf:", "python:", ""]),
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6),
)
def test_any_text_is_a_spec_or_bad_input(name, pieces):
    try:
        spec = parse_model(name + "".join(pieces))
    except BadInput:
        return
    assert parse_model(spec.text) == spec
