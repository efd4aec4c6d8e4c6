"""The first frame. It imports only Textual, so it can be shown while the rest is loading."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from llmpsrl.tui.boards.tiles import draw_invitation
from llmpsrl.tui.screens.page import SectionBar
from llmpsrl.tui.text import KEY, MUTED, lines
from llmpsrl.tui.widgets.panels import Canvas

_LOOP = Content.from_markup(
    f"""[b]Watch an agent explore like a Bayesian[/]

[{KEY}]sampler[/]  draws a hypothesis
[{KEY}]planner[/]  acts as if it were true
[{KEY}]updater[/]  rewrites the belief
"""
)


class Welcome(Horizontal):
    DEFAULT_CSS = """
    Welcome { height: 1fr; align-horizontal: center; }
    Welcome > Canvas { width: 48%; max-width: 66; padding: 0 1; }
    Welcome > VerticalScroll { max-width: 60; align-vertical: middle; scrollbar-size: 1 1; }
    Welcome Static { padding: 0 1; }
    """

    def __init__(self, game: Content) -> None:
        text = VerticalScroll(Static(lines(_LOOP, game)), can_focus=False)
        super().__init__(Canvas(draw_invitation), text)

    def offer(self, game: Content) -> None:
        self.query_one(Static).update(lines(_LOOP, game))


class FirstFrame(Screen[None]):
    DEFAULT_CSS = "FirstFrame > Welcome { margin-bottom: 2; }"

    def __init__(self) -> None:
        super().__init__()
        self.early_keys: list[str] = []

    def compose(self) -> ComposeResult:
        yield SectionBar("play")
        yield Welcome(Content.styled("Loading…" + "\n" * 8, MUTED))

    def on_key(self, key: events.Key) -> None:
        if key.key not in ("q", "ctrl+c"):
            key.stop()
            self.early_keys.append(key.key)
