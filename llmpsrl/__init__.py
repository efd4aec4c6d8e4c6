"""Posterior sampling for reinforcement learning with language models."""

import importlib
from typing import TYPE_CHECKING, Any

from llmpsrl.core.errors import BadInput, LlmpsrlError, NoAnswer, Stopped
from llmpsrl.core.version import __version__

if TYPE_CHECKING:
    from llmpsrl.api import audit, dry_run, evaluate, report, resume, run
    from llmpsrl.audits.report import Audit
    from llmpsrl.explorer.explorer import Explorer
    from llmpsrl.explorer.state import Decision, Observation
    from llmpsrl.llm.model import Reply, Request, Usage
    from llmpsrl.llm.question import Role, Template
    from llmpsrl.offpolicy.result import Evaluation
    from llmpsrl.reports.report import Report

# Loaded on first use, so that the command line and the TUI start quickly.
_HOMES = {
    "llmpsrl.api": ("audit", "dry_run", "evaluate", "report", "resume", "run"),
    "llmpsrl.audits.report": ("Audit",),
    "llmpsrl.offpolicy.result": ("Evaluation",),
    "llmpsrl.reports.report": ("Report",),
    "llmpsrl.llm.model": ("Reply", "Request", "Usage"),
    "llmpsrl.llm.question": ("Role", "Template"),
    "llmpsrl.explorer.explorer": ("Explorer",),
    "llmpsrl.explorer.state": ("Decision", "Observation"),
}

__all__ = [
    "Audit",
    "BadInput",
    "Decision",
    "Evaluation",
    "Explorer",
    "LlmpsrlError",
    "NoAnswer",
    "Observation",
    "Reply",
    "Report",
    "Request",
    "Role",
    "Stopped",
    "Template",
    "Usage",
    "__version__",
    "audit",
    "dry_run",
    "evaluate",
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
