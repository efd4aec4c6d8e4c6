"""Labelled tables from a CSV file, from scikit-learn's bundled sets or from OpenML."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from llmpsrl.core.errors import BadInput, missing_extra, suggest
from llmpsrl.core.text import shorten
from llmpsrl.families.tables.cells import Categories, categories
from llmpsrl.families.tables.features import Named, listed, typed_columns
from llmpsrl.families.tables.reader import name_key, one_column, read_table

LABEL_NAMES = ("label", "class", "target", "y")
BUNDLED = ("breast_cancer", "digits", "iris", "wine")


class Dataset(NamedTuple):
    label: str
    labels: Categories
    columns: list[Named]


def from_file(path: Path, label: str | None, ignore: Sequence[str]) -> Dataset:
    table = read_table(path, [label] if label else LABEL_NAMES)
    found = [table.column(label)] if label else table.find(*LABEL_NAMES)
    if len(found) != 1:
        raise BadInput(
            f"Name the column of {path} that holds the labels, with --set label=NAME. "
            f"Its columns are {listed(table.shown_names)}."
        )
    unused = {*found, *map(table.column, ignore)}
    used = [column for column in range(len(table.names)) if column not in unused]
    columns = list(typed_columns(table, used, "leave the column out with --set ignore=NAME"))
    return Dataset(table.names[found[0]], categories(table.cells[:, found[0]]), columns)


def _bundled(name: str, label: str | None) -> Dataset:
    if name_key(name) not in BUNDLED:
        raise BadInput(f"scikit-learn bundles no labelled table '{name}'. {suggest(name, BUNDLED)}")
    if label not in (None, "class"):
        raise BadInput(f"The labels of sklearn:{name} are fixed. Remove `label`.")
    bunch = getattr(_sklearn(), f"load_{name_key(name)}")()
    columns = list(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    return Dataset("class", _labels(np.asarray(bunch.target_names)[bunch.target]), columns)


def _openml(number: str, label: str | None) -> Dataset:
    if not (number.isdecimal() and len(number) < 10 and int(number)):
        raise BadInput(f"Give OpenML's id for the data set, as in openml:61, not '{number}'.")
    fetch = _sklearn().fetch_openml
    try:
        bunch = fetch(
            data_id=int(number),
            target_column=label or "default-target",
            as_frame=False,
            parser="liac-arff",
            n_retries=1,
        )
    except (OSError, ValueError, KeyError) as error:
        raise BadInput(
            f"Cannot fetch openml:{number}: {shorten(str(error), 200).rstrip('.')}. "
            "Check the id, the label and the connection, or save the table as CSV and name that."
        ) from None
    if len(bunch.target_names) != 1:
        raise BadInput(f"openml:{number} has no single label. Name one with --set label=NAME.")
    data = bunch.data.toarray() if hasattr(bunch.data, "toarray") else bunch.data
    columns: list[Named] = []
    for name, values in zip(bunch.feature_names, data.T, strict=True):
        if levels := bunch.categories.get(name):
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            columns.append((name, Categories(tuple(levels), codes)))
        else:
            columns.append((name, values))
    return Dataset(bunch.target_names[0], _labels(bunch.target), columns)


def _labels(values: Any) -> Categories:
    texts = ["" if value != value else str(value) for value in values.tolist()]
    return categories(np.array(texts, dtype=StringDType()))


def _sklearn() -> Any:
    try:
        import sklearn.datasets
    except ImportError:
        raise missing_extra("A table from scikit-learn or OpenML", "datasets") from None
    return sklearn.datasets


_PUBLIC: dict[str, Callable[[str, str | None], Dataset]] = {"sklearn": _bundled, "openml": _openml}


def is_public(name: str) -> bool:
    """Whether it is such as `sklearn:wine` or `openml:61`."""
    source, colon, _ = name.partition(":")
    return bool(colon) and source.strip().lower() in _PUBLIC


def from_public(name: str, label: str | None, ignore: Sequence[str]) -> Dataset:
    source, _, which = name.partition(":")
    dataset = _PUBLIC[source.strip().lower()](which.strip(), label)
    names = [column for column, _ in dataset.columns]
    unused = {one_column(name, unwanted, names) for unwanted in ignore}
    kept = [column for index, column in enumerate(dataset.columns) if index not in unused]
    return dataset._replace(columns=kept)
