"""Format text and numbers for display, without characters that could control the terminal."""

import math
import re

# Control characters but for newline and tab, bidirectional overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


def digits_to_resolve(size: float, spread: float, least: int) -> int:
    """Significant digits that show a hundredth of `spread` in numbers of this size."""
    if not (size and spread):
        return least
    return min(15, max(least, 3 + math.ceil(math.log10(abs(size)) - math.log10(spread))))


def show_dollars(cost: float) -> str:
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def shorten(text: str, width: int) -> str:
    """One printable line of at most `width` characters."""
    line = " ".join(printable(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"
