"""Tiles and a keyboard for guessing games, as large as the room allows.

Every colour has a sign too: ✓ is the right place, ~ is elsewhere, and an absent key is a dot.
"""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Literal, NamedTuple

from textual.content import Content

from llmpsrl.tui.boards.font import GLYPHS
from llmpsrl.tui.text import KEY, MUTED

Look = Literal["right", "near", "absent", "entered", "sampled", "empty"]


class Paint(NamedTuple):
    ink: str
    ground: str
    sign: str = " "

    @property
    def style(self) -> str:
        return f"bold {self.ink} on {self.ground}"


_PAINTS: dict[Look, Paint] = {
    "right": Paint("$tile-right-text", "$tile-right", "✓"),
    "near": Paint("$tile-near-text", "$tile-near", "~"),
    "absent": Paint("$tile-absent-text", "$tile-absent"),
    "entered": Paint("$foreground", "$key-cap"),
    "sampled": Paint("$primary", "$tile-empty", "?"),
    "empty": Paint("$faint", "$tile-empty"),
}


class Tile(NamedTuple):
    symbol: str = ""
    look: Look = "empty"


class TileRow(NamedTuple):
    tiles: Sequence[Tile]
    notes: Sequence[tuple[str, str]] = ()
    """A few characters and their style, for each line beside the row."""


class TileSize(NamedTuple):
    width: int
    height: int
    """With the gap below."""
    key_width: int
    key_height: int
    margin: int
    """Columns for the notes."""


_LARGE = TileSize(9, 5, 5, 2, 8)
_SCALES = (
    _LARGE,
    TileSize(7, 4, 5, 2, 8),
    TileSize(5, 3, 3, 2, 7),
    TileSize(5, 3, 3, 1, 7),
    TileSize(5, 2, 3, 1, 7),
    TileSize(3, 1, 3, 1, 7),
    TileSize(2, 1, 3, 1, 7),
)
_QWERTY = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_MOST_KEYS = 40


def draw_game(
    rows: Sequence[TileRow], alphabet: str, keys: Mapping[str, Look], width: int, height: int
) -> list[Content]:
    """Where not all rows fit, those that end with the last one in use are shown."""
    length, key_rows = len(rows[0].tiles), _key_rows(alphabet)
    has_glyphs = all(_capital(symbol) in GLYPHS for symbol in alphabet)

    def fits(scale: TileSize) -> bool:
        across = max(length * (scale.width + 1) - 1 + scale.margin, 10 * scale.key_width)
        down = len(rows) * scale.height + len(key_rows) * scale.key_height
        return across <= width and down <= height and (has_glyphs or scale is not _LARGE)

    narrowest = _SCALES[-2] if length * 4 + 7 <= width else _SCALES[-1]
    scale = next(filter(fits, _SCALES), narrowest)
    keyboard = _keyboard(key_rows, keys, scale, width)
    room = max(1, (height - len(keyboard)) // scale.height)
    used = max((i + 1 for i, row in enumerate(rows) if row.tiles[0].symbol or row.notes), default=0)
    first = max(0, used - room)
    board = [line for row in rows[first : first + room] for line in _row(row, scale)]
    gap = [Content()] * (height - len(board) - len(keyboard) > 0)
    middle = length * (scale.width + 1) - 1
    left = max(0, min((width - middle) // 2, width - middle - scale.margin))
    centred = [line.pad_left(max(0, left + (middle - line.cell_length) // 2)) for line in keyboard]
    return [*(line.pad_left(left) for line in board), *gap, *centred]


def draw_invitation(width: int, height: int) -> list[Content]:
    """The board before a game."""
    words: list[tuple[str, Look]] = [("", "empty")] * 6
    words[2:4] = [("press", "entered"), ("space", "right")]
    rows = [
        TileRow([Tile(symbol.strip(), look) for symbol in word.ljust(5)]) for word, look in words
    ]
    return draw_game(rows, ascii_lowercase, {}, width, height)


def legend() -> Content:
    right, near = _PAINTS["right"], _PAINTS["near"]
    return Content.assemble(
        *((" ✓ ", right.style), (" right place  ", MUTED)),
        *((" ~ ", near.style), (" elsewhere  ", MUTED)),
        *(("?", KEY), (" sampled", MUTED)),
    )


def _row(row: TileRow, scale: TileSize) -> list[Content]:
    drawn = zip(*(_tile(tile, scale) for tile in row.tiles), strict=True)
    lines = [Content(" ").join(parts) for parts in drawn]
    top = (scale.height - 1) // 2
    for at, (note, style) in enumerate(row.notes, top):
        if at < len(lines):
            lines[at] += Content.styled(f" {note}", style)
    return lines


def _tile(tile: Tile, scale: TileSize) -> list[Content]:
    paint, width = _PAINTS[tile.look], scale.width
    symbol = _capital(tile.symbol)

    def face(text: str) -> Content:
        return Content(text).truncate(width, pad=True).stylize(paint.style)

    def edge(half: str) -> Content:
        return Content.styled(half * width, paint.ground)

    corner = face(f"{paint.sign} ".rjust(width))
    if scale is _LARGE:
        glyph = GLYPHS.get(symbol, ("", "", ""))
        sign = face(paint.sign.rjust(width))
        return [sign, *(face(f"  {part}") for part in glyph), edge("▀")]
    indent = " " * ((width - 1) // 2) + (symbol or "·")
    if scale.height == 4:
        return [corner, face(indent), face(""), Content(" " * width)]
    signed = face(indent + paint.sign)
    if scale.height == 3:
        return [edge("▄"), signed, edge("▀")]
    return [signed, Content(" " * width)][: scale.height]


def _key_rows(alphabet: str) -> list[str]:
    if len(alphabet) > _MOST_KEYS:
        return []
    qwerty = _QWERTY if set(ascii_lowercase) <= set(alphabet) else ()
    rest = "".join(symbol for symbol in alphabet if symbol not in "".join(qwerty))
    return [*(rest[start : start + 10] for start in range(0, len(rest), 10)), *qwerty]


def _keyboard(
    rows: list[str], keys: Mapping[str, Look], scale: TileSize, width: int
) -> list[Content]:
    spaced = scale.key_height > 1 and 10 * (scale.key_width + 1) <= width + 1
    between = Content(" " if spaced else "")
    lines = []
    for row in rows:
        looks = [keys.get(symbol, "entered") for symbol in row]
        caps = (_key(symbol, look, scale) for symbol, look in zip(row, looks, strict=True))
        lines += [between.join(caps), Content()][: scale.key_height]
    return lines


def _key(symbol: str, look: Look, scale: TileSize) -> Content:
    paint = _PAINTS["empty" if look == "absent" else look]
    shown = "·" if look == "absent" else _capital(symbol)
    text = " " * (scale.key_width // 2) + shown + paint.sign
    return Content(text).truncate(scale.key_width, pad=True).stylize(paint.style)


def _capital(symbol: str) -> str:
    return symbol.upper() if len(symbol.upper()) == 1 else symbol
