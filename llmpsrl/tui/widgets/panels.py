"""The two widgets that show content: a panel of text that scrolls, and a canvas."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from llmpsrl.tui.text import lines

Drawing = Callable[[int, int], list[Content]]
"""Lines for a width and a height."""


class Panel(VerticalScroll, inherit_bindings=False):
    DEFAULT_CSS = """
    Panel {
        border-top: solid $faint;
        border-title-color: $foreground;
        scrollbar-size-vertical: 1;
        &:focus { background: $surface; }
        &.-working { border-top: heavy $primary; }
    }
    Screen.-tall.-wide Panel {
        border: round $faint;
        padding: 0 1;
        &.-working { border: heavy $primary; }
    }
    """
    SCOPED_CSS = False
    # Left and right are not bound, so that the screen gets them.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll_up", show=False),
        Binding("down", "scroll_down", show=False),
        Binding("pageup", "page_up", show=False),
        Binding("pagedown", "page_down", show=False),
    ]

    def __init__(self, title: str = "", id: str | None = None, body: Widget | None = None) -> None:
        """`body` takes the place of the text."""
        super().__init__(id=id)
        self._static = Static()
        self._body = body or self._static
        self._text = Content()
        self._title = Content()
        self.retitle(Content.styled(title, "bold"))

    def compose(self) -> ComposeResult:
        yield self._body

    def retitle(self, title: Content) -> None:
        if not title.is_same(self._title):
            self.border_title = self._title = title

    def show(self, text: Content) -> bool:
        """Return whether the text changed."""
        if text.is_same(self._text):
            return False
        self._text = text
        self._static.update(text)
        return True

    def scroll_to_line(self, number: int) -> None:
        """Bring a line of the text into view, however the lines above it wrap."""
        if not self.is_attached:
            return
        width = max(1, self.scrollable_content_region.width)
        above = sum(len(line.wrap(width)) for line in self._text.split("\n")[:number])
        in_view = above < self.scrollable_content_region.height - 1
        self.scroll_to(y=0 if in_view else above - 1, animate=False)


class Canvas(Widget):
    """Draws its content again for whatever size it has."""

    DEFAULT_CSS = """
    Canvas { height: 1fr; text-wrap: nowrap; text-overflow: clip; content-align-vertical: middle; }
    """
    ALLOW_SELECT = False

    def __init__(self, drawing: Drawing = lambda width, height: [], id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawing = drawing

    def draw(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.refresh(layout=self.styles.is_auto_height)

    def render(self) -> Content:
        return lines(*self._drawing(*self.size))
