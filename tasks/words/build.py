"""Build Wordle's two word lists from SCOWL (Spell Checker Oriented Word Lists)."""

import argparse
import re
import tomllib
from collections.abc import Set
from pathlib import Path

HERE = Path(__file__).parent
DEBIAN_SCOWL = Path("/usr/share/dict/scowl")
SPELLINGS = ("english", "american")
LEVELS = (10, 20, 35, 40, 50, 55, 60, 70)
SECRET_LEVEL = 35
GUESS_LEVEL = 70

FIVE_LETTERS = re.compile(r"[a-z]{5}")
INFLECTED_ENDING = re.compile(r"([^s]s|ed)$")


def read_words(scowl: Path, max_level: int) -> set[str]:
    """Return SCOWL's five-letter words up to a level. Higher levels hold rarer words."""
    lines: list[str] = []
    for spelling in SPELLINGS:
        for level in LEVELS:
            if level <= max_level:
                # Upstream's files are Latin-1 and Debian's UTF-8. Only ASCII words are kept,
                # so the decoding that accepts every byte serves for both.
                text = (scowl / f"{spelling}-words.{level}").read_text(encoding="latin-1")
                lines += text.split("\n")
    return {line for line in lines if FIVE_LETTERS.fullmatch(line)}


def choose_secrets(words: Set[str]) -> set[str]:
    """Drop plain -s and -ed forms, and words unfit to be the answer."""
    exceptions = tomllib.loads((HERE / "exceptions.toml").read_text(encoding="utf-8"))
    # Looking for a stem instead would mistake "greed" for gree + d and "corps" for corp + s.
    inflected = {word for word in words if INFLECTED_ENDING.search(word)}
    inflected -= set(exceptions["uninflected"])
    return set(words) - inflected - set(exceptions["excluded"])


def write_words(path: Path, words: Set[str]) -> None:
    path.write_text("\n".join(sorted(words)) + "\n", encoding="ascii", newline="\n")
    print(f"{path.name}: {len(words)} words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scowl",
        nargs="?",
        type=Path,
        default=DEBIAN_SCOWL,
        help="the folder of SCOWL's lists (default: %(default)s)",
    )
    scowl = parser.parse_args().scowl
    try:
        common = read_words(scowl, SECRET_LEVEL)
        guesses = read_words(scowl, GUESS_LEVEL)
    except OSError as error:
        parser.error(f"cannot read {error.filename}: install SCOWL, or name its folder")
    write_words(HERE / "secrets.txt", choose_secrets(common))
    write_words(HERE / "guesses.txt", guesses)


if __name__ == "__main__":
    main()
