"""The symbols of a guessing game, and the spelling in which its words are compared."""
# ruff: noqa: RUF001  These letters are the subject.

import unicodedata
from collections.abc import Collection

_TURKISH = frozenset("ıİ")
_TURKISH_SHARE = 0.02
"""A list in another language may hold a few Turkish names."""


def fold(word: str, alphabet: str = "") -> str:
    """Lower case, with one symbol for each letter wherever it stands in a word.

    A capital I is the dotless letter if `alphabet` is Turkish, and a final sigma is a plain one
    unless `alphabet` has it.
    """
    lower_i = "ı" if "ı" in alphabet or "İ" in alphabet else "i"
    word = unicodedata.normalize("NFC", word).replace("İ", "i").replace("I", lower_i)
    word = unicodedata.normalize("NFC", word.replace("Σ", "σ").lower())
    return word if "ς" in alphabet else word.replace("ς", "σ")


def casing(words: Collection[str]) -> str:
    """What `fold` needs to know of the alphabet of these words."""
    turkish = sum(not _TURKISH.isdisjoint(word) for word in words)
    return "ı" if turkish > _TURKISH_SHARE * len(words) else ""


def are_symbols(text: str) -> bool:
    """Whether it has only letters, digits and marks, such as the vowel signs of Devanagari."""
    return text.isalnum() or all(unicodedata.category(each)[0] in "LMN" for each in text)
