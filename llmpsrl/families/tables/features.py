"""Turn a table's columns into contexts, and say what had to be left out or filled in."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import shorten
from llmpsrl.families.contextual.problem import Column
from llmpsrl.families.tables.cells import (
    Categories,
    NumberReader,
    Numbers,
    categories,
    describe,
    read_number,
)
from llmpsrl.families.tables.reader import Table, name_key

MAX_FEATURES = 1000
MAX_NUMBERS = 60_000_000
"""The limit on rows × features."""
MOST_LEVELS = 30
_LEAST_COVERED = 0.2
"""A text column is kept only if its commonest values fill more than this share of its cells."""
_STRAY = 0.05
"""Among numbers, up to this share of other cells are mistakes. More make the column a text."""
_MANY_NUMBERS = 10
_COUNTS_ROWS, _NEARLY_ALL = 20, 0.9
_ID = re.compile(
    r"(?i:^(|id|index|row|nr|no\.?|#|row_?(id|num|number)|unnamed:_\d+)$|_id$)|[a-z]I[dD]$"
)
_MOST_LISTED = 12

Named = tuple[str, Array | Categories]
"""A column: numbers with NaN for those that are missing, or categories."""


class Features(NamedTuple):
    columns: tuple[Column, ...]
    contexts: Array
    """`(rows, features)`"""
    notes: list[str]


def typed_columns(table: Table, columns: Iterable[int], leave_out: str) -> Iterator[Named]:
    """Each column as numbers or categories. `leave_out` says, in errors, how to omit a column."""
    reader = NumberReader(table)
    for column in columns:
        cells, numbers = table.cells[:, column], reader.read(column)
        values: Array | Categories = numbers.values
        if numbers.wrong.any() and not _has_word_for_gaps(numbers, cells):
            if _has_stray_cells(numbers, cells):
                place = describe(table, int(numbers.wrong.argmax()), column)
                remedy = f"Correct or empty that cell, or {leave_out}."
                raise BadInput(f"{place}, among numbers. {remedy}")
            # In a context, `NA` can be a region, and it does no harm as a category.
            values = categories(cells, missing=[""])
        yield table.names[column], values


def _has_word_for_gaps(numbers: Numbers, cells: Array) -> bool:
    """Whether one word, such as `refused`, recurs among many numbers."""
    words = categories(cells[numbers.wrong]).names
    one_word = len(words) == 1 and not any(map(str.isdigit, words[0]))
    many = len(np.unique(numbers.values[~np.isnan(numbers.values)])) >= _MANY_NUMBERS
    return one_word and many and int(numbers.wrong.sum()) > 1


def _has_stray_cells(numbers: Numbers, cells: Array) -> bool:
    wrong, right = int(numbers.wrong.sum()), numbers.values[~np.isnan(numbers.values)]
    if not 0 < wrong <= min(len(right) - 1, max(2, _STRAY * len(right))):
        return False
    # A recurring text among few numbers, as in 1, 2, 3 and 4+, is a category and no mistake.
    repeated = np.unique_counts(cells[numbers.wrong]).counts.min() > 1
    return not (repeated and len(np.unique(right)) < MOST_LEVELS)


def only_rows(values: Array | Categories, rows: Array) -> Array | Categories:
    if isinstance(values, Categories):
        return values._replace(codes=values.codes[rows])
    kept: Array = values[rows]
    return kept


def encode(source: str, named: Iterable[Named]) -> Features:
    columns: list[Column] = []
    parts: list[Array] = []
    noted: dict[str, list[str]] = defaultdict(list)
    rows = width = 0
    for position, (name, values) in enumerate(named, start=1):
        shown = shorten(name, 60) or f"unnamed {position}"
        rows = len(values.codes if isinstance(values, Categories) else values)
        if reason := _useless(name, values):
            noted[f"Left out, since {reason}"].append(shown)
            continue
        if isinstance(values, Categories):
            column, part = _texts(shown, values)
            if _mostly_numbers(values.names):
                noted["Read as categories, since some cells are not numbers"].append(shown)
            if len(values.names) > MOST_LEVELS:
                noted[f"At most the {MOST_LEVELS} commonest texts are told apart"].append(shown)
        else:
            column, part = _numbers(shown, values)
            if column.gaps:
                noted["Missing numbers get their column's median and a 0/1 mark"].append(shown)
        columns.append(column)
        parts.append(part)
        _check_size(source, rows, width := width + column.width)
    notes = [f"{what}: {listed(names)}." for what, names in noted.items()]
    return Features(tuple(columns), np.hstack([np.empty((rows, 0)), *parts]), notes)


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _useless(name: str, values: Array | Categories) -> str | None:
    same = "every row has the same value"
    if isinstance(values, Categories):
        if np.ptp(values.codes) == 0:
            return same
        covered = np.isin(values.codes, _commonest(values)).sum()
        scattered = covered <= _LEAST_COVERED * (values.codes >= 0).sum()
        return "few rows share a text, as with names, ids and dates" if scattered else None
    distinct = np.unique(values)
    if len(distinct) == 1:
        return same
    # In a table that is sorted by its label, the number of a row would give the label away.
    distinct = distinct[~np.isnan(distinct)]
    if len(distinct) >= _NEARLY_ALL * len(values) and (distinct % 1 == 0).all():
        counts_up = len(values) >= _COUNTS_ROWS and (np.diff(values) == 1).mean() >= _NEARLY_ALL
        if counts_up or _ID.search(name) or _ID.search(name_key(name)):
            return "it numbers the rows"
    return None


def _mostly_numbers(texts: Sequence[str]) -> bool:
    numbers = sum(read_number(text.replace(",", "."), ".") is not None for text in texts)
    return len(texts) / 2 < numbers < len(texts)


def _commonest(values: Categories) -> Array:
    counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.names))
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return np.sort(common[counts[common] > 1])


def _texts(name: str, values: Categories) -> tuple[Column, Array]:
    kept = _commonest(values)
    levels = tuple(shorten(values.names[code], 200) for code in kept)
    if len(values.names) == len(kept) == 2 and values.codes.min() == 0:
        return Column(name, levels[1:], otherwise=levels[0]), values.codes[:, None] == 1
    return Column(name, levels), values.codes[:, None] == kept


def _numbers(name: str, values: Array) -> tuple[Column, Array]:
    missing = np.isnan(values)
    if not missing.any():
        return Column(name), values[:, None]
    filled = np.where(missing, np.median(values[~missing]), values)
    return Column(name, gaps=True), np.column_stack([filled, missing])


def _check_size(source: str, rows: int, features: int) -> None:
    if features > MAX_FEATURES:
        raise BadInput(f"{source} gives over {MAX_FEATURES:,} features. Leave some columns out.")
    if rows * features > MAX_NUMBERS:
        raise BadInput(
            f"{source} gives over {MAX_NUMBERS:,} numbers (rows × features). "
            "Leave some rows or columns out."
        )
