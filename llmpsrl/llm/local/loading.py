"""Build an engine from a model's files, refusing what it cannot serve before fetching weights."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from llmpsrl.llm.local.calls import Checkpoint, ModelSource, Notify
from llmpsrl.llm.local.chat import Chat
from llmpsrl.llm.local.download import fetch, no_safetensors
from llmpsrl.llm.local.engine import Engine
from llmpsrl.llm.local.linear import has_fast_bfloat16, has_fast_int8, repack
from llmpsrl.llm.local.memory import PrefixCache
from llmpsrl.llm.local.network import Decoder, check_architecture
from llmpsrl.llm.local.sampling import Sampling
from llmpsrl.llm.model import ProviderStopped

_GIB = 2**30


def load(weights: ModelSource, checkpoint: Checkpoint, *, notify: Notify) -> Engine:
    source = weights.source
    with _libraries_silenced():
        device = _choose_device(weights)
        folder = fetch(source, checkpoint, weights=False, notify=notify)
        if not (folder / "config.json").exists():
            raise no_safetensors(source)
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        check_architecture(source, config)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise ProviderStopped(
                f"hf:{source} has no chat template. Use a chat or instruct model, "
                "such as hf:HuggingFaceTB/SmolLM3-3B."
            )

        folder = fetch(source, checkpoint, weights=True, notify=notify)
        model = _load_weights(folder, weights, device, checkpoint)
        network = Decoder(source, model)
        generation = model.generation_config
        end_tokens = _as_list(tokenizer.eos_token_id) + _as_list(generation.eos_token_id)
        return Engine(
            network,
            Chat(source, tokenizer, end_tokens, network.vocabulary_size),
            PrefixCache(_prefix_budget(device)),
            Sampling().overridden_by(generation),
            checkpoint,
        )


def _choose_device(weights: ModelSource) -> torch.device:
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    name = weights.device or ("cpu" if weights.dtype == "int8" else present[0])
    if name not in present:
        raise ProviderStopped(
            f"hf:{weights.source}: torch finds no device '{name}' here. "
            f"Remove the setting, or choose from: {', '.join(present)}."
        )
    if weights.dtype == "int8" and not (name == "cpu" and has_fast_int8()):
        raise ProviderStopped(
            f"hf:{weights.source}: dtype=int8 runs only on an x86 CPU with VNNI instructions. "
            "Remove the setting."
        )
    return torch.device(name)


def _load_weights(
    folder: Path, weights: ModelSource, device: torch.device, checkpoint: Checkpoint
) -> Any:
    if not any(folder.glob("model*.safetensors")):
        raise no_safetensors(weights.source)
    int8 = weights.dtype == "int8"
    dtype = weights.dtype or "auto"
    if int8:
        dtype = "bfloat16" if has_fast_bfloat16() else "float32"
    loader: Any = AutoModelForCausalLM
    model, report = loader.from_pretrained(
        folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        # transformers fills them with random numbers, and only warns.
        raise ProviderStopped(
            f"hf:{weights.source} lacks some weights, such as {min(report['missing_keys'])}. "
            "Download or save the model again."
        )
    checkpoint()
    if device.type == "cpu":
        repack(model, checkpoint, int8=int8)
    return model.to(device).eval()


def _as_list(tokens: int | list[int] | None) -> list[int]:
    return [tokens] if isinstance(tokens, int) else list(tokens or ())


def _prefix_budget(device: torch.device) -> int:
    """Bytes for cached prefixes: an eighth of the device's memory, and at most 4 GiB."""
    memory = 8 * _GIB
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
    elif hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(memory // 8, 4 * _GIB)


@contextmanager
def _libraries_silenced() -> Iterator[None]:
    """Keep warnings and the loader's progress bar off a screen that a TUI may be drawing."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub")]
    levels = [logger.level for logger in loggers]
    had_bars = transformers.logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"):
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        transformers.logging.disable_progress_bar()
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            if had_bars:
                transformers.logging.enable_progress_bar()
