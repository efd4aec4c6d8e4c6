"""Posterior sampling for reinforcement learning with language models."""

import importlib
from typing import TYPE_CHECKING, Any

from llmpsrl.core.errors import BadInput, LlmpsrlError, Stopped
from llmpsrl.core.version import __version__

if TYPE_CHECKING:
    from llmpsrl.analysis.report import Report
    from llmpsrl.api import dry_run, report, resume, run
    from llmpsrl.llm.model import Reply, Request, Usage

# Loaded on first use, so that the command line and the TUI start quickly.
_HOMES = {
    "llmpsrl.api": ("dry_run", "report", "resume", "run"),
    "llmpsrl.analysis.report": ("Report",),
    "llmpsrl.llm.model": ("Reply", "Request", "Usage"),
}

__all__ = [
    "BadInput",
    "LlmpsrlError",
    "Reply",
    "Report",
    "Request",
    "Stopped",
    "Usage",
    "__version__",
    "dry_run",
    "report",
    "resume",
    "run",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module 'llmpsrl' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
