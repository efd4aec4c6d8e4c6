"""Places to type. Whatever is pasted into them loses its control characters."""

from textual.widgets import Input, TextArea
from textual.widgets.text_area import Edit, EditResult

from llmpsrl.core.text import printable


class LineEditor(Input):
    def validate_value(self, value: str) -> str:
        return printable(value)


class TextEditor(TextArea):
    def edit(self, edit: Edit) -> EditResult:
        edit.text = printable(edit.text.replace("\r\n", "\n").replace("\r", "\n"))
        return super().edit(edit)
