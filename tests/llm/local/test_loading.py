"""Which models load, which are refused, and how a process that holds one ends."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest

from llmpsrl.llm.model import ProviderStopped
from llmpsrl.llm.providers.spec import parse_model
from tests.llm.local.cases import ENDLESS, generate, question, save_tiny_model


def test_importing_the_package_does_not_import_torch():
    check = "import sys, llmpsrl.llm.local; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.local
@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("qwen3", {}),
        ("mistral", {"sliding_window": 6}),
        ("gemma3_text", {"sliding_window": 6, "sliding_window_pattern": 2}),
        ("smollm3", {"no_rope_layer_interval": 2}),
    ],
)
async def test_other_architectures_equal_generate(
    models, tokenizer, tmp_path, architecture, settings
):
    from transformers import AutoTokenizer

    reference = save_tiny_model(tmp_path, tokenizer, architecture, **settings)
    saved = AutoTokenizer.from_pretrained(tmp_path)
    requests = [question("One?"), question("A second and longer question?")]
    model = models.model(parse_model(f"hf:{tmp_path},temperature=0,device=cpu"))

    replies = await asyncio.gather(*map(model.complete, requests))

    assert [reply.text for reply in replies] == [generate(reference, saved, r) for r in requests]


@pytest.mark.local
async def test_unset_sampling_is_the_models_own_and_loading_is_silent(
    models, tokenizer, tmp_path, capfd
):
    save_tiny_model(tmp_path, tokenizer)
    (tmp_path / "generation_config.json").write_text(json.dumps({"do_sample": True, "top_p": 1e-9}))
    capfd.readouterr()

    async def distinct_replies(settings):
        model = models.model(parse_model(f"hf:{tmp_path}{settings}"))
        return len({(await model.complete(question("Go.", seed=seed))).text for seed in range(3)})

    assert await distinct_replies("") == 1
    assert await distinct_replies(",top_p=1") == 3
    assert capfd.readouterr() == ("", "")


@pytest.mark.local
async def test_a_reply_that_reaches_the_end_of_the_context_is_cut_off(models, tokenizer, tmp_path):
    save_tiny_model(tmp_path, tokenizer, max_position_embeddings=200)
    model = models.model(parse_model(f"hf:{tmp_path}"))
    reply = await model.complete(question("Go.", schema=ENDLESS, max_tokens=500))
    assert (reply.ending, reply.usage.total) == ("cut-off", 200)


def remove(name):
    return lambda folder: (folder / name).unlink()


def edit_config(**changes):
    def edit(folder):
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))

    return edit


@pytest.mark.local
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (remove("chat_template.jinja"), "has no chat template"),
        (remove("model.safetensors"), "safetensors"),
        (remove("config.json"), "lacks config.json"),
        (lambda folder: (folder / "model.safetensors").write_text("half"), "files are complete"),
        (edit_config(num_hidden_layers=3), "lacks some weights"),
        (edit_config(model_type="t5", is_encoder_decoder=True), "not a plain decoder"),
        (edit_config(model_type="mamba"), "layers other than full or sliding-window"),
        (edit_config(quantization_config={"quant_method": "gptq"}), "quantised weights"),
    ],
)
async def test_a_model_that_cannot_be_served_says_why(models, tokenizer, tmp_path, spoil, message):
    save_tiny_model(tmp_path, tokenizer)
    spoil(tmp_path)
    with pytest.raises(ProviderStopped, match=message):
        await models.model(parse_model(f"hf:{tmp_path}")).complete(question("Go."))


@pytest.mark.local
@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("phimoe", {"num_local_experts": 4}),
        ("qwen2_moe", {"use_sliding_window": True, "num_experts": 4, "moe_intermediate_size": 8}),
    ],
)
async def test_a_window_that_attention_is_not_told_of_is_refused(
    models, tokenizer, tmp_path, architecture, settings
):
    save_tiny_model(tmp_path, tokenizer, architecture, sliding_window=6, **settings)
    with pytest.raises(ProviderStopped, match="a sliding window"):
        await models.model(parse_model(f"hf:{tmp_path}")).complete(question("Go."))


@pytest.mark.local
async def test_code_that_comes_with_a_model_is_never_run(models, tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "novel.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ProviderStopped, match="custom code"):
        await models.model(parse_model(f"hf:{tmp_path}")).complete(question("Go."))
    assert not (tmp_path / "ran").exists()


@pytest.mark.local
async def test_an_absent_device_is_named(models, tmp_path):
    with pytest.raises(ProviderStopped, match="no device 'cuda:99'"):
        await models.model(parse_model(f"hf:{tmp_path},device=cuda:99")).complete(question("Go."))


INTERRUPTED = """
import asyncio, sys
from llmpsrl.llm.local import LocalModels
from llmpsrl.llm.providers.spec import parse_model
from tests.llm.local.cases import ENDLESS, question

async def main():
    model = LocalModels().model(parse_model("hf:" + sys.argv[1]))
    await model.complete(question("Loaded?"))
    print("writing", flush=True)
    while True:
        await model.complete(question("Go.", schema=ENDLESS, max_tokens=2000))

try:
    asyncio.run(main())
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.local
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_the_process_promptly_and_cleanly(tokenizer, tmp_path):
    save_tiny_model(tmp_path, tokenizer)
    command = [sys.executable, "-c", INTERRUPTED, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"writing\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=9) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode == 130
