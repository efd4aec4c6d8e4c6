"""What every full screen has: the bar of sections, a status line, a footer of keys and help."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.keys import format_key
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Footer, Static

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.tui.text import BAD, KEY, MUTED, lines, plain
from llmpsrl.tui.widgets.closing import ClosesSafely

if TYPE_CHECKING:
    from llmpsrl.tui.state.background_run import BackgroundRun

SECTIONS = {
    "play": ("play.PlayScreen", "Watch a single game"),
    "compare": ("setup.SetupScreen", "Set up and watch a comparison"),
    "runs": ("runs.RunsScreen", "List, replay and resume past runs"),
    "prompts": ("prompts.PromptsScreen", "Edit a role's prompt and try it"),
}
"""Each section's first screen, as `module.Class`, and its line of help."""
_TEXTUAL_KEYS = (
    Binding("ctrl+p", "", tooltip="Search these commands"),
    Binding("tab", "", tooltip="Move between panels; arrows or the wheel scroll them"),
)
_BRAND = " llmpsrl "


class Shell(Protocol):
    """What a screen may use of the application."""

    pace: float
    started_runs: "list[BackgroundRun]"

    def started_run(self, folder: Path) -> "BackgroundRun | None": ...

    async def replay(self, folder: Path, *, playing: bool = False) -> None: ...

    async def section(self, name: str) -> Any: ...


def documented(owner: App[Any] | Screen[Any]) -> list[Binding]:
    return [each for each in owner.BINDINGS if isinstance(each, Binding) and each.tooltip]


def _key_line(binding: Binding) -> Content:
    keys = " ".join(map(format_key, binding.key.split(",")))
    return Content.assemble((f"{keys:<14}", KEY), binding.tooltip)


class SectionBar(Widget):
    DEFAULT_CSS = "SectionBar { dock: top; height: 1; background: $surface; text-wrap: nowrap; }"
    ALLOW_SELECT = False

    def __init__(self, section: str) -> None:
        super().__init__()
        self._section = section
        self._badge = Content()
        self._tabs = {name: f" {n} {name.title()} " for n, name in enumerate(SECTIONS, 1)}

    def show_badge(self, badge: Content) -> None:
        self._badge = badge
        self.refresh()

    def render(self) -> Content:
        tabs = (
            (text, "bold reverse $primary" if name == self._section else MUTED)
            for name, text in self._tabs.items()
        )
        left = Content.assemble((_BRAND, "bold"), *tabs)
        room = max(1, self.size.width - left.cell_length - 1)
        return left + self._badge.truncate(room, ellipsis=True).right(room)

    def on_click(self, click: events.Click) -> None:
        x = click.x - len(_BRAND)
        for name, text in self._tabs.items():
            if 0 <= x < len(text):
                self.app.call_later(self.app.run_action, f"section('{name}')")
            x -= len(text)


class Page(ClosesSafely, Screen[None]):
    DEFAULT_CSS = """
    Page > #status { height: auto; max-height: 5; padding: 0 1; }
    Page.-wide > Footer FooterKey.-compact { margin: 0 1; }
    """
    ABOUT = ""
    """The start of the help text, as markup. ¶ begins a paragraph."""

    @property
    def shell(self) -> Shell:
        return cast(Shell, self.app)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield SectionBar(self.app.current_mode if self.app.current_mode in SECTIONS else "play")
        yield from self.body()
        yield Static(id="status")
        yield Footer(compact=True, show_command_palette=False)

    def help_text(self) -> Content:
        return lines(
            Content.from_markup(" ".join(self.ABOUT.split()).replace(" ¶ ", "\n\n")),
            Content.styled("\nOn this screen", "bold"),
            *map(_key_line, documented(self)),
            Content.styled("\nEverywhere", "bold"),
            *map(_key_line, (*documented(self.app), *_TEXTUAL_KEYS)),
        )

    def unsaved(self) -> list[str]:
        """What quitting would lose."""
        return []

    def take_early_keys(self, keys: list[str]) -> None:
        """Act on what was pressed while this screen was loading."""
        for key in keys:
            self.app.simulate_key(key)

    def action_focus_on(self, name: str) -> None:
        self.set_focus(self.get_widget_by_id(name))

    def say(self, status: Content) -> None:
        line = self.query_one("#status", Static)
        if not (isinstance(line.content, Content) and line.content.is_same(status)):
            line.update(status)

    def show_error(self, error: Exception | str) -> None:
        self.say(plain(f"✗ {error}", BAD))

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except LlmpsrlError as error:
            self.notify(str(error), severity="error", timeout=10)

    def show_badge(self, badge: Content) -> None:
        self.query_one(SectionBar).show_badge(badge)
