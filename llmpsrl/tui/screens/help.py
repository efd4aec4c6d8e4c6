"""The help screen, written from the same bindings that the keys and the palette use."""

from textual.binding import Binding
from textual.content import Content
from textual.keys import format_key

from llmpsrl.tui.screens.page import Page, documented
from llmpsrl.tui.text import KEY, lines
from llmpsrl.tui.widgets.dialogs import Read

_ALSO = (
    Binding("ctrl+p", "", tooltip="Search these commands"),
    Binding("tab", "", tooltip="Move between panels; arrows or the wheel scroll them"),
)


def help_dialog(page: Page) -> Read:
    text = lines(
        Content.from_markup(" ".join(page.ABOUT.split()).replace(" ¶ ", "\n\n")),
        Content.styled("\nOn this screen", "bold"),
        *map(_key_line, documented(page)),
        Content.styled("\nEverywhere", "bold"),
        *map(_key_line, (*documented(page.app), *_ALSO)),
    )
    return Read("Help", text)


def _key_line(binding: Binding) -> Content:
    keys = " ".join(map(format_key, binding.key.split(",")))
    return Content.assemble((f"{keys:<14}", KEY), binding.tooltip)
