"""Build the table of `things` from the ratings and categories of the THINGS database."""

import argparse
import csv
import random
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).parent
ITEMS = 100

# People rated these from 1 to 7. A mean between the two bounds is no clear answer.
CLEAR_NO, CLEAR_YES = 3.0, 5.0
RATED = {
    "manmade": "Is it man-made?",
    "moves": "Does it move?",
    "hold": "Can you hold it in one hand?",
}
LARGE = "Is it bigger than a microwave oven?"
SIZE_MARGIN = 15
CATEGORIES = {
    "animal": "Is it an animal?",
    "mammal": "Is it a mammal?",
    "bird": "Is it a bird?",
    "insect": "Is it an insect?",
    "sea animal": "Is it a sea animal?",
    "farm animal": "Is it a farm animal?",
    "food": "Is it a food?",
    "fruit": "Is it a fruit?",
    "vegetable": "Is it a vegetable?",
    "dessert": "Is it a dessert?",
    "drink": "Is it a drink?",
    "seafood": "Is it seafood?",
    "breakfast food": "Is it a breakfast food?",
    "condiment": "Is it a condiment?",
    "clothing": "Is it clothing?",
    "footwear": "Is it footwear?",
    "headwear": "Is it worn on the head?",
    "jewelry": "Is it jewelry?",
    "vehicle": "Is it a vehicle?",
    "watercraft": "Is it a watercraft?",
    "part of car": "Is it a part of a car?",
    "furniture": "Is it furniture?",
    "container": "Is it a container?",
    "electronic device": "Is it an electronic device?",
    "home appliance": "Is it a home appliance?",
    "kitchen tool": "Is it a kitchen tool?",
    "garden tool": "Is it a garden tool?",
    "office supply": "Is it an office supply?",
    "musical instrument": "Is it a musical instrument?",
    "sports equipment": "Is it sports equipment?",
    "medical equipment": "Is it medical equipment?",
    "personal hygiene item": "Is it used for personal hygiene?",
    "lighting": "Is it used for lighting?",
    "fastener": "Is it a fastener?",
    "weapon": "Is it a weapon?",
    "toy": "Is it a toy?",
    "game": "Is it a game?",
    "candy": "Is it a candy?",
    "body part": "Is it a part of the body?",
    "outerwear": "Is it outerwear?",
    "kitchen appliance": "Is it a kitchen appliance?",
    "safety equipment": "Is it safety equipment?",
}


def read(path: Path, separator: str, key: str) -> dict[str, dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter=separator)
        return {row[key].replace("_", " "): row for row in rows}


def clear_objects(folder: Path) -> Iterator[tuple[str, tuple[bool, ...]]]:
    """Objects that have one meaning, that every rater knew, and whose every fact is clear."""
    ratings = read(folder / "properties.csv", ",", "uniqueID")
    sizes = read(folder / "size.csv", ";", "uniqueID")
    members = read(folder / "categories.tsv", "\t", "Word")
    oven = float(sizes["microwave"]["meanSize"])
    for name in sorted(ratings.keys() & sizes.keys() & members.keys()):
        means = [float(ratings[name][f"{key}_mean"]) for key in RATED]
        larger = float(sizes[name]["meanSize"]) - oven
        groups = [members[name][key] == "1" for key in CATEGORIES]
        clear = abs(larger) > SIZE_MARGIN and not any(CLEAR_NO < m < CLEAR_YES for m in means)
        # A name with two meanings is numbered, as in bat1 and bat2.
        if clear and any(groups) and sizes[name]["N_notKnow"] == "0" and not name[-1].isdigit():
            yield name, (*(mean >= CLEAR_YES for mean in means), larger > 0, *groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="properties.csv, size.csv and categories.tsv")
    objects = list(clear_objects(parser.parse_args().folder))
    rng = random.Random(0)
    rng.shuffle(objects)
    # One object for each set of facts, so that the facts tell all of them apart.
    distinct = {facts: name for name, facts in objects}
    chosen = sorted((distinct[facts], facts) for facts in rng.sample(sorted(distinct), ITEMS))
    with (HERE / "things.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["thing", *RATED.values(), LARGE, *CATEGORIES.values()])
        table.writerows([name, *("yes" if f else "no" for f in facts)] for name, facts in chosen)
    print(f"{ITEMS} of {len(distinct)} sets of facts, from {len(objects)} clear objects")


if __name__ == "__main__":
    main()
