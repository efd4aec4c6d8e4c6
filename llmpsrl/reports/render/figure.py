"""Draw a report's figures. Colours are Okabe and Ito's, and dashes and markers differ too."""

import io
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from llmpsrl.core.protocols import Array
from llmpsrl.core.text import printable, shorten
from llmpsrl.core.version import __version__
from llmpsrl.reports.findings import Findings
from llmpsrl.reports.render import tables
from llmpsrl.reports.results import Result
from llmpsrl.reports.wording import count

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#808080")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (9, 2)))
_MARKERS = "osD^vP"
_INK = "#111112"
_SIZE = (5.5, 3.2)
"""Inches, without the legend: the text width of most one-column papers."""
_MOST_POINTS = 500
_LEGEND_CHARACTERS = 84
_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color", "grid.color"), _INK),
    "text.parse_math": False,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.1,
    "pdf.fonttype": 42,
    "svg.hashsalt": "llmpsrl",
    "savefig.bbox": "tight",
    "savefig.dpi": 300,
}
_SMALL_PRINT: Any = {"va": "top", "fontsize": 5.5, "color": "#555555", "annotation_clip": False}
_DESCRIPTION_KEYS = {".png": "Description", ".svg": "Description", ".pdf": "Subject"}

Draw = Callable[[Axes, Findings], list[tuple[Artist, str]]]
"""Draws on the axes, and gives the legend's items."""


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def expense(findings: Findings) -> tuple[str, Callable[[Result], float | None]]:
    """The cost axis's label and a result's value on it: dollars, or tokens if no cost is known."""
    if any(result.cost_per_trial for result in findings.results):
        return "US dollars a trial", lambda result: result.cost_per_trial
    return "Tokens a trial", lambda result: result.reported_usage.tokens / result.trials


def write_figure(findings: Findings, file: Path) -> None:
    title, origin = printable(tables.heading(findings)), tables.provenance(findings)
    if len(counts := _trial_counts(findings)) == 1:
        title += f" · {count(min(counts), 'trial')}"
    small_print = ["Bands are 95% intervals at each episode.", *findings.warnings, *origin]
    with _drawing(findings, curves) as (figure, axes, legend):
        axes.set_title(shorten(title, 70), loc="left", fontsize=9)
        lines = (textwrap.fill(shorten(line, 500), 120) for line in small_print)
        axes.annotate("\n".join(lines), (0, 0), (3, -3), legend, "offset points", **_SMALL_PRINT)
        metadata = {"Title": title, "Creator": f"llmpsrl {__version__}"}
        metadata[_DESCRIPTION_KEYS[file.suffix]] = printable("\n".join(small_print))
        figure.savefig(file, metadata=metadata)


def inline_svg(findings: Findings, draw: Draw) -> str:
    """An element for a page, whose text and axes take the page's colour."""
    out, no_metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with _drawing(findings, draw, {"svg.fonttype": "none"}) as (figure, _, _):
        figure.savefig(out, format="svg", transparent=True, metadata=no_metadata)
    svg = out.getvalue()
    return svg[svg.index("<svg") :].replace(f": {_INK}", ": currentColor")


def curves(axes: Axes, findings: Findings) -> list[tuple[Artist, str]]:
    episodes = findings.experiment.episodes
    items: list[tuple[Artist, str]] = []
    uneven = len(_trial_counts(findings)) > 1
    shown = np.unique(np.linspace(0, episodes, _MOST_POINTS).round().astype(int))
    for position, result in _reported(findings):
        mean, low, high = (np.append(0, y)[shown] for y in (result.curve.mean, *result.curve.band))
        axes.fill_between(shown, low, high, color=colour(position), alpha=0.17, linewidth=0)
        (line,) = axes.plot(shown, mean, clip_on=False, zorder=3, **_stroke(position))
        items.append((line, f"{result.title}, n = {result.trials:,}" if uneven else result.title))
    axes.set(xlabel="Episode", ylabel=f"Cumulative {findings.measure}", xlim=(0, episodes))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=(1, 2, 5, 10)))
    return items


def against_cost(axes: Axes, findings: Findings) -> list[tuple[Artist, str]]:
    """Plot results against cost. An agent that calls no model is a horizontal line."""
    unit, cost_of = expense(findings)
    items: list[tuple[Artist, str]] = []
    for position, result in _reported(findings):
        mean, ink = result.mean or 0.0, colour(position)
        low, high = result.ci95 or (mean, mean)
        if not result.entry.roles:
            axes.axhspan(low, high, color=ink, alpha=0.12, linewidth=0)
            items.append((axes.axhline(mean, **_stroke(position)), result.title))
        elif (cost := cost_of(result)) is not None:
            axes.vlines(cost, low, high, color=ink)
            marker = _MARKERS[position % len(_MARKERS)]
            (point,) = axes.plot(cost, mean, marker, color=ink, clip_on=False, zorder=3)
            items.append((point, result.title))
    axes.set(xlabel=unit, ylabel=f"Cumulative {findings.measure}")
    axes.set_xlim(0, 1.1 * axes.get_xlim()[1])
    return items


def _reported(findings: Findings) -> Iterator[tuple[int, Result]]:
    return ((position, each) for position, each in enumerate(findings.results) if each.trials)


def _trial_counts(findings: Findings) -> set[int]:
    return {result.trials for _, result in _reported(findings)}


def _stroke(position: int) -> dict[str, Any]:
    return {"color": colour(position), "linestyle": _DASHES[position % len(_DASHES)], "lw": 1.6}


@contextmanager
def _drawing(
    findings: Findings, draw: Draw, settings: dict[str, str] | None = None
) -> Iterator[tuple[Figure, Axes, Artist]]:
    """A drawn figure, its axes and its legend. It does not use or change pyplot's settings."""
    with style.context(["default", _STYLE, settings or {}]):
        figure = Figure(figsize=_SIZE)
        FigureCanvasAgg(figure)
        axes = figure.add_axes((0.1, 0.13, 0.88, 0.8))
        items = draw(axes, findings)
        if axes.dataLim.ymin >= 0:
            axes.set_ylim(bottom=0)
        yield figure, axes, _legend(axes, items or [(Line2D([], [], lw=0), "No trial to show")])


def _legend(axes: Axes, items: Sequence[tuple[Artist, str]]) -> Artist:
    """Put the legend below the axes, where it hides no curve however long it is."""
    labels = [textwrap.fill(label, _LEGEND_CHARACTERS, max_lines=4) for _, label in items]
    widths = np.array([len(label) + 10 for label in labels])
    columns = next(
        (n for n in (4, 3, 2) if n <= len(items) and _width(widths, n) <= _LEGEND_CHARACTERS + 10),
        1,
    )
    legend = axes.legend(
        [handle for handle, _ in items],
        # A label that starts with an underscore would be left out.
        ["label"] * len(items),
        loc="upper left",
        bbox_to_anchor=(-0.09, -0.17),
        ncols=columns,
        handlelength=3,
        borderaxespad=0,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend


def _width(widths: Array, columns: int) -> int:
    return sum(int(column.max()) for column in np.array_split(widths, columns))
