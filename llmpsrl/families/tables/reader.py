"""Read a CSV file as people and spreadsheets save it, into cells of text under a header."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.dtypes import StringDType
from pydantic import BeforeValidator

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import read_text
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import printable, shorten

MAX_COLUMNS = 5000
_OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xls", ".ods", ".numbers"),
    *(".parquet", ".feather", ".json", ".jsonl", ".ndjson", ".arff", ".gz", ".zip"),
)
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", *_OTHER_FORMATS)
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


def columns_named(name: str, names: Sequence[str]) -> list[int]:
    """The column with exactly this name, or else those whose names have the same key."""
    if name and name in names:
        return [names.index(name)]
    key = name_key(name)
    return [column for column, each in enumerate(names) if each and name_key(each) == key]


def one_column(source: str, name: str, names: Sequence[str]) -> int:
    found = columns_named(name, names)
    if len(found) > 1:
        both = " and ".join(f"'{shorten(names[column], 60)}'" for column in found[:2])
        raise BadInput(f"{source} has the columns {both}. Spell the name as one of them.")
    if not found:
        hint = suggest(name, [shorten(each, 60) for each in names if each])
        raise BadInput(f"{source} has no column '{shorten(name, 60)}'. {hint}")
    return found[0]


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
        return [column for name in names for column in columns_named(name, self.names)]

    def column(self, name: str) -> int:
        return one_column(self.source, name, self.names)

    @property
    def shown_names(self) -> list[str]:
        return [shorten(name, 60) for name in self.names if name]


def read_table(path: Path, sought: Collection[str]) -> Table:
    """Read a CSV file. `sought` are likely column names, which help to find the header row."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise BadInput(f"{path} is not a CSV file. Save the table as CSV, and name that file.")
    text = printable(read_text(path))
    separator = _separator(text)
    rows = _rows(path, text, separator)
    first = list(islice(rows, _LOOKED_AT))
    if not first:
        raise BadInput(f"{path} is empty. Export the table again.")
    above = _find_header(first, {name_key(name) for name in sought})
    names = _names(path, first[above][1])
    body = _body_rows(path, names, chain(first[above + 1 :], rows))
    lines: list[int] = []
    blocks = []
    while block := list(islice(body, _ROWS_AT_ONCE)):
        lines += [line for line, _ in block]
        blocks.append(np.array([cells for _, cells in block], dtype=StringDType()))
    if not blocks:
        raise BadInput(f"{path} has no rows under its header, line {first[above][0]}.")
    table = Table(str(path), names, np.concatenate(blocks), np.array(lines), separator)
    _check_header(table, first[above][0])
    _refuse_totals(table)
    return table


def _separator(text: str) -> str:
    # Imported here because it is slow to load.
    import clevercsv

    sample = "".join(text[:_SAMPLE_CHARACTERS].splitlines(keepends=True)[:_LOOKED_AT])
    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    commonest = max(_SEPARATORS, key=sample.count)
    return (dialect and dialect.delimiter) or (commonest if commonest in sample else " ")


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


def _names(path: Path, cells: list[str]) -> tuple[str, ...]:
    names = [" ".join(cell.split()) for cell in cells]
    while not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise BadInput(f"{path} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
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


def _check_header(table: Table, line: int) -> None:
    if _header_is_data(table):
        raise BadInput(
            f"{table.source} has no header: line {line} looks like the rows under it. "
            "Add a first row that names each column in words."
        )
    for name, count in Counter(filter(None, table.names)).items():
        if count > 1:
            raise BadInput(
                f"{table.source}, line {line} has two columns '{shorten(name, 60)}'. "
                "Start the table with a header that names each column once."
            )


def _header_is_data(table: Table) -> bool:
    """Whether two headings could be cells of their columns, and no other shows that it is not."""
    # pandas numbers the columns that have no names.
    numbers = [name for name in table.names if _NUMBER.fullmatch(name)]
    if numbers and numbers == [str(number) for number in range(max(2, len(numbers)))]:
        return False
    fitting = 0
    for name, column in zip(table.names, table.cells[:_ROWS_AT_ONCE].T, strict=True):
        cells = column.tolist()
        if _NUMBER.fullmatch(name) or (name and name in cells):
            fitting += 1
        elif name and (any(map(_NUMBER.fullmatch, cells)) or 2 * len(set(cells)) <= len(cells)):
            return False
    return fitting >= 2


def _refuse_totals(table: Table) -> None:
    column = int((table.cells[-1] != "").argmax())
    word = table.cells[-1, column]
    if _TOTALS.fullmatch(word) and (table.cells[:, column] == word).sum() == 1:
        raise BadInput(f"{table.place(len(table.cells) - 1)} holds totals. Remove that row.")
