"""Read lists of words, and of words with their hints, as people save them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import read_text
from llmpsrl.core.text import shorten
from llmpsrl.families.guessing.text import fold
from llmpsrl.families.tables.reader import read_table

_WORD = re.compile(r'[^\s,;|"\ufeff\u200b]+')


def read_words(path: Path, length: int | None) -> list[str]:
    """One word a line, or several between commas, semicolons or spaces. `#` starts a comment."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    words = ((word, n) for n, line in lines for word in _WORD.findall(line.partition("#")[0]))
    return clean_words(words, length, str(path), "line")


def clean_words(
    numbered: Iterable[tuple[str, int]], length: int | None, source: str, unit: str
) -> list[str]:
    """The distinct words, sorted and in lower case. `length` keeps only those of that length."""
    places: dict[str, int] = {}
    for word, number in numbered:
        places.setdefault(fold(word.strip()), number)
    places.pop("", None)
    if not places:
        raise BadInput(f"{source} holds no words.")

    def fault(word: str, reason: str) -> BadInput:
        return BadInput(f"{source}, {unit} {places[word]}: '{shorten(word, 30)}' {reason}.")

    usual = length or Counter(map(len, places)).most_common(1)[0][0]
    words = [word for word in places if len(word) == usual and (word.isalnum() or not length)]
    if length is None and (odd := [word for word in places if len(word) != usual]):
        raise fault(
            odd[0],
            f"has {len(odd[0])} symbols where most have {usual}. Remove it and any other column, "
            f"or set length = {usual} to keep only those",
        )
    if not words:
        raise BadInput(f"{source} holds no word of length {length}.")
    if odd := [word for word in words if not word.isalnum()]:
        raise fault(odd[0], "is not just letters and digits. Remove it")
    numbers = [word for word in words if word.isdigit()]
    if numbers and sum(word.isalpha() for word in words) == len(words) - len(numbers) > 0:
        raise fault(numbers[0], "is a number among words. Keep only the column of words")
    return sorted(words)


def read_hints(path: Path) -> dict[str, list[str]]:
    """The words of each hint, from a table with the columns `word` and `hint`."""
    table = read_table(path, ("word", "secret", "hint"))
    words, hints = table.find("word", "secret"), table.find("hint")
    if len(words) != 1 or not hints:
        raise BadInput(f"{path} has no header row with the columns word and hint.")
    found: dict[str, list[str]] = {}
    for row, (word, hint) in enumerate(table.cells[:, words + hints].tolist()):
        if not (word and hint):
            raise BadInput(f"{table.place(row)} needs a word and a hint. Fill it in, or remove it.")
        found.setdefault(" ".join(hint.split()), []).append(word)
    return found
