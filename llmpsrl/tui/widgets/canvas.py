"""A widget that is drawn afresh for the room it has."""

from collections.abc import Callable

from textual.content import Content
from textual.widget import Widget

from llmpsrl.tui.text import lines

Drawing = Callable[[int, int], list[Content]]
"""Lines for a width and a height."""


class Canvas(Widget):
    DEFAULT_CSS = """
    Canvas { height: 1fr; text-wrap: nowrap; text-overflow: clip; content-align-vertical: middle; }
    """
    ALLOW_SELECT = False

    def __init__(self, drawing: Drawing = lambda width, height: [], id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawing = drawing

    def draw(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.refresh()

    def render(self) -> Content:
        return lines(*self._drawing(*self.size))
