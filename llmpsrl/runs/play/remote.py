"""The code that a cluster worker runs. It passes plain values, so schedulers need no llmpsrl."""

import hashlib
import threading
import zlib
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from llmpsrl.agents.spec import parse_agent
from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.version import __version__
from llmpsrl.families.task import Task
from llmpsrl.runs.play.blocks import Block, play_block

_LIBRARIES = ("numpy", "scipy", "torch", "tabicl")
"""Another version of one of these may draw or round differently."""
# Libraries keep their seeds and settings for a whole process.
_one_at_a_time = threading.Lock()


def _versions() -> dict[str, str]:
    """Installs from different commits can share a version number, so the source counts too."""
    source, package = hashlib.sha256(), Path(__file__).parents[2]
    for file in sorted([*package.rglob("*.py"), *package.rglob("*.npz")], key=Path.as_posix):
        source.update(file.read_bytes().replace(b"\r\n", b"\n"))
    found = {"llmpsrl": f"{__version__} (source {source.hexdigest()[:8]})"}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name).partition("+")[0]
    return found


VERSIONS = _versions()
"""Read once: a worker that is upgraded and not restarted goes on with its old code."""


def pack(task: Task) -> bytes:
    return zlib.compress(task.model_dump_json().encode(), level=1)


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Task:
    return Task.model_validate_json(zlib.decompress(packed))


def serve(
    versions: dict[str, str], packed: bytes, blocks: list[dict[str, Any]], play: bool
) -> list[dict[str, Any]] | str:
    """Check that `blocks` can be played here, and perhaps `play` them.

    Takes the fields of each `Block`. Returns those of each `Scores`, or else an error message.
    """
    try:
        for name, version in versions.items():
            if VERSIONS.get(name, version) != version:
                return (
                    f"It has {name} {VERSIONS[name]} and this machine has {version}, so its "
                    "numbers could differ. Install the same one there, and restart the worker."
                )
        task, wanted = _unpack(packed), [Block(**fields) for fields in blocks]
        for block in wanted:
            spec = parse_agent(block.agent)
            spec.kind.check(task.loaded.problem, spec.options, block.episodes)
        if not play:
            return []
        with _one_at_a_time:
            return [vars(play_block(task, block)) for block in wanted]
    except LlmpsrlError as error:
        return str(error)
