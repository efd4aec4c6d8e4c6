"""Text for widgets. Text from outside goes through `plain`, so it is never read as markup."""

from textual.content import Content

from llmpsrl.core.text import printable

MUTED = "$text-muted"
GOOD, CAUTION, BAD = "$text-success", "$text-warning", "$text-error"
KEY = "bold $text-primary"
MAX_SHOWN = 20_000
"""In characters. Wrapping more than this would delay key presses."""


def plain(text: str, style: str = "", *, limit: int = MAX_SHOWN) -> Content:
    shown = Content.styled(printable(text[:limit]).expandtabs(4), style)
    if len(text) > limit:
        shown += Content.styled(f" … and {len(text) - limit:,} more characters", MUTED)
    return shown


def lines(*parts: Content | None) -> Content:
    return Content("\n").join(part for part in parts if part is not None)


def bar(fraction: float, width: int, style: str) -> Content:
    """A bar that can be read without colour."""
    filled = round(max(0.0, min(1.0, fraction)) * width)
    return Content.assemble(("━" * filled, style), ("┄" * (width - filled), "$faint"))


def centred(line: Content, width: int) -> Content:
    """Unlike `Content.center`, this keeps the spaces that end a line."""
    return line.pad_left(max(0, width - line.cell_length) // 2).truncate(width, pad=True)
