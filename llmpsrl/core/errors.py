"""The errors that users see. Each message names the cause and the remedy."""

import difflib
from collections.abc import Callable, Iterable


class LlmpsrlError(Exception):
    """An error that is shown as a sentence or two, with no traceback."""


class BadInput(LlmpsrlError, ValueError):
    """A name, setting or file is wrong. Exit status 2."""


def flag_of(option: str) -> str:
    return f"--{option.replace('_', '-')}"


class Stopped(LlmpsrlError):
    """Trials cannot continue. Nothing is scored, and the run can be resumed. Exit status 3."""

    def __init__(self, cause: str, **needs: float) -> None:
        super().__init__(cause)
        self.needs = needs
        """The least that a limit, such as `max_cost`, must be for the next call."""

    def with_remedy(self, setting: Callable[[str], str] = flag_of) -> str:
        """The cause and what to do. `setting` gives the syntax that sets a named limit."""
        return " ".join([str(self), *(f"Raise it with {setting(limit)}." for limit in self.needs)])


class CodeError(Stopped):
    """A user's Python raised an exception, or broke its contract."""

    def with_remedy(self, setting: Callable[[str], str] = flag_of) -> str:
        return f"{self} Fix the error in your code."


class InvalidReply(ValueError):
    """A reply cannot be used. The message is the reason that the model is given."""


class NoAnswer(Exception):
    """A role gave no usable reply, even when asked again."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists them."""
    names = list(valid)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    if not names:
        return "None is accepted here."
    more = ", ..." if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."


def missing_extra(feature: str, extra: str) -> BadInput:
    return BadInput(
        f"{feature} needs the extra '{extra}'. "
        f'Install it from the llmpsrl folder with: pip install ".[{extra}]"'
    )
