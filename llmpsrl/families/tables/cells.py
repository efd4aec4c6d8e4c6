"""What a column's cells mean: numbers in either decimal convention, or categories."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import shorten
from llmpsrl.families.tables.reader import Table

LARGEST = 1e100
"""The largest number that is read. Squares of such numbers can still be added up."""
_NO_VALUE = frozenset({"", "na", "n/a", "n.a", "#n/a", "nan", "null", "?", "<na>", "\\n"})
"""How programs and people write that a cell has no value."""
_NO_NUMBER = _NO_VALUE | {"n.a.", "none", "unknown", "missing", "-", "--", "–", "—", "."}
_CELLS_LOOKED_AT = 1000
_SPELLINGS = {
    mark: re.compile(
        rf"[$€£¥]? ?([+-]?)[$€£¥]?([1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|\d+|(?=\{mark}\d))"
        rf"(?:\{mark}(\d*))?([eE][+-]?\d+)? ?(%?)[$€£¥]?"
    )
    for mark, other in (".,", ",.")
}


class Numbers(NamedTuple):
    values: Array
    """NaN where a cell is missing or wrong."""
    wrong: Array
    """True where a cell holds something other than a number."""


class Categories(NamedTuple):
    names: tuple[str, ...]
    """Sorted, so that the order of the rows changes none of the codes."""
    codes: Array
    """-1 for a cell with no value."""


def read_number(text: str, mark: str) -> float | None:
    """Read a number whose decimal mark is `mark`. `1.234,5`, `12 %` and `$5` are numbers."""
    spelt = _SPELLINGS[mark].fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
    if not spelt:
        return None
    sign, whole, fraction, exponent, percent = spelt.groups("")
    value = float(f"{sign}{''.join(filter(str.isdecimal, whole))}.{fraction}0{exponent}")
    return (value / 100 if percent else value) if abs(value) <= LARGEST else None


class NumberReader:
    """Reads columns as numbers. The decimal mark comes from the column, or else the others."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def read(self, column: int) -> Numbers:
        cells, mark = self._table.cells[:, column], self._mark(column)
        values, filled = np.full(len(cells), np.nan), cells != ""
        if mark == "." or not _having(cells, "._").any():
            with suppress(ValueError):
                given = cells[filled]
                plain = given if mark == "." else np.strings.replace(given, ",", ".")
                values[filled] = plain.astype(float)
                # Python would read the code `1_2` as twelve.
                if not ((abs(values) > LARGEST).any() or _having(cells, "_").any()):
                    return Numbers(values, np.zeros(len(cells), dtype=bool))
        texts, codes = _distinct(cells)
        read = [math.nan if t.casefold() in _NO_NUMBER else read_number(t, mark) for t in texts]
        wrong = np.array([value is None for value in read])
        return Numbers(np.array(read, dtype=float)[codes], wrong[codes])

    def _mark(self, column: int) -> str:
        mark, doubtful = self._evidence[column]
        if mark or doubtful is None:
            return mark or "."
        shown = {mark for mark, _ in self._evidence if mark}
        if len(shown) == 1:
            return shown.pop()
        if self._table.separator == "," and "," not in self._table.cells[doubtful, column]:
            return "."
        raise BadInput(
            f"{describe(self._table, doubtful, column)}, which may have decimals or thousands. "
            "Save the column without thousands separators, and with 1, 2 or 4 decimals if any."
        )

    @cached_property
    def _evidence(self) -> list[tuple[str | None, int | None]]:
        """Each column's decimal mark, or else a row in which it matters."""
        return [_decimal_mark(cells) for cells in self._table.cells.T]


def _decimal_mark(cells: Array) -> tuple[str | None, int | None]:
    votes: Counter[str] = Counter()
    doubtful = []
    for row in np.flatnonzero(_having(cells, ".,"))[:_CELLS_LOOKED_AT].tolist():
        marks = [mark for mark in _SPELLINGS if read_number(cells[row], mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks:
            doubtful.append(row)
        if votes.total() == 9:
            break
    return max(votes, key=votes.__getitem__, default=None), next(iter(doubtful), None)


def _having(cells: Array, characters: str) -> Array:
    found: Array = np.any([np.strings.find(cells, each) >= 0 for each in characters], axis=0)
    return found


def describe(table: Table, row: int, column: int) -> str:
    cell = table.cells[row, column]
    holds = f"is '{shorten(cell, 40)}'" if cell else "is empty"
    return f"{table.place(row)}: {shorten(table.names[column], 60)} {holds}"


def categories(cells: Array, missing: Collection[str] = _NO_VALUE) -> Categories:
    """`Yes`, `yes` and `yes.` are one category under its commonest spelling, as are 1 and 1.0."""
    texts, codes = _distinct(cells)
    spellings = [re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", " ".join(text.split())) for text in texts]
    keys = [unicodedata.normalize("NFKC", text).casefold() for text in spellings]
    keys = [key.rstrip(".") or key for key in keys]
    names: dict[str, str] = {}
    rarities = (-np.bincount(codes)).tolist()
    for _, spelling, key in sorted(zip(rarities, spellings, keys, strict=True)):
        names.setdefault(key, spelling)
    code_of = {key: code for code, key in enumerate(sorted(names.keys() - set(missing)))}
    recoded = np.array([code_of.get(key, -1) for key in keys])
    return Categories(tuple(names[key] for key in code_of), recoded[codes])


def _distinct(cells: Array) -> tuple[list[str], Array]:
    seen: dict[str, int] = {}
    codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells.tolist()])
    return list(seen), codes
