"""Keep API keys from environment variables out of messages and run files."""

import os
import re

from llmpsrl.core.errors import BadInput

SHORTEST_REAL_KEY = 12
"""A shorter one, such as `ollama`, is a placeholder and may also occur as an ordinary word."""

_KEY_VARIABLE = re.compile(r"(API_?KEY|SECRET(\w*_KEY)?|TOKEN|PASSWORD)$")
# Providers quote the ends of a wrong key, with stars between.
_KEY_LIKE = re.compile(r"\bsk-[\w*.-]{6,}")


def without_keys(text: str) -> str:
    """Mask the keys in text that comes from a server or from a user's exception."""
    for key in _keys().values():
        text = text.replace(key, "[key]")
    return _KEY_LIKE.sub("[key]", text)


def refuse_keys(stored: str) -> None:
    for variable, key in _keys().items():
        if key in stored:
            raise BadInput(
                f"This run's task, options or prompts hold the value of {variable}, which its "
                "file would keep. Remove it, and have your code read it from the environment."
            )


def _keys() -> dict[str, str]:
    named = {name: os.environ[name].strip() for name in os.environ if _KEY_VARIABLE.search(name)}
    return {name: key for name, key in named.items() if len(key) >= SHORTEST_REAL_KEY}
