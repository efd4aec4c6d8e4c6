"""Close a screen safely, whatever else is under way."""

from typing import TYPE_CHECKING, Any

from textual.await_complete import AwaitComplete
from textual.await_remove import AwaitRemove
from textual.screen import Screen

# Textual takes a class's styles from its first base that is a widget, so at run time use `object`.
if TYPE_CHECKING:
    _Screen = Screen[Any]
else:
    _Screen = object


class ClosesSafely(_Screen):
    """A mixin. List it before a screen's other bases."""

    def dismiss(self, result: Any = None) -> AwaitComplete:
        """Textual closes whichever screen is on top, so a key held down would close the next."""
        return super().dismiss(result) if self.is_active else AwaitComplete()

    def remove(self) -> AwaitRemove:
        """Textual would cancel the workers only after the widgets that they use are gone."""
        self.workers.cancel_node(self)
        return super().remove()
