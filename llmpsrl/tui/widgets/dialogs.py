"""Dialogs over the current screen, which escape always cancels, and their text fields.

The fields remove control characters from whatever is pasted into them.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static, TextArea
from textual.widgets.option_list import Option
from textual.widgets.text_area import Edit, EditResult

from llmpsrl.core.errors import LlmpsrlError
from llmpsrl.core.text import printable
from llmpsrl.tui.background import off_loop
from llmpsrl.tui.text import BAD, MUTED, plain
from llmpsrl.tui.widgets.closing import ClosesSafely

T = TypeVar("T")
Check = Callable[[str], object]
"""Runs off the event loop, and raises `LlmpsrlError` to keep the dialog open with its message."""


class LineEditor(Input):
    def validate_value(self, value: str) -> str:
        return printable(value)


class TextEditor(TextArea):
    def edit(self, edit: Edit) -> EditResult:
        edit.text = printable(edit.text.replace("\r\n", "\n").replace("\r", "\n"))
        return super().edit(edit)


class Dialog(ClosesSafely, ModalScreen[T | None]):
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        & > Vertical {
            width: 94%; max-width: 100; height: auto; max-height: 100%;
            padding: 0 1; background: $surface;
            border: round $primary; border-title-style: bold; border-subtitle-color: $text-muted;
        }
        OptionList, VerticalScroll { height: auto; max-height: 13; scrollbar-size-vertical: 1; }
        &.-tall OptionList { max-height: 24; }
        OptionList { background: $surface; text-wrap: nowrap; text-overflow: ellipsis; }
        Input { margin-top: 1; background: $panel; }
        TextArea { height: 14; scrollbar-size-vertical: 1; }
        #fault { min-height: 2; }
        #buttons { align-horizontal: right; }
        Button { margin-left: 2; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel"),
        Binding("ctrl+c", "app.quit"),
    ]
    HINT = "enter accepts · esc cancels"
    ACCEPT: str | None = None
    """The label of a button that does what `action_accept` does."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = plain(self._heading), self.HINT
            yield from self.body()
            yield Static(id="fault")
            with HorizontalGroup(id="buttons"):
                if self.ACCEPT:
                    yield Button(self.ACCEPT, "primary", action="screen.accept", compact=True)
                label = "Cancel" if self.ACCEPT else "Close"
                yield Button(label, action="screen.cancel", compact=True)

    def action_cancel(self) -> None:
        self.dismiss(None)

    @work(exclusive=True)
    async def submit(self: "Dialog[str]", text: str, check: Check) -> None:
        """Close with the text, or stay open and show what the check finds wrong with it."""
        try:
            await off_loop(check, text)
        except LlmpsrlError as error:
            self.query_one("#fault", Static).update(plain(f"✗ {error}", BAD))
        else:
            self.dismiss(text)


class Palette(ClosesSafely, CommandPalette):
    pass


class Choice(NamedTuple):
    value: str
    note: str = ""
    label: str | None = None


def describe(choices: Sequence[Choice]) -> list[Content]:
    """One line a choice, with the notes in a column."""
    labels = [choice.label or choice.value for choice in choices]
    width = min(36, max(map(len, labels), default=0))
    return [
        plain(label.ljust(width)) + plain(f"  {choice.note}", "dim")
        for label, choice in zip(labels, choices, strict=True)
    ]


class Choose(Dialog[str]):
    """Pick from a list, or type something else."""

    ACCEPT = "OK"

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice] = (),
        *,
        other: str,
        check: Check = str,
        current: str = "",
        advice: str = "",
    ) -> None:
        super().__init__(title)
        self._choices, self._other, self._check = choices, other, check
        self._current, self._advice = current, advice

    def body(self) -> ComposeResult:
        values = [choice.value for choice in self._choices]
        if self._advice:
            yield Static(plain(self._advice + "\n" * bool(values), MUTED))
        if values:
            options = OptionList(*map(Option, describe(self._choices)), compact=True)
            options.highlighted = values.index(self._current) if self._current in values else 0
            yield options
        typed = "" if self._current in values else printable(self._current)
        yield LineEditor(typed, placeholder=self._other, compact=True)

    def on_key(self, key: events.Key) -> None:
        """Typing goes to the field, wherever the focus is."""
        if key.is_printable and key.character:
            key.stop()
            field = self.query_one(Input)
            if self.focused is not field:
                field.select_on_focus, field.value = False, ""
                self.set_focus(field)
            field.insert_text_at_cursor(key.character)

    @on(OptionList.OptionHighlighted)
    def _explain(self, moved: OptionList.OptionHighlighted) -> None:
        """Give the note in full where its line may have been cut short."""
        lines = describe(self._choices)
        cut = max(line.cell_length for line in lines) > min(0.94 * self.app.size.width, 100) - 5
        note = self._choices[moved.option_index].note if cut else ""
        self.query_one("#fault", Static).update(plain(note, MUTED))

    @on(OptionList.OptionSelected)
    def _picked(self, picked: OptionList.OptionSelected) -> None:
        self.submit(self._choices[picked.option_index].value, self._check)

    @on(Input.Submitted)
    def action_accept(self) -> None:
        typed = self.query_one(Input).value.strip()
        if typed or not self._choices:
            self.submit(typed, self._check)
        else:
            self.query_one(OptionList).action_select()


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "accept"), Binding("n", "cancel")]
    HINT = "y yes · n no"
    ACCEPT = "Yes"
    AUTO_FOCUS = "#buttons Button:last-child"

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title)
        self._question = question

    def body(self) -> ComposeResult:
        yield Static(plain(self._question))

    def action_accept(self) -> None:
        self.dismiss(True)


class EditText(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "accept")]
    HINT = "ctrl+s applies · esc cancels"
    ACCEPT = "Apply"

    def __init__(self, title: str, advice: str, text: str, apply: Check) -> None:
        super().__init__(title)
        self._advice, self._text, self._apply = advice, text, apply

    def body(self) -> ComposeResult:
        yield Static(plain(self._advice, MUTED))
        yield TextEditor(printable(self._text), compact=True)

    def action_accept(self) -> None:
        text = self.query_one(TextArea).text
        if text == printable(self._text):
            self.dismiss(text)
        else:
            self.submit(text, self._apply)


class Read(Dialog[None]):
    DEFAULT_CSS = """
    Read > Vertical > VerticalScroll { max-height: 19; }
    Read.-tall > Vertical > VerticalScroll { max-height: 32; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter,question_mark,f1", "cancel")]
    HINT = "↑↓ scroll · esc closes"

    def __init__(self, title: str, text: Content) -> None:
        super().__init__(title)
        self._text = text

    def body(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self._text)
