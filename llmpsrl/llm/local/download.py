"""Find a model's files in a folder or the Hugging Face cache, and fetch those that are missing."""

import io
import json
import re
import time
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import missing_extra
from llmpsrl.core.files import expanded
from llmpsrl.llm.local.calls import Checkpoint, Notify
from llmpsrl.llm.model import ProviderStopped

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_SECONDS_BETWEEN_REPORTS = 15
_INDEX = "model.safetensors.index.json"
_TOKENIZER_SOURCES = ("tokenizer.model", "vocab.json", "merges.txt")
_METADATA = (
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    _INDEX,
)


def download_size(model_id: str) -> int | None:
    """Bytes still to download: 0 for a folder or a cached model, None if the hub does not say."""
    try:
        import huggingface_hub
    except ImportError:
        raise missing_extra(f"hf:{model_id}", "local") from None
    try:
        if _local_folder(model_id):
            return 0
        sizes = _list_files(model_id)
    except ProviderStopped:
        return None
    missing = [
        size
        for name, size in sizes.items()
        if not isinstance(huggingface_hub.try_to_load_from_cache(model_id, name), str)
    ]
    return sum(missing) if all(missing) else None


def fetch(model_id: str, checkpoint: Checkpoint, *, weights: bool, notify: Notify) -> Path:
    """The model's folder, with or without its weights. A whole cached copy needs no network."""
    from huggingface_hub import hf_hub_download

    if folder := _local_folder(model_id):
        return folder
    names = [name for name in _list_files(model_id) if weights or not _WEIGHTS.fullmatch(name)]
    for name in names:
        report = notify if _WEIGHTS.fullmatch(name) else lambda text: None
        bar = _progress_bar(f"{name} of {model_id}", checkpoint, report)
        try:
            path = hf_hub_download(model_id, name, tqdm_class=bar)
        except Exception as error:
            checkpoint()
            raise _hub_fault(model_id, error) from error
        checkpoint()
    return Path(path).parent


def needed_files(names: list[str]) -> list[str]:
    """The files that loading reads, with the weights last."""
    small = _METADATA if "tokenizer.json" in names else _METADATA + _TOKENIZER_SOURCES
    return [name for name in small if name in names] + sorted(filter(_WEIGHTS.fullmatch, names))


def folder_named(model_id: str) -> Path | None:
    try:
        folder = expanded(model_id)
        return folder.resolve() if folder.is_dir() else None
    except (OSError, RuntimeError):
        return None


def _local_folder(model_id: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if folder := folder_named(model_id):
        return folder
    try:
        config = try_to_load_from_cache(model_id, "config.json")
    except ValueError as error:
        raise _unknown(model_id) from error
    if isinstance(config, str) and _is_complete(Path(config).parent):
        return Path(config).parent
    return None


def _is_complete(folder: Path) -> bool:
    shards = {"model.safetensors"}
    if (folder / _INDEX).exists():
        shards = set(json.loads((folder / _INDEX).read_bytes())["weight_map"].values())
    return all((folder / name).exists() for name in {*shards, "tokenizer_config.json"})


def _list_files(model_id: str) -> dict[str, int]:
    """The size in bytes of each needed file."""
    from huggingface_hub import RepoFile, list_repo_tree

    try:
        entries = list(list_repo_tree(model_id))
    except Exception as error:
        raise _hub_fault(model_id, error) from error
    sizes = {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}
    if "config.json" not in sizes or not any(map(_WEIGHTS.fullmatch, sizes)):
        raise no_safetensors(model_id)
    return {name: sizes[name] for name in needed_files(list(sizes))}


def _progress_bar(what: str, checkpoint: Checkpoint, notify: Notify) -> type[Any]:
    """The hub client reports each chunk to its bar, which is the one place to stop a download."""
    from tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options, file=io.StringIO(), disable=True)
            self._received, self._next_report = options.get("initial", 0), 0.0

        def update(self, n: float = 1) -> None:
            checkpoint()
            self._received += n
            if time.monotonic() >= self._next_report:
                self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
                total = f" of {self.total / 1e6:,.0f}" if self.total else ""
                notify(f"Downloading {what}: {self._received / 1e6:,.0f}{total} MB")

    return Bar


def no_safetensors(model_id: str) -> ProviderStopped:
    return ProviderStopped(
        f"hf:{model_id} lacks config.json or weights in model*.safetensors, the one format that "
        "is loaded. Use a model in that format; serve a GGUF file with ollama: or llamacpp:."
    )


def _unknown(model_id: str) -> ProviderStopped:
    return ProviderStopped(
        f"hf:{model_id} is neither a folder nor a model that the Hugging Face Hub will serve. "
        "Check the name; for a private or gated model, accept its terms and run: hf auth login"
    )


def _hub_fault(model_id: str, error: Exception) -> ProviderStopped:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return _unknown(model_id)
    cause = getattr(error, "strerror", None) or type(error).__name__
    return ProviderStopped(
        f"hf:{model_id} could not be downloaded ({cause}). "
        "Check the network, HF_HUB_OFFLINE and the free disk space, then try again."
    )
