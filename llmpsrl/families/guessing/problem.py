"""The rules of guess-the-secret games, and the exact posterior over secrets.

A word is an array of indices into the alphabet. An action is `(trials, length)`, or
`(trials, 1)` when a step enters one symbol. A state holds what this episode has entered.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from llmpsrl.bayes.constraints import IN_PLACE, Constraints
from llmpsrl.bayes.hypotheses import OutcomeTable
from llmpsrl.core.protocols import Array, State, Step

MAX_FREE_GUESSES = 10_000
"""With no dictionary and more strings than this, the plans are only the secrets."""
_MARKS = 3
_PAIRS_AT_ONCE = 1 << 16


def word_marks(secret: Array, guess: Array) -> Array:
    """Wordle's marks. All three arrays are `(length, pairs)`.

    A repeated letter is marked as elsewhere only as often as the secret has it left over after
    the letters in place, from left to right.
    """
    missed = secret != guess
    marks: Array = (~missed).view(np.uint8) * np.uint8(IN_PLACE)
    for position, letter in enumerate(guess):
        left_over = ((secret == letter) & missed).sum(axis=0, dtype=np.uint8)
        claimed = ((guess[:position] == letter) & missed[:position]).sum(axis=0, dtype=np.uint8)
        marks[position] += missed[position] & (left_over > claimed)
    return marks


@dataclass(frozen=True, eq=False)
class Guessing:
    alphabet: str
    words: Array
    """The possible secrets, as a NumPy array of strings. Only exact agents read them."""
    dictionary: frozenset[str]
    """The allowed guesses. Empty allows any string."""
    by_symbol: bool
    counts_only: bool
    """Feedback says how many symbols have each mark, and not which."""
    repeats: bool
    listed: bool
    """The secrets are words from a list, rather than every string."""
    show_secrets: bool
    vocabulary: Array | None = None
    """The words that the task's dictionary allows as a secret, in order. Anyone may read them."""
    hinted: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The secrets that each hint is given for. Only the mock and audits read them."""
    fits_in_prompt = True

    @property
    def length(self) -> int:
        return len(self.words[0])

    @property
    def horizon(self) -> int:
        return self.length if self.by_symbol else 1

    @property
    def size(self) -> int:
        return len(self.words)

    @property
    def answers(self) -> Array | None:
        return self.words if self.show_secrets or not self.listed else self.vocabulary

    @cached_property
    def public(self) -> "Guessing | None":
        return None if self.answers is None else replace(self, words=self.answers, hinted={})

    @cached_property
    def secrets(self) -> Array:
        """`(length, secrets)`."""
        return np.ascontiguousarray(self.encode(self.words).T)

    @cached_property
    def _guesses(self) -> Array:
        return self.encode(np.array(sorted(self.dictionary)))

    def encode(self, words: Array) -> Array:
        """Strings of one length as `(words, length)`. The alphabet is sorted."""
        points = [ord(symbol) for symbol in self.alphabet]
        return np.searchsorted(points, words[:, None].view(np.uint32)).astype(np.uint8)

    def decode(self, word: Array) -> str:
        return "".join(self.alphabet[index] for index in word.tolist())

    def feedback(self, secret: Array, guess: Array, position: int) -> Array:
        """The marks of one step. Symbols are the first axis, pairs the second."""
        if self.by_symbol:
            present = (secret == guess).any(axis=0).view(np.uint8)
            marks: Array = present + (secret[position] == guess)
            return marks
        marks = word_marks(secret, guess)
        return np.sort(marks, axis=0) if self.counts_only else marks

    def prior(self, trials: int) -> "PossibleSecrets":
        trial = np.repeat(np.arange(trials, dtype=np.int32), self.size)
        secret = np.tile(np.arange(self.size, dtype=np.int32), trials)
        return PossibleSecrets(self, trials, trial, secret)

    def solve(self, hypothesis: Array, rng: np.random.Generator) -> Callable[[State], Array]:
        if self.by_symbol:
            return lambda state: hypothesis[:, state.step, None]
        return lambda state: hypothesis

    def situations(self) -> list[State]:
        """What has been entered makes no difference to what is best."""
        return [State(step, np.zeros((1, step), dtype=np.uint8)) for step in range(self.horizon)]

    def random_action(self, state: State, rng: np.random.Generator) -> Array:
        trials = len(state.value)
        if self.dictionary:
            return self._guesses[rng.integers(len(self._guesses), size=trials)]
        shape = (trials, 1 if self.by_symbol else self.length)
        return rng.integers(len(self.alphabet), size=shape, dtype=np.uint8)

    @property
    def hypotheses(self) -> int:
        return self.size

    @property
    def lists_every_plan(self) -> bool:
        return bool(self.dictionary) or len(self.alphabet) ** self.length <= MAX_FREE_GUESSES

    def plans(self) -> Array:
        guesses = self._planned_guesses
        return guesses[:, :, None] if self.by_symbol else guesses[:, None]

    def table(self) -> OutcomeTable:
        return self._table

    @cached_property
    def _planned_guesses(self) -> Array:
        if self.dictionary:
            return self._guesses
        if not self.lists_every_plan:
            return self.secrets.T
        strings = np.indices([len(self.alphabet)] * self.length, dtype=np.uint8)
        return strings.reshape(self.length, -1).T

    @cached_property
    def _table(self) -> OutcomeTable:
        """An outcome has the marks as its digits, so the greatest is that of a right guess."""
        plans, right = self.plans(), _MARKS**self.length - 1
        outcomes = np.zeros((self.size, len(plans)), dtype=np.min_scalar_type(right))
        at_once = max(1, _PAIRS_AT_ONCE // len(plans))
        guesses = np.tile(np.ascontiguousarray(plans.transpose(1, 2, 0)), at_once)
        for first in range(0, self.size, at_once):
            secrets = self.secrets[:, first : first + at_once].repeat(len(plans), axis=1)
            shown = outcomes[first : first + at_once].ravel()
            for step, entered in enumerate(guesses[..., : len(shown)]):
                for marks in self.feedback(secrets, entered, step):
                    shown *= _MARKS
                    shown += marks
        divisors = tuple(_MARKS**later for later in reversed(range(self.horizon)))
        return OutcomeTable(
            np.full(self.size, 1 / self.size), outcomes == right, outcomes, divisors
        )


@dataclass
class PossibleSecrets:
    """A uniform posterior, held as the (trial, secret) pairs that fit all feedback so far."""

    problem: Guessing
    trials: int
    trial: Array
    secret: Array
    given: Constraints = field(default_factory=Constraints)
    """What was known before `evidence`."""
    evidence: list[Step] = field(default_factory=list)

    def update(self, steps: Sequence[Step]) -> None:
        for step in steps:
            secrets = self.problem.secrets.take(self.secret, axis=1)
            pairs = np.bincount(self.trial, minlength=self.trials)
            guesses = step.action.T.repeat(pairs, axis=1)
            marks = self.problem.feedback(secrets, guesses, step.state.step)
            fits = (marks == step.observation.T.repeat(pairs, axis=1)).all(axis=0)
            self.trial, self.secret = self.trial[fits], self.secret[fits]
        self.evidence += steps
        if not len(self.secret) and self.given != Constraints():
            # A belief that a person wrote left out the truth. Rebuild it from the feedback.
            seen = self.problem.prior(self.trials)
            seen.update(self.evidence)
            self.trial, self.secret, self.given = seen.trial, seen.secret, seen.given

    def sample(self, rng: np.random.Generator) -> Array:
        bounds = np.searchsorted(self.trial, np.arange(self.trials + 1, dtype=np.int32))
        return self.problem.secrets.T[self.secret[rng.integers(bounds[:-1], bounds[1:])]]

    def possible(self) -> Array:
        fits = np.zeros((self.trials, self.problem.size), dtype=bool)
        fits[self.trial, self.secret] = True
        return fits
