"""Show a belief with what its last update changed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

from textual.content import Content

from llmpsrl.tui.text import GOOD, MUTED, lines, plain

_ADDED = f"bold {GOOD}"
_TOKEN = re.compile(r'\s*(?:"\w+"|\d+\.\d+|\w+|\S)|\s+')
_ALIKE = 0.4
_FEWEST_DROPPED_WORDS = 3
# Comparing takes quadratic time. Past these, lines are paired in order, or count as wholly new.
_MOST_PAIRS = 150
_MOST_TOKENS = 400
_MOST_LINES = 500


def mark_changes(old: str | None, new: str) -> Content:
    """The new text, with + before each line that changed, and then − before what was dropped."""
    shown = plain(new)
    if old is None or shown.plain.count("\n") > _MOST_LINES:
        return shown
    before, after = plain(old).plain.split("\n"), shown.plain.split("\n")
    kept = {*before} & {*after} | {""}
    gone = [line for line in before if line not in kept]
    origins = _pair(gone, [line for line in after if line not in kept])
    dropped = [line for line in gone if line not in origins.values()]
    marked = []
    for line in after:
        if line in kept:
            marked.append(Content(f"  {line}"))
            continue
        tokens, was = _TOKEN.findall(line), _TOKEN.findall(origins.get(line, ""))
        parts = [("+ ", _ADDED)]
        for kind, i, j, k, m in _match(origins.get(line, ""), line).get_opcodes():
            parts.append(("".join(tokens[k:m]), "" if kind == "equal" else _ADDED))
            lost = "".join(was[i:j]).strip()
            if kind != "equal" and len(re.findall(r"\w+", lost)) >= _FEWEST_DROPPED_WORDS:
                dropped.append(lost)
        marked.append(Content.assemble(*parts))
    return lines(*marked, *(Content.styled(f"− {text}", f"italic {MUTED}") for text in dropped))


def _match(old: str, new: str) -> SequenceMatcher[str]:
    before, after = ([token.strip() for token in _TOKEN.findall(text)] for text in (old, new))
    comparable = max(len(before), len(after)) <= _MOST_TOKENS
    return SequenceMatcher(None, before if comparable else [], after, autojunk=False)


def _pair(gone: Sequence[str], fresh: Sequence[str]) -> dict[str, str]:
    """For each new line, the old one that it is a rewrite of, if any."""
    few = len(gone) * len(fresh) <= _MOST_PAIRS
    pairs = product(gone, fresh) if few else zip(gone, fresh, strict=False)
    origins: dict[str, str] = {}
    for likeness, old, new in sorted(((_match(*p).ratio(), *p) for p in pairs), reverse=True):
        if likeness > _ALIKE and new not in origins and old not in origins.values():
            origins[new] = old
    return origins
