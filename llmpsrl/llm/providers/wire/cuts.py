"""Notice a server that cuts prompts to its context, and says so only through its token counts."""

import re
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from llmpsrl.llm.model import Message

SMALLEST_CONTEXT = 1000
"""No server cuts a prompt to fewer tokens, so a lower count leaves out what was cached."""
_REMEMBERED_PROMPTS = 64
_SAME_COUNT = 2
_CLEAR_GROWTH = 1.03
_FLAT_COUNTS = 2
_CLEAR_DROP = 0.6
_TOKENS_A_PIECE = (0.9, 3.0)
# Each of these takes at least one token in practice; spaces and punctuation may take almost none.
_PIECE = re.compile(r"[^\W\d_]{1,12}|\d{1,3}")


@dataclass
class _Peak:
    """The first prompt with the highest count so far."""

    tokens: int
    pieces: int
    size: int
    flat: int = 0
    """How many clearly longer prompts have had the same count."""


class CutWatch:
    """Compares one model's counts with the lengths of its prompts."""

    def __init__(self) -> None:
        self._sent: deque[tuple[Message, ...]] = deque(maxlen=_REMEMBERED_PROMPTS)
        self._peaks: dict[int, _Peak] = {}
        self._omits_cached = False

    def sending(self, messages: tuple[Message, ...]) -> None:
        self._sent.append(messages)

    def evidence(self, messages: tuple[Message, ...], tokens: int) -> str | None:
        """What shows that this prompt was cut, in words that follow "read N tokens"."""
        prompt = _joined(messages)
        if len(prompt) < 2 * SMALLEST_CONTEXT:
            return None
        pieces, size = len(_PIECE.findall(prompt)), len(prompt.encode(errors="replace"))
        fewest = int(pieces * _TOKENS_A_PIECE[0])
        if tokens < SMALLEST_CONTEXT:
            self._omits_cached |= tokens < fewest / 2
            return None
        if tokens < fewest:
            return None if self._was_cached(messages, tokens) else f"of at least {fewest:,}"
        # Prompts with the same system message are of one kind, and so about as dense in tokens.
        kind = hash(messages[:-1][:1])
        peak = self._peaks.get(kind)
        if peak is None or tokens > peak.tokens + _SAME_COUNT:
            self._peaks[kind] = _Peak(tokens, max(1, pieces), size)
            return None
        growth = min(pieces / peak.pieces, size / peak.size)
        if tokens >= peak.tokens - _SAME_COUNT and growth >= _CLEAR_GROWTH:
            peak.flat += 1
            if peak.flat >= _FLAT_COUNTS:
                return f"of it, and as many of one {1 - 1 / growth:.0%} shorter"
        dropped = growth >= 1 and tokens < _CLEAR_DROP * peak.tokens
        if dropped and not self._was_cached(messages, tokens):
            return f"of it, and {peak.tokens:,} of a shorter one"
        return None

    def _was_cached(self, messages: tuple[Message, ...], tokens: int) -> bool:
        """Whether the count fits the part of the prompt that no other recent prompt began with."""
        others = list(self._sent)
        if messages in others:
            others.remove(messages)
        prompt = _joined(messages)
        shared = max((_shared_length(prompt, _joined(each)) for each in others), default=0)
        new = len(_PIECE.findall(prompt[shared:]))
        least, most = (new * ratio for ratio in _TOKENS_A_PIECE)
        return (
            shared > SMALLEST_CONTEXT and least <= tokens and (self._omits_cached or tokens <= most)
        )


def _shared_length(text: str, other: str) -> int:
    return bisect_left(
        range(len(text)), True, key=lambda end: not other.startswith(text[: end + 1])
    )


def _joined(messages: tuple[Message, ...]) -> str:
    return "\n".join(message.text for message in messages)
