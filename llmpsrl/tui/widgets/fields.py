"""The parts of a form, and a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, DataTable, Label, OptionList

from llmpsrl.tui.text import MUTED, plain
from llmpsrl.tui.widgets.dialogs import Choice, Choose, describe


class Field(HorizontalGroup):
    DEFAULT_CSS = """
    Field {
        width: 1fr; padding: 0 1;
        & > Label { width: 9; color: $text-muted; }
        & > Input { width: 1fr; background: $panel; }
        & > Input:focus { background: $primary 30%; }
    }
    """

    def __init__(self, label: str, control: Widget) -> None:
        super().__init__(Label(label), control)


class Picker(Button):
    """Shows a value, and opens a dialog to change it."""

    DEFAULT_CSS = """
    Picker.-textual-compact.-style-default {
        width: 1fr; background: $panel; text-style: none;
        text-align: left; content-align: left middle; text-wrap: nowrap; text-overflow: ellipsis;
        &:focus { background: $primary 30%; text-style: bold; }
    }
    """

    class Changed(Message):
        pass

    def __init__(self, value: str, ask: Callable[[str], Choose], id: str) -> None:
        super().__init__(id=id, compact=True)
        self._ask = ask
        self.show(value)

    def show(self, value: str) -> None:
        self.value = value
        self.label = Content.assemble(("▾ ", MUTED), plain(value))

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        pressed.stop()
        self.pick()

    @work(exclusive=True)
    async def pick(self) -> None:
        if value := await self.app.push_screen_wait(self._ask(self.value)):
            self.show(value)
            self.post_message(self.Changed())


class Checklist(OptionList):
    """Choices to tick. Unlike a `SelectionList`'s, its ticks can be seen without colour."""

    DEFAULT_CSS = """
    Checklist {
        width: 1fr; height: 1fr; padding: 0; background: $background; scrollbar-size-vertical: 1;
        text-wrap: nowrap; text-overflow: ellipsis;
        border: round $faint; border-title-color: $foreground; border-title-style: bold;
        border-subtitle-color: $text-muted;
        &:focus { border: round $primary; background-tint: $foreground 0%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "select", "Tick")]

    class Changed(Message):
        pass

    def __init__(self, title: str, hint: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title, self.border_subtitle = title, hint
        self.choices: list[Choice] = []
        self.ticked: list[str] = []

    def offer(self, choices: Sequence[Choice], ticked: Sequence[str]) -> None:
        """What is ticked but not among the choices is added after them."""
        known, self.ticked = {choice.value for choice in choices}, list(dict.fromkeys(ticked))
        self.choices = [*choices, *(Choice(value) for value in self.ticked if value not in known)]
        highlighted = self.highlighted or 0
        with self.prevent(self.OptionHighlighted):
            self.set_options(self._prompts())
            self.highlighted = highlighted

    def _prompts(self) -> list[Content]:
        """Notes are shown whole where there is room, and otherwise only their ✓ or ✗."""
        prompts = describe(self.choices)
        if max((prompt.cell_length for prompt in prompts), default=0) > self.size.width - 5:
            signs = (c.note[:1] if c.note[:1] in "✓✗" else "" for c in self.choices)
            noted = zip(self.choices, signs, strict=True)
            prompts = [p.rstrip() for p in describe([c._replace(note=sign) for c, sign in noted])]
        return [
            Content.styled("[x] ", "bold") + prompt
            if choice.value in self.ticked
            else Content.styled("[ ] ", "dim") + prompt
            for prompt, choice in zip(prompts, self.choices, strict=True)
        ]

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        value = self.choices[selected.option_index].value
        others = [each for each in self.ticked if each != value]
        self.ticked = others if value in self.ticked else [*others, value]
        self.on_resize()
        self.post_message(self.Changed())

    def on_resize(self) -> None:
        for index, prompt in enumerate(self._prompts()):
            self.replace_option_prompt_at_index(index, prompt)


class Table(DataTable[Text]):
    DEFAULT_CSS = "Table { background: $background; scrollbar-size: 1 1; }"

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="css")

    def show(self, columns: Mapping[str, Sequence[Text]], wrap: Mapping[str, int]) -> None:
        """Replace the cells. `wrap` gives the widths of the columns whose text may wrap."""
        cursor, scrolled = self.cursor_row, self.scroll_y
        self.clear(columns=True)
        for name, cells in columns.items():
            # Left to itself, Textual measures a column later. If it draws the table before that,
            # it caches the cells cut to the width of the heading.
            width = wrap.get(name) or max([len(name), *(text.cell_len for text in cells)])
            heading = cell(name, right=any(text.justify == "right" for text in cells))
            self.add_column(heading, width=width)
        for row in zip(*columns.values(), strict=True):
            self.add_row(*row, height=None if wrap else 1)
        self.move_cursor(row=cursor, scroll=False)
        self.scroll_y = scrolled


def cell(text: str, style: str = "", *, right: bool = False) -> Text:
    """A table's cell. A table would read a bare string as markup."""
    return Text(plain(text).plain, style, justify="right" if right else "left", overflow="fold")
