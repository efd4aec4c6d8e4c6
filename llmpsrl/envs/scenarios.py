"""Read the scenarios of a simulated task from a table, as a spreadsheet saves it."""

import csv
import io
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import read_text
from llmpsrl.core.options import Options

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_SEPARATORS = ",;\t|"
_QUOTE_IT = "Put quotes around each text, and double the quotes inside it."


class Scenario(Options):
    complaint: Text
    fault: Text
    fix: Text


_COLUMNS = tuple(Scenario.model_fields)


def distinct(scenarios: list[Scenario]) -> list[Scenario]:
    """Each once, and sorted, so that the order of the rows changes no draw."""
    found: dict[tuple[str, ...], Scenario] = {}
    for scenario in scenarios:
        found.setdefault(tuple(text.casefold() for _, text in scenario), scenario)
    return [found[key] for key in sorted(found)]


def read_scenarios(path: Path) -> list[Scenario]:
    """The rows under the header `complaint, fault, fix`, whose line also shows the separator."""
    lines = io.StringIO(read_text(path)).readlines()
    above, separator, header = _find_header(path, lines)
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    scenarios, line = [], above + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and [cell.casefold() for cell in cells] != header:
                scenarios.append(_scenario(f"{path}, line {line}", header, cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{path}, line {line}: {error}. {_QUOTE_IT}") from None
    if not scenarios:
        raise BadInput(f"{path} holds no scenario under its header.")
    return scenarios


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, start=1):
        for separator in _SEPARATORS:
            header = [cell.strip().strip('"').strip().casefold() for cell in line.split(separator)]
            if not set(_COLUMNS) <= set(header):
                continue
            if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                raise BadInput(f"{path}, line {number} has two columns '{twice[0]}'. Keep one.")
            return number, separator, header
    raise BadInput(f"{path} has no header row with the columns {', '.join(_COLUMNS)}.")


def _scenario(place: str, header: list[str], cells: list[str]) -> Scenario:
    last_named = max(index for index, column in enumerate(header) if column)
    if any(cells[last_named + 1 :]):
        raise BadInput(f"{place} has more cells than the header. {_QUOTE_IT}")
    row = dict(zip(header, cells, strict=False))
    if empty := [column for column in _COLUMNS if not row.get(column)]:
        raise BadInput(f"{place}: the {empty[0]} is empty. Fill it in, or remove the row.")
    return Scenario(**{column: row[column] for column in _COLUMNS})
