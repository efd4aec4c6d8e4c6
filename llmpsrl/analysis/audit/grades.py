"""What the audit of any one role comes to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    probe: int
    given: str
    answer: str
    exact: str
    """The exact answer, or why the reply could not be used."""
    kind: Literal["inexact", "other words", "unusable"] = "inexact"


@dataclass(frozen=True)
class Grade:
    """How a role did on the replies that could be read."""

    read: int
    measures: Mapping[str, float]
    summary: str
    """The measures in words."""
    inexact: bool
    """It can be told from the exact role."""
    shortfall: float
    """From 0, for the exact role, to 1, for one that does none of its job."""
    examples: tuple[Example, ...]
    """Its worst answers."""


NOTHING_READ = Grade(0, {}, "Nothing to judge.", False, 0.0, ())
