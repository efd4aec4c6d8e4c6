"""Shuffle actions for each trial, so that "always the first" cannot win."""

import string
from collections import Counter
from collections.abc import Iterable, Sequence

from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import Noise, generator


def shuffles(seed: int, trials: range, count: int, times: int = 1) -> Array:
    """`(trials, times, count)`: which true action each index stands for."""
    draws = Noise(seed, "shuffle", trials).first(times * count)
    return draws.reshape(len(trials), times, count).argsort(axis=-1)


def labels(seed: int, names: Sequence[str] | None, shuffle: Array) -> tuple[str, ...]:
    """The label of each shuffled action. Unnamed actions get random letters that mean nothing.

    The letters are the same in all trials, so that providers can cache prompts and schemas.
    """
    if names:
        return tuple(names[index] for index in shuffle.tolist())
    letters = string.ascii_uppercase
    pool = list(letters) if len(shuffle) <= 26 else [a + b for a in letters for b in letters]
    if len(shuffle) > len(pool):
        return tuple(str(index + 1) for index in range(len(shuffle)))
    return tuple(sorted(generator(seed, "labels").permutation(pool)[: len(shuffle)].tolist()))


def check_names(names: Iterable[str], what: str) -> None:
    counts = Counter(name.strip().casefold() for name in names)
    if "" in counts:
        raise ValueError(f"every {what} needs a name")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"the {what} '{repeated[0]}' is named twice")
