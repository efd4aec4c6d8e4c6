"""A labelled table as a bandit: a row is a context, each label an arm, and the right one pays 1."""

import base64
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options, validate
from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import generator
from llmpsrl.core.text import shorten
from llmpsrl.families.classification.datasets import Dataset, from_file, from_public, is_public
from llmpsrl.families.contextual.env import TRAITS, ContextualEnvironment, Rounds
from llmpsrl.families.contextual.problem import MAX_ARMS, Column, Contextual
from llmpsrl.families.contextual.text import ContextualForm
from llmpsrl.families.family import Family, LoadedTask, Parameters
from llmpsrl.families.labels import labels, shuffles
from llmpsrl.families.tables.features import encode, only_rows
from llmpsrl.families.tables.reader import Name, Names

MOST_STORED = 5_000_000
"""Rows × features. A larger table is stored as a random sample of its rows."""
_EPISODES = 200
_ORDER_AHEAD = 4096
_KNOWN_TO_MODELS = "This table is public, so a language model may know its rows and labels."


class StoredTable(Options):
    columns: tuple[Column, ...]
    arms: tuple[str, ...]
    rows: int
    data: str
    """Each row's features and then its arm, as little-endian doubles, compressed and in Base64."""
    notes: tuple[str, ...]
    public: bool

    @classmethod
    def of(cls, source: str, dataset: Dataset) -> Self:
        arms, codes = dataset.labels
        _check_labels(source, dataset)
        labelled = codes >= 0
        named = ((name, only_rows(values, labelled)) for name, values in dataset.columns)
        columns, contexts, notes = encode(source, named)
        if not columns:
            raise BadInput(" ".join([f"{source} has no column to learn the labels from.", *notes]))
        kept = np.arange(len(contexts))
        if unlabelled := len(codes) - len(kept):
            notes.append(f"Rows that were left out for having no label, or NA: {unlabelled:,}.")
        if len(kept) > (most := MOST_STORED // contexts.shape[1]):
            notes.append(f"The run uses a random {most:,} of the table's {len(kept):,} rows.")
            kept = generator("rows").choice(kept, most, replace=False)
        # Adding zero turns -0.0 into 0.0, so that equal contexts have equal bytes.
        rows = (np.column_stack([contexts[kept], codes[labelled][kept]]) + 0.0).astype("<f8")
        return cls(
            columns=columns,
            arms=arms,
            rows=len(kept),
            data=base64.b64encode(zlib.compress(rows.tobytes(), 1)).decode(),
            notes=tuple(notes),
            public=is_public(source),
        )

    def unpack(self) -> tuple[Array, Array]:
        """The contexts `(rows, features)`, and each row's arm."""
        rows = np.frombuffer(zlib.decompress(base64.b64decode(self.data)), "<f8")
        rows = rows.reshape(self.rows, -1)
        return rows[:, :-1].astype(float), rows[:, -1].astype(np.intp)


def _check_labels(source: str, dataset: Dataset) -> None:
    count, rows = len(dataset.labels.names), int((dataset.labels.codes >= 0).sum())
    if not 2 <= count <= min(MAX_ARMS, max(2, rows // 2)):
        raise BadInput(
            f"The column '{shorten(dataset.label, 60)}' of {source} has {count:,} different labels "
            f"in {rows:,} rows. Name one with 2 to {MAX_ARMS} that recur, with --set label=NAME."
        )


class _ColumnChoice(Options):
    label: Name | None = None
    ignore: Names = []  # noqa: RUF012  Pydantic copies it.


class ClassificationParameters(_ColumnChoice, Parameters):
    table: StoredTable

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        source = given.get("table")
        if isinstance(source, dict):
            return given
        if not isinstance(source, str):
            raise BadInput('The task needs table = "FILE.csv", "sklearn:NAME" or "openml:ID".')
        choice = validate(_ColumnChoice, {k: v for k, v in given.items() if k != "table"}, source)
        if is_public(source):
            dataset = from_public(source, choice.label, choice.ignore)
        else:
            dataset = from_file(path_of("table"), choice.label, choice.ignore)
        return {**given, "label": dataset.label, "table": StoredTable.of(source, dataset)}

    def defaults(self) -> dict[str, Any]:
        return {"episodes": min(_EPISODES, self.table.rows)}

    def load(self) -> LoadedTask:
        table, (contexts, answers) = self.table, self.table.unpack()
        problem = Contextual(len(table.arms), contexts.shape[1], True, table.columns, self.label)
        groups = _Groups(contexts, answers, problem.arms)

        def environment(seed: int, trials: range, _: object) -> ContextualEnvironment:
            shuffle, order = shuffles(seed, trials, problem.arms)[:, 0], _Order(seed, trials, table)
            truth = _Truth(groups, shuffle)

            def draw(episodes: range) -> Rounds:
                rows = order.rows(episodes)
                rewards = (answers[rows][..., None] == shuffle).astype(float)
                return Rounds(contexts[rows], truth.means(groups.of_row[rows]), rewards)

            names = labels(seed, table.arms, shuffle[0])
            return ContextualEnvironment(problem, len(trials), truth, draw, names)

        more = {"caveats": (_KNOWN_TO_MODELS,) * table.public, "notes": table.notes}
        traits = TRAITS.model_copy(update={**more, "rows": table.rows})
        return LoadedTask(problem, traits, environment)


class _Groups:
    """Groups the rows that have equal contexts, which no agent can tell apart."""

    def __init__(self, contexts: Array, answers: Array, arms: int) -> None:
        index: dict[bytes, int] = {}
        self.of_row = np.array([index.setdefault(row.tobytes(), len(index)) for row in contexts])
        self.of_context, self.counts = index, np.zeros((len(index), arms), dtype=np.int32)
        np.add.at(self.counts, (self.of_row, answers), 1)


class _Truth:
    """The mean rewards: each label's share among the rows that have the same context."""

    def __init__(self, groups: _Groups, shuffle: Array) -> None:
        self._groups, self._shuffle = groups, shuffle

    def __call__(self, contexts: Array) -> Array:
        flat = contexts.reshape(-1, contexts.shape[-1])
        groups = [self._groups.of_context[row.tobytes()] for row in flat]
        return self.means(np.reshape(groups, contexts.shape[:-1]))

    def means(self, groups: Array) -> Array:
        """From `(..., trials)` to `(..., trials, arms)`, in each trial's order of arms."""
        counts = self._groups.counts[groups]
        shares: Array = counts / counts.sum(axis=-1, keepdims=True)
        return shares[..., np.arange(len(self._shuffle))[:, None], self._shuffle]

    def formulas(self) -> list[str]:
        return []


class _Order:
    """Shuffles the rows for each trial, which sees every row once before it sees any again."""

    def __init__(self, seed: int, trials: range, table: StoredTable) -> None:
        self._seed, self._trials, self._rows = seed, trials, table.rows
        self._held = range(0)

    def rows(self, episodes: range) -> Array:
        """`(episodes, trials)`"""
        return np.array([self._at(episode) for episode in episodes])

    def _at(self, episode: int) -> Array:
        if episode not in self._held:
            lap, place = divmod(episode, self._rows)
            orders = (generator(self._seed, "rows", trial, lap) for trial in self._trials)
            ahead = [rng.permutation(self._rows)[place:][:_ORDER_AHEAD].copy() for rng in orders]
            self._ahead = np.column_stack(ahead)
            self._held = range(episode, episode + len(self._ahead))
        rows: Array = self._ahead[episode - self._held.start]
        return rows


CLASSIFICATION = Family(ClassificationParameters, (ContextualForm,))
