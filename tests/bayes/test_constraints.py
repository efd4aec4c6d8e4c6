import itertools
import re
import string

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.bayes.constraints import Constraints, Spelling
from llmpsrl.bayes.patterns import LONGEST_PATTERN, fitting, pattern, without_repeats
from llmpsrl.llm.providers.wire.schemas import strict_schema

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


def matching(expression):
    return list(filter(re.compile(expression).fullmatch, STRINGS))


@quick
@given(strings, st.lists(strings, max_size=3))
def test_marks_allow_exactly_the_strings_that_would_give_them(secret, guesses):
    same = [s for s in STRINGS if all(marks(s, g) == marks(secret, g) for g in guesses)]
    known = learnt(secret, guesses[:1]) | learnt(secret, guesses[1:])
    assert np.array(STRINGS)[known.allows(np.array(STRINGS))].tolist() == same
    assert matching(pattern(known, Spelling("abcde", 4))) == same


@quick
@given(strings, st.lists(strings, max_size=3), st.booleans())
def test_a_small_pattern_is_exact_for_tallies_and_distinct_symbols(secret, guesses, distinct):
    same = [
        s
        for s in STRINGS
        if all(tally(s, g) == tally(secret, g) for g in guesses)
        and (len(set(s)) == 4 or not distinct)
    ]
    known = Constraints(overlaps={guess: tally(secret, guess) for guess in guesses})
    expression = pattern(known, Spelling("abcde", 4, distinct))
    assert (matching(expression) if expression else []) == same


words = st.permutations("aeinorstlucy").map(lambda letters: "".join(letters[:5]))


@quick
@given(words, st.lists(words, max_size=3))
def test_a_large_pattern_keeps_the_secret_and_is_short_and_portable(secret, guesses):
    expression = pattern(learnt(secret, guesses), LETTERS)
    assert re.fullmatch(expression, secret)
    assert not any(re.fullmatch(expression, guess) for guess in guesses if guess != secret)
    assert len(expression) <= LONGEST_PATTERN
    assert "pattern" in strict_schema({"type": "string", "pattern": f"^{expression}$"})


@pytest.mark.parametrize("guesses", [[], ["crisp"], ["mouth", "crisp"]])
def test_dealt_symbols_give_a_pattern_whose_every_match_fits(guesses):
    known = learnt("their", guesses)
    dealt = without_repeats(known, LETTERS)
    expression = re.compile(pattern(dealt, LETTERS))
    drawn = map("".join, itertools.product("abefhirt", repeat=5))
    options = [[s for s in LETTERS.alphabet if dealt.allows_at(s, at)] for at in range(5)]
    drawn = itertools.chain(drawn, map("".join, itertools.product(*options)))
    matches = np.array(list(filter(expression.fullmatch, drawn)))
    assert len(matches) > 10
    assert fitting(matches, known, LETTERS).all()


@pytest.mark.parametrize(
    "known",
    [
        Constraints(at={0: "a"}, at_most={"a": 0}),
        Constraints(at={0: "a", 1: "a"}),
        Constraints(at_least=dict.fromkeys("abcdef", 1)),
        Constraints(at_least={"a": 1}, not_at={at: {"a"} for at in range(5)}),
        Constraints(at={7: "a"}),
    ],
)
def test_constraints_that_nothing_meets_have_no_pattern(known):
    assert pattern(known, LETTERS) is None
