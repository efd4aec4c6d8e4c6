import itertools
import string

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.bayes.constraints import Constraints, Spelling

LETTERS = Spelling(string.ascii_lowercase, 5, distinct=True)
STRINGS = list(map("".join, itertools.product("abcde", repeat=4)))
strings = st.sampled_from(STRINGS)
quick = settings(derandomize=True, max_examples=25, deadline=None)


def marks(secret, guess):
    """Wordle's rule, written slowly."""
    left = [s for s, g in zip(secret, guess, strict=True) if s != g]
    result = []
    for s, g in zip(secret, guess, strict=True):
        result.append(2 if s == g else int(g in left))
        if result[-1] == 1:
            left.remove(g)
    return result


def tally(secret, guess):
    return marks(secret, guess).count(2), marks(secret, guess).count(1)


def learnt(secret, guesses):
    known = Constraints()
    for guess in guesses:
        known.learn(guess, marks(secret, guess))
    return known


@quick
@given(strings, st.lists(strings, max_size=3))
def test_marks_allow_exactly_the_strings_that_would_give_them(secret, guesses):
    same = [s for s in STRINGS if all(marks(s, g) == marks(secret, g) for g in guesses)]
    known = learnt(secret, guesses[:1]) | learnt(secret, guesses[1:])
    assert np.array(STRINGS)[known.allows(np.array(STRINGS))].tolist() == same


@quick
@given(strings, st.lists(strings, max_size=3))
def test_tallies_allow_exactly_the_strings_that_would_give_them(secret, guesses):
    same = [s for s in STRINGS if all(tally(s, g) == tally(secret, g) for g in guesses)]
    known = Constraints(overlaps={guess: tally(secret, guess) for guess in guesses})
    assert np.array(STRINGS)[known.allows(np.array(STRINGS))].tolist() == same
    assert not known.is_contradictory(Spelling("abcde", 4))


def test_each_broken_constraint_counts_once():
    known = Constraints(at={0: "a"}, at_most={"b": 0}, at_least={"c": 1})
    assert known.broken(np.array(["acdd", "abcd", "dddd", "bbbb"])).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "known",
    [
        Constraints(at={0: "a"}, at_most={"a": 0}),
        Constraints(at_least=dict.fromkeys("abcdef", 1)),
        Constraints(at_least={"a": 2}, at_most={"a": 1}),
    ],
)
def test_constraints_that_nothing_meets_are_contradictory(known):
    assert known.is_contradictory(LETTERS)
