"""Lay a report out for a terminal. Letters name the entries, so colour is never needed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from llmpsrl.core.text import printable, shorten
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.render import tables
from llmpsrl.reports.render.chart import Chart, Line
from llmpsrl.reports.render.tables import Row, Sheet, letter

_STYLES = ("blue", "yellow", "green", "magenta", "cyan", "red")
_MOST_COMPARISONS = 30
_SHORT_LABEL = 16
"""Comparisons use letters in place of labels if any is longer."""
_BRIEF = 20
_NARROWEST_PROSE = 12


def render(findings: Findings, width: int) -> Iterator[RenderableType]:
    results = findings.results
    yield Text(printable(tables.heading(findings)), "bold")
    yield from ("", sheet_table(tables.scores(findings), width))
    lines = [
        Line(letter(position), _style(position), result.values.mean(axis=0).cumsum())
        for position, result in enumerate(results)
        if result.trials
    ]
    if lines:
        yield from ("", Chart(f"Mean cumulative {findings.measure}", lines))
    if findings.comparisons:
        yield from ("", *_comparisons(findings, width))
    usage = tables.usage(findings, {each.label: shorten(each.label, _BRIEF) for each in results})
    if usage.rows:
        yield from ("", sheet_table(usage, width))
    if findings.notes:
        yield from ("", note_list(findings.warnings, findings.remarks))


def _style(position: int) -> str:
    return _STYLES[position % len(_STYLES)]


def _comparisons(findings: Findings, width: int) -> Iterator[RenderableType]:
    labels = [result.label for result in findings.results]
    short = max(map(len, labels)) <= _SHORT_LABEL
    names = {label: label if short else letter(i) for i, label in enumerate(labels)}
    sheet = tables.differences(findings, names)
    yield sheet_table(replace(sheet, rows=sheet.rows[:_MOST_COMPARISONS]), width)
    if (more := len(sheet.rows) - _MOST_COMPARISONS) > 0:
        yield Text(f"{more:,} more are in the JSON and HTML reports.")
    yield Text(sheet.caption, "dim")


def sheet_table(sheet: Sheet, width: int) -> Table:
    columns = zip(sheet.headers, *(row.cells for row in sheet.rows), strict=True)
    needed = sum(
        2 + (_NARROWEST_PROSE if number in sheet.prose else max(map(len, cells)))
        for number, cells in enumerate(columns)
    )
    return _columns(sheet) if needed + len(letter(len(sheet.rows))) <= width else _stacked(sheet)


def _stacked(sheet: Sheet) -> Table:
    """For a terminal so narrow that columns would cut numbers short."""
    grid = _marked_list()
    for row in sheet.rows:
        (_, name), *facts = zip(sheet.headers, row.cells, strict=True)
        said = "; ".join(f"{header.lower()} {cell}" for header, cell in facts if cell)
        grid.add_row(_mark(row), Text(printable(f"{name}: {said}")), style=_shade(row))
    return grid


def _columns(sheet: Sheet) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    marked = any(row.entry is not None for row in sheet.rows)
    if marked:
        table.add_column(no_wrap=True)
    for column, header in enumerate(sheet.headers):
        if column in sheet.prose:
            table.add_column(header, overflow="fold")
        else:
            table.add_column(header, justify="right", no_wrap=True)
    for row in sheet.rows:
        first, *others = map(printable, row.cells)
        cells = [Text(f"  {first}" if row.minor else first), *map(Text, others)]
        table.add_row(*[_mark(row)] * marked, *cells, style=_shade(row))
    return table


def _mark(row: Row) -> Text:
    return Text() if row.entry is None else Text(letter(row.entry), f"bold {_style(row.entry)}")


def _shade(row: Row) -> str | None:
    return "dim" if row.minor else None


def _marked_list() -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def note_list(warnings: Iterable[str], remarks: Iterable[str]) -> Table:
    grid = _marked_list()
    for note in warnings:
        grid.add_row(Text("!", "bold yellow"), Text(printable(note)))
    for note in remarks:
        grid.add_row(Text("-"), Text(printable(note)), style="dim")
    return grid
