"""The grade and the verdict that an audit gives each role."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from llmpsrl.reports.billing import Bill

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
    """Whether it differs detectably from the exact role."""
    shortfall: float
    """From 0, for the exact role, to 1, for one that does none of its job."""
    examples: tuple[Example, ...]
    """Its worst answers."""


NOTHING_READ = Grade(0, {}, "Nothing to judge.", False, 0.0, ())
FEWEST_REPLIES = 5
"""The fewest readable replies with which a role is called sound."""
MOST_UNREADABLE = 0.2
"""The largest share of unreadable probes with which a role is called sound."""

RoleVerdict = Literal["sound", "inexact", "unreadable", "untested", "code"]


@dataclass(frozen=True)
class RoleAudit:
    role: str
    played_by: str
    """"model", "code", or words for a mix."""
    grade: Grade
    unanswered: list[Example]
    """Probes with no usable reply, even when asked again."""
    other_words: list[Example]
    """Replies that a run would use, but that cannot be compared with the exact answer."""
    bill: Bill

    @property
    def unreadable(self) -> int:
        return len(self.unanswered) + len(self.other_words)

    @property
    def probes(self) -> int:
        return self.grade.read + self.unreadable

    @property
    def verdict(self) -> RoleVerdict:
        if self.played_by == "code" or (self.probes and not self.bill.calls):
            return "code"
        if self.grade.inexact:
            return "inexact"
        if self.unreadable > MOST_UNREADABLE * self.probes:
            return "unreadable"
        return "sound" if self.grade.read >= FEWEST_REPLIES else "untested"

    @property
    def shortfall(self) -> float:
        """The mean over all probes. An unusable reply counts as 1, and one in other words as 0."""
        lost = self.grade.shortfall * self.grade.read + len(self.unanswered)
        return lost / self.probes if self.probes else 0.0

    @property
    def examples(self) -> list[Example]:
        """A few failures, starting with one of each kind."""
        inexact = self.grade.examples if self.grade.inexact else ()
        kinds = (inexact, self.unanswered, self.other_words)
        ranked = sorted((pair for kind in kinds for pair in enumerate(kind)), key=lambda p: p[0])
        return [example for _, example in ranked[:EXAMPLES]]

    def to_json(self) -> dict[str, Any]:
        return {
            "played_by": self.played_by,
            "verdict": self.verdict,
            "shortfall": self.shortfall,
            "probes": self.probes,
            "read": self.grade.read,
            "no_usable_reply": len(self.unanswered),
            "in_other_words": len(self.other_words),
            **self.grade.measures,
            "calls": self.bill.calls,
            "invalid_replies": self.bill.invalid,
            "examples": [asdict(example) for example in self.examples],
        }
