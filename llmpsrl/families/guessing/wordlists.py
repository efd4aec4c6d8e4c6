"""Read lists of words, and of words with their hints, as people save them."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import read_text
from llmpsrl.core.text import shorten
from llmpsrl.families.guessing.spelling import are_symbols, fold
from llmpsrl.families.tables.reader import read_table

_SEPARATOR = re.compile(r'[\t,;|"“”\[\]\ufeff\u200b]')
_QUOTED = re.compile(r"^['\u2018](.*)['’]$")
_WITHIN_WORDS = re.compile(r"[\s'’.&\u200c\u200d-]")
"""What a dictionary's entries hold besides symbols, as in `Abe's` and `ice cream`."""


@dataclass(frozen=True)
class WordList:
    """Words as they were written."""

    source: str
    unit: str
    places: dict[str, int]
    """The number of the line or item at which each word first comes."""

    def cleaned(self, length: int | None, alphabet: str) -> tuple[list[str], int]:
        """The distinct words, folded and sorted, and how many `length` left out."""
        written: dict[str, str] = {}
        for word in self.places:
            written.setdefault(fold(word.strip(), alphabet), word)
        written.pop("", None)
        if not written:
            raise BadInput(f"{self.source} holds no words.")

        def fault(word: str, reason: str) -> BadInput:
            place = f"{self.source}, {self.unit} {self.places[written[word]]}"
            return BadInput(f"{place}: '{shorten(word, 30)}' {reason}.")

        others = [word for word in written if not are_symbols(word)]
        if odd := [w for w in others if not (length and are_symbols(_WITHIN_WORDS.sub("", w)))]:
            raise fault(odd[0], "is not just letters and digits. Keep only the words")
        numbers = [word for word in written if word.isdigit()]
        lettered = sum(not any(map(str.isdigit, word)) for word in written) if numbers else 0
        if lettered == len(written) - len(numbers) > 0:
            raise fault(numbers[0], "is a number among words. Keep only the column of words")
        usual = length or Counter(map(len, written)).most_common(1)[0][0]
        if length is None and (odd := [word for word in written if len(word) != usual]):
            raise fault(
                odd[0],
                f"has {len(odd[0])} symbols where most have {usual}. Remove it and any other "
                f"column, or set length = {usual} to keep only those",
            )
        words = sorted(word for word in written.keys() - others if len(word) == usual)
        if not words:
            raise BadInput(f"{self.source} holds no word of length {length}.")
        return words, len(written) - len(words)


def listed_words(source: str, words: object) -> WordList:
    """A list from a task file, or one word alone."""
    places: dict[str, int] = {}
    for number, word in enumerate(words if isinstance(words, list) else [words], start=1):
        places.setdefault(str(word), number)
    return WordList(source, "item", places)


def read_words(path: Path) -> WordList:
    """One word a line, or several between commas, semicolons or spaces. `#` starts a comment."""
    lines = [line.partition("#")[0].strip() for line in read_text(path).split("\n")]
    # Among lines of one word, a line with spaces is a title or a phrase, and not several words.
    spaced = 2 * sum(len(line.split()) > 1 for line in lines) >= sum(map(bool, lines))
    places: dict[str, int] = {}
    for number, line in enumerate(lines, start=1):
        for cell in _SEPARATOR.split(line):
            for word in cell.split() if spaced else [cell.strip()]:
                places.setdefault(_QUOTED.sub(r"\1", word), number)
    return WordList(str(path), "line", places)


def read_hints(path: Path) -> dict[str, list[str]]:
    """The words of each hint, from a table with the columns `word` and `hint`."""
    table = read_table(path, ("word", "secret", "hint"))
    words, hints = table.find("word", "secret"), table.find("hint")
    if len(words) != 1 or len(hints) != 1:
        raise BadInput(f"{path} has no header row with the columns word and hint.")
    found: dict[str, list[str]] = {}
    for row, (word, hint) in enumerate(table.cells[:, words + hints].tolist()):
        if not (word and hint):
            raise BadInput(f"{table.place(row)} needs a word and a hint. Fill it in, or remove it.")
        found.setdefault(" ".join(hint.split()), []).append(word)
    return found
