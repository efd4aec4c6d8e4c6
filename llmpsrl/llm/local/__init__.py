"""`hf:` models: an open chat model that runs in this process. Torch is imported on first use."""

from llmpsrl.llm.local.download import download_size
from llmpsrl.llm.local.models import LocalModels

__all__ = ["LocalModels", "download_size"]
