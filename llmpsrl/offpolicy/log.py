"""Read a log: a row for each decision, with its context, action, reward and propensity."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from llmpsrl.core.errors import BadInput
from llmpsrl.core.options import Options
from llmpsrl.core.protocols import Array
from llmpsrl.core.text import shorten
from llmpsrl.families.contextual.problem import MAX_ARMS, Column
from llmpsrl.families.family import MAX_REWARD
from llmpsrl.families.tables.cells import Categories, NumberReader, categories, describe
from llmpsrl.families.tables.features import Features, encode, listed, typed_columns
from llmpsrl.families.tables.reader import Names, Table, read_table

UNIFORM = "uniform"
MAX_PREDICTIONS = 50_000_000
"""Rows × actions."""
USUAL_NAMES = {
    "action": ("action", "arm", "treatment", "variant"),
    "reward": ("reward", "outcome", "click", "conversion"),
    "propensity": ("propensity", "propensity_score", "pscore", "probability", "prob"),
    "user": ("user", "user_id", "userid", "participant", "participant_id"),
}
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_LEAST_PROPENSITY = 1e-12


class LogColumns(Options):
    """The names of a log's columns. One that is not given is found by its usual names."""

    action: str | None = None
    reward: str | None = None
    propensity: str | None = None
    user: str | None = None
    context: Names | None = None
    """By default, every other column."""
    ignore: Names = []  # noqa: RUF012  Pydantic copies it.


@dataclass(frozen=True)
class Log:
    source: str
    arms: tuple[str, ...]
    columns: tuple[Column, ...]
    contexts: Array
    """`(rows, features)`. The other arrays are `(rows,)`."""
    actions: Array
    rewards: Array
    propensities: Array
    users: Array
    """Numbered from 0. Without a column of users, each row is a separate user."""
    read_as: dict[str, str]
    """The column that was taken for each part."""
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.actions)

    @property
    def user_count(self) -> int:
        return int(self.users.max()) + 1

    @property
    def binary(self) -> bool:
        return bool(np.isin(self.rewards, (0, 1)).all())


def read_log(path: Path, layout: LogColumns) -> Log:
    given = {part: name for part in USUAL_NAMES if (name := getattr(layout, part))}
    table = read_table(path, [*given.values(), *(n for ns in USUAL_NAMES.values() for n in ns)])
    parts, numbers = _find_parts(table, given), NumberReader(table)
    arms, actions = _filled(table, parts["action"])
    rows = len(actions)
    if not 2 <= len(arms) <= MAX_ARMS or rows * len(arms) > MAX_PREDICTIONS:
        raise BadInput(
            f"{path} has {len(arms):,} different actions in {rows:,} rows. A log needs 2 to "
            f"{MAX_ARMS} actions, and rows × actions may be {MAX_PREDICTIONS:,} at most."
        )
    propensities = np.full(rows, 1 / len(arms))
    if "propensity" in parts:
        propensities = _propensities(table, numbers, parts["propensity"])
    rewards = _rewards(table, numbers, parts["reward"])
    users = _filled(table, parts["user"]).codes if "user" in parts else np.arange(rows)
    features = _contexts(table, layout, set(parts.values()))
    read_as = {part: table.names[column] for part, column in parts.items()}
    source, notes = str(path), tuple(features.notes)
    columns, contexts = features.columns, features.contexts
    return Log(
        source, arms, columns, contexts, actions, rewards, propensities, users, read_as, notes
    )


def _find_parts(table: Table, given: dict[str, str]) -> dict[str, int]:
    uniform = given.get("propensity", "").lower() == UNIFORM and not table.find(UNIFORM)
    wanted = [part for part in USUAL_NAMES if not (uniform and part == "propensity")]
    parts = {part: table.column(given[part]) for part in wanted if part in given}
    if len(set(parts.values())) < len(parts):
        raise BadInput("Two of --action, --reward, --propensity and --user name the same column.")
    for part in (part for part in wanted if part not in parts):
        found = table.find(part) or table.find(*USUAL_NAMES[part])
        found = [column for column in found if column not in parts.values()]
        if len(found) == 1:
            parts[part] = found[0]
        elif found or part != "user":
            equal = " (or --propensity uniform, if all actions were equally likely)"
            raise BadInput(
                f"Name the column of {table.source} that holds the {part}, with --{part} NAME"
                f"{equal * (part == 'propensity')}. Its columns are {listed(table.shown_names)}."
            )
    return {part: parts[part] for part in wanted if part in parts}


def _filled(table: Table, column: int) -> Categories:
    found = categories(table.cells[:, column])
    _require(table, column, found.codes >= 0, "Fill it in, or remove the row.")
    return found


def _propensities(table: Table, numbers: NumberReader, column: int) -> Array:
    values = numbers.read(column).values
    remedy = "It must be the chance that the logged action had, above 0 and at most 1."
    _require(table, column, (values > 0) & (values <= 1), remedy)
    _require(table, column, values >= _LEAST_PROPENSITY, f"The least is {_LEAST_PROPENSITY:g}.")
    if (values == 1).all():
        raise BadInput(
            f"Every propensity in {table.source} is 1, so it shows nothing of what other choices "
            "would have earned. Use a log whose actions were chosen at random."
        )
    return values


def _rewards(table: Table, numbers: NumberReader, column: int) -> Array:
    values, wrong = numbers.read(column)
    words = table.cells[wrong, column].tolist()
    values[wrong] = [_BOOLEANS.get(word.casefold(), np.nan) for word in words]
    remedy = "Give every row a number, and 0 where nothing was earned."
    _require(table, column, ~np.isnan(values), remedy)
    _require(table, column, abs(values) <= MAX_REWARD, f"The limit is {MAX_REWARD:g}.")
    return values


def _require(table: Table, column: int, holds: Array, remedy: str) -> None:
    if not holds.all():
        raise BadInput(f"{describe(table, int(holds.argmin()), column)}. {remedy}")


def _contexts(table: Table, layout: LogColumns, taken: set[int]) -> Features:
    if layout.context is None:
        # A second outcome, say, was not known before the decision.
        doubles = set(table.find(*USUAL_NAMES["reward"], *USUAL_NAMES["propensity"])) - taken
        chosen = set(range(len(table.names))) - taken - doubles
    else:
        doubles, chosen = set(), {table.column(name) for name in layout.context if name.strip()}
        for column in chosen & taken:
            name = shorten(table.names[column], 60)
            raise BadInput(f"The column '{name}' has a part already. Remove it from --context.")
    ignored = set(map(table.column, layout.ignore))
    named = typed_columns(table, sorted(chosen - ignored), "leave the column out with --ignore")
    features = encode(table.source, named)
    if names := [table.names[column] for column in sorted(doubles - ignored)]:
        features.notes.append(f"Left out, as another outcome or propensity: {listed(names)}.")
    if not features.columns:
        return features._replace(contexts=np.empty((len(table.cells), 0)))
    return features
