"""Build Wordle's word lists from SCOWL (Spell Checker Oriented Word Lists) and WordNet."""

import argparse
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Set
from pathlib import Path

HERE = Path(__file__).parent
DEBIAN_SCOWL = Path("/usr/share/dict/scowl")
DEBIAN_WORDNET = Path("/usr/share/wordnet")
SECRET_LISTS = ("english-words", "american-words")
GUESS_LISTS = (*SECRET_LISTS, "variant_1-words", "variant_2-words")
SECRET_LEVEL = 35
GUESS_LEVEL = 70

# By the number of WordNet's lexicographer file.
THEMES = {
    "05": "The secret is an animal.",
    "08": "The secret is a part of the body.",
    "13": "The secret is something to eat or drink.",
    "17": "The secret is a natural feature of the land, sea or sky.",
    "18": "The secret is a kind of person.",
    "20": "The secret is a plant.",
    "27": "The secret is a material or substance.",
}

FIVE_LETTERS = re.compile(r"[a-z]{5}")
INFLECTED_ENDING = re.compile(r"([^s]s|ed)$")
EXCEPTIONS = tomllib.loads((HERE / "exceptions.toml").read_text(encoding="utf-8"))


def read_scowl(scowl: Path, lists: Iterable[str], max_level: int) -> set[str]:
    """SCOWL's words up to a level. Higher levels hold rarer words."""
    files = (file for name in lists for file in scowl.glob(f"{name}.*"))
    wanted = (file for file in files if int(file.suffix[1:]) <= max_level)
    return {word for file in wanted for word in file.read_text(encoding="utf-8").split()}


def five_letters(words: Iterable[str]) -> set[str]:
    return set(filter(FIVE_LETTERS.fullmatch, words))


def without_accents(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def choose_secrets(words: Set[str]) -> set[str]:
    """Drop plain -s and -ed forms, and words unfit to be the answer."""
    # Looking for a stem instead would mistake "greed" for gree + d and "corps" for corp + s.
    inflected = {word for word in words if INFLECTED_ENDING.search(word)}
    inflected -= set(EXCEPTIONS["uninflected"])
    return set(words) - inflected - set(EXCEPTIONS["excluded"])


def themes_of(wordnet: Path, words: Set[str]) -> dict[str, str]:
    """The theme of each word's first sense as a noun, unless it is seldom used as a noun."""

    def rows(name: str) -> list[list[str]]:
        lines = (wordnet / name).read_text(encoding="utf-8").splitlines()
        return [line.split() for line in lines if not line.startswith(" ")]

    uses = {word: dict.fromkeys("12345", 0) for word in words}
    for key, _, count in rows("cntlist.rev"):
        word, _, sense = key.partition("%")
        if word in uses:
            uses[word][sense[0]] += int(count)
    # A row of `data.noun` has its offset, its file, "n", a count, and then its words in turn.
    senses = {row[0]: (row[1], row[4 : 4 + 2 * int(row[3], 16) : 2]) for row in rows("data.noun")}
    themes = {}
    for word, _, count, *rest in rows("index.noun"):
        if word in words and uses[word]["1"] == max(uses[word].values()):
            file, spellings = senses[rest[-int(count)]]
            # A first sense that has only a capital letter is a name, such as Frost the poet.
            if file in THEMES and word in spellings:
                themes[word] = THEMES[file]
    return themes


def write_lines(name: str, lines: list[str]) -> None:
    (HERE / name).write_text("\n".join(lines) + "\n", encoding="ascii", newline="\n")
    print(f"{name}: {len(lines)} lines")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scowl", type=Path, default=DEBIAN_SCOWL, help="its folder, in UTF-8")
    parser.add_argument("--wordnet", type=Path, default=DEBIAN_WORDNET, help="its folder")
    folders = parser.parse_args()
    secrets = choose_secrets(five_letters(read_scowl(folders.scowl, SECRET_LISTS, SECRET_LEVEL)))
    if not (secrets and (folders.wordnet / "data.noun").is_file()):
        parser.error("install SCOWL and WordNet, or name their folders")
    guesses = five_letters(
        map(without_accents, read_scowl(folders.scowl, GUESS_LISTS, GUESS_LEVEL))
    )
    themes = sorted(
        (hint, word)
        for word, hint in themes_of(folders.wordnet, secrets - set(EXCEPTIONS["unthemed"])).items()
    )
    write_lines("secrets.txt", sorted(secrets))
    write_lines("guesses.txt", sorted(guesses | set(EXCEPTIONS["allowed"])))
    write_lines("themes.csv", ["word,hint", *(f'{word},"{hint}"' for hint, word in themes)])


if __name__ == "__main__":
    main()
