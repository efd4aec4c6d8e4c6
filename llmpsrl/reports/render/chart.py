"""Draw curves in a terminal, in Braille dots, each ending in its entry's letter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from llmpsrl.core.protocols import Array
from llmpsrl.reports import wording

_BAR_SPACING = 24
"""Dots between one line's interval bars."""
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
"""The bit of each dot in a Braille cell, by row and column."""
_BRAILLE = 0x2800


@dataclass(frozen=True, eq=False)
class Line:
    mark: str
    style: str
    totals: Array
    """`(episodes,)`: the running total after each episode."""
    band: tuple[Array, Array] | None = None
    """The ends of its interval, which is drawn as upright bars."""


@dataclass(frozen=True)
class Chart:
    title: str
    lines: Sequence[Line]
    rows: int = 10
    widest: int = 100

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        extremes = [edge for line in self.lines for edge in line.band or (line.totals,)]
        low = min(0.0, *(edge.min() for edge in extremes))
        high = max(0.0, *(edge.max() for edge in extremes))
        high = high if high > low else 1.0
        places = wording.decimals(low, high) - 1
        ticks = {0: wording.amount(high, places), self.rows - 1: wording.amount(low, places)}
        margin = max(map(len, ticks.values()))

        def level(values: Array) -> Array:
            """The row of dots, from the top."""
            return np.asarray(np.rint((high - values) / (high - low) * (4 * self.rows - 1)), int)

        ends = [Text() for _ in range(self.rows)]
        for line in sorted(self.lines, key=lambda line: -line.totals[-1]):
            ends[level(line.totals[-1]) // 4].append(f" {line.mark}", line.style)
        columns = max(8, min(options.max_width, self.widest) - margin - 2 - max(map(len, ends)))
        bits = np.zeros((self.rows, columns), dtype=int)
        styles = np.full((self.rows, columns), "", dtype=object)
        strokes = [
            (line, _bars(line.band, 2 * columns, position, 4 * self.rows))
            for position, line in enumerate(self.lines)
            if line.band
        ]
        strokes += [(line, _trace(line.totals, 2 * columns)) for line in reversed(self.lines)]
        for line, (across, values) in strokes:
            down = level(values)
            np.bitwise_or.at(bits, (down // 4, across // 2), _DOTS[down % 4, across % 2])
            styles[down // 4, across // 2] = line.style

        upright, corner, flat = "|+-" if options.ascii_only else "│└─"
        yield Text(self.title, "bold")
        for row in range(self.rows):
            text = Text(no_wrap=True, overflow="crop")
            text.append(f"{ticks.get(row, ''):>{margin}} {upright}", "dim")
            for cell, style in zip(bits[row], styles[row], strict=True):
                dots = "." if options.ascii_only else chr(_BRAILLE + cell)
                text.append(dots if cell else " ", style)
            yield text + ends[row]
        last, indent = f"{len(self.lines[0].totals):,}", " " * (margin + 1)
        yield Text(indent + corner + flat * columns, "dim", no_wrap=True, overflow="crop")
        yield Text(f"{indent}0{'episode':^{max(0, columns - len(last))}}{last}", "dim")


def _trace(totals: Array, width: int) -> tuple[Array, Array]:
    """Points from the origin along a curve, close enough that a steep one has no gaps."""
    share = np.linspace(0, 1, 8 * width)
    values = np.interp(share * len(totals), np.arange(len(totals) + 1), np.append(0, totals))
    return np.rint(share * (width - 1)).astype(int), values


def _bars(band: tuple[Array, Array], width: int, position: int, height: int) -> tuple[Array, Array]:
    """Points from one end of an interval to the other. Each line's bars are offset."""
    across = np.arange(width - 1 - 4 * position % _BAR_SPACING, 0, -_BAR_SPACING)
    low, high = (np.interp(across, *_trace(edge, width)) for edge in band)
    return np.tile(across, height), np.linspace(low, high, height).ravel()
