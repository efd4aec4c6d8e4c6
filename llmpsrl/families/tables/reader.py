"""Read a CSV file as people and spreadsheets save it, into cells of text under a header."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.dtypes import StringDType
from pydantic import BeforeValidator

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import read_bytes, tidy
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import printable, shorten

MAX_COLUMNS = 5000
_SEPARATORS = ",;\t|"
_LOOKED_AT = 200
"""The lines in which the separator and the header are sought."""
_SAMPLE_CHARACTERS = 20_000
_ROWS_AT_ONCE = 10_000
_QUOTE_IT = "Put quotes around each text, and double the quotes inside it."
_NUMBER = re.compile(r"-?[\d.,]+")
_TOTALS = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")

Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Names = Annotated[
    list[Name], BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names)
]
"""Columns, as a person names them: in a list, or with commas between."""
NumberedCells = tuple[int, list[str]]
"""One row: the line on which it starts, and its cells."""


def name_key(name: str) -> str:
    """A canonical name, equal for `User ID`, `user-id` and `user_id`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


@dataclass(frozen=True)
class Table:
    source: str
    names: tuple[str, ...]
    """A column with no heading has an empty name."""
    cells: Array
    """Text with no space around it, `(rows, columns)`."""
    lines: Array
    separator: str

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.lines[row]} (row {row + 1} under the header)"

    def find(self, *names: str) -> list[int]:
        """The columns that have these names, in the order of the names."""
        keys = {name_key(name): column for column, name in enumerate(self.names) if name}
        return [keys[key] for key in map(name_key, names) if key in keys]

    def column(self, name: str) -> int:
        if found := self.find(name):
            return found[0]
        hint = suggest(name, self.shown_names)
        raise BadInput(f"{self.source} has no column '{shorten(name, 60)}'. {hint}")

    @property
    def shown_names(self) -> list[str]:
        return [shorten(name, 60) for name in self.names if name]


def read_table(path: Path, sought: Collection[str]) -> Table:
    """Read a CSV file. `sought` are likely column names, which help to find the header row."""
    # Imported here because it is slow to load.
    import clevercsv

    text = _decoded(path)
    start = text[:_SAMPLE_CHARACTERS]
    sample = "".join(start.splitlines(keepends=True)[:_LOOKED_AT])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    separator = (dialect and dialect.delimiter) or max(_SEPARATORS, key=sample.count)
    rows = _rows(path, text, separator)
    first = list(islice(rows, _LOOKED_AT))
    if not first:
        raise BadInput(f"{path} is empty. Export the table again.")
    above = _find_header(first, {name_key(name) for name in sought})
    names = _names(path, *first[above])
    body = _body_rows(path, names, chain(first[above + 1 :], rows))
    lines: list[int] = []
    blocks = []
    while block := list(islice(body, _ROWS_AT_ONCE)):
        lines += [line for line, _ in block]
        blocks.append(np.array([cells for _, cells in block], dtype=StringDType()))
    if not blocks:
        raise BadInput(f"{path} has no rows under its header, line {first[above][0]}.")
    table = Table(str(path), names, np.concatenate(blocks), np.array(lines), separator)
    _refuse_totals(table)
    return table


def _decoded(path: Path) -> str:
    import chardet

    data = read_bytes(path)
    encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    if not encoding:
        raise BadInput(f"{path} is not text. Save the table as CSV.")
    return printable(tidy(data.decode(encoding, errors="replace")))


def _rows(path: Path, text: str, separator: str) -> Iterator[NumberedCells]:
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{path}, line {line}: {error}. {_QUOTE_IT}") from None


def _find_header(rows: list[NumberedCells], sought: set[str]) -> int:
    """The header's index: the first row with most names in `sought`, titles and data aside."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = max(Counter(filled).items(), key=lambda pair: pair[::-1])[0]
    first_full = next(row for row, count in enumerate(filled) if count >= usual)
    first, *later = (row for row in range(first_full + 1) if 2 * filled[row] > usual)
    worded = [row for row in later if not any(map(_NUMBER.fullmatch, rows[row][1]))]
    return max([first, *worded], key=lambda row: len(sought & set(map(name_key, rows[row][1]))))


def _names(path: Path, line: int, cells: list[str]) -> tuple[str, ...]:
    names = [" ".join(cell.split()) for cell in cells]
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise BadInput(f"{path} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    for key, count in Counter(name_key(name) for name in names if name).items():
        if count > 1:
            raise BadInput(
                f"{path}, line {line} has two columns '{shorten(key, 60)}'. "
                "Start the table with a header that names each column once."
            )
    return tuple(names)


def _body_rows(
    path: Path, names: tuple[str, ...], rows: Iterator[NumberedCells]
) -> Iterator[NumberedCells]:
    """The rows, as wide as the header, without repeats of it from files that were joined."""
    width, header = len(names), [name.casefold() for name in names]
    for line, cells in rows:
        if any(cells[width:]):
            raise BadInput(f"{path}, line {line} has more cells than the header. {_QUOTE_IT}")
        if len(cells) < width:
            raise BadInput(
                f"{path}, line {line} has {len(cells)} of the header's {width} cells. "
                "Complete the row, or remove it."
            )
        del cells[width:]
        if cells[-1].casefold() != header[-1] or list(map(str.casefold, cells)) != header:
            yield line, cells


def _refuse_totals(table: Table) -> None:
    column = int((table.cells[-1] != "").argmax())
    word = table.cells[-1, column]
    if _TOTALS.fullmatch(word) and (table.cells[:, column] == word).sum() == 1:
        raise BadInput(f"{table.place(len(table.cells) - 1)} holds totals. Remove that row.")
