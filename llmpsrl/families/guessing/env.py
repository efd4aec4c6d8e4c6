"""Guess-the-secret games. An episode is one guess, and costs 1 if it is wrong."""

import itertools
import math
import string
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.core.text import shorten
from llmpsrl.families.family import ANY_CASE, Family, LoadedTask, Parameters, Traits
from llmpsrl.families.guessing.problem import Guessing
from llmpsrl.families.guessing.spelling import are_symbols, casing, fold
from llmpsrl.families.guessing.text import GuessingForm
from llmpsrl.families.guessing.wordlists import WordList, listed_words, read_hints, read_words

MAX_SECRETS = 1_000_000
MAX_LENGTH = 32
MAX_SYMBOLS = 250
_HINT_CAVEAT = "Exact agents and no-model cannot read the hint."
_LIST_CAVEAT = "Exact agents and the mock know the list of secrets; language models do not."


class GuessingParameters(Parameters):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    secrets: list[str] | None = None
    """Left out, every string over `alphabet` of `length` is possible."""
    dictionary: list[str] | None = None
    """Known words beyond the secrets. A guess of a whole word must then be one of either."""
    alphabet: str | None = None
    length: Annotated[int, Field(ge=1, le=MAX_LENGTH)] | None = None
    repeats: bool = True
    step: Annotated[Literal["word", "symbol"], ANY_CASE] = "word"
    feedback: Annotated[Literal["marks", "counts"], ANY_CASE] = "marks"
    show_secrets: bool = False
    secret: str | None = None
    """Play this secret in every trial."""
    hints: dict[str, Annotated[list[str], Field(min_length=1)]] | None = None
    """The secrets of each hint. A trial draws a hint, and then one of its secrets."""
    hint: str | None = None
    """Show this hint in every trial."""
    left_out: dict[str, int] = Field(default_factory=dict)
    """How many entries of each list were not words of the game's length. Reading sets it."""

    @classmethod
    def read_files(cls, given: dict[str, Any], path_of: Callable[[str], Path]) -> dict[str, Any]:
        lists = {
            key: read_words(path_of(key))
            if isinstance(given[key], str)
            else listed_words(f"The list '{key}'", given[key])
            for key in ("secrets", "dictionary")
            if isinstance(given.get(key), str | list)
        }
        hints = given.get("hints")
        hints = read_hints(path_of("hints")) if isinstance(hints, str) else hints
        return given | _cleaned(given, lists, hints if isinstance(hints, dict) else {})

    @field_validator("alphabet", mode="before")
    @classmethod
    def _single_symbols(cls, alphabet: Any) -> Any:
        listed = alphabet if isinstance(alphabet, list) else [alphabet]
        pieces = " ".join(map(str, listed)).replace(",", " ").split()
        written = "".join(pieces)
        symbols = fold(written, written)
        if 1 < len(pieces) < len(symbols) and len(set(symbols)) < len(symbols):
            raise ValueError('a symbol is one letter or digit. For colours write, say, "rgby"')
        if cased := [s for s in written if s != s.lower() and s.lower() in written]:
            raise ValueError(f"'{cased[0]}' and '{cased[0].lower()}' are one symbol. Replace one")
        return symbols

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.feedback == "counts" and self.step == "symbol":
            raise ValueError('feedback = "counts" needs step = "word"')
        if self.secrets is None and not (self.alphabet and self.length):
            raise ValueError("give a list of `secrets`, or an `alphabet` and a `length`")
        if self.secrets is None and self.dictionary:
            raise ValueError("a `dictionary` needs a list of `secrets`")
        if len(self._symbols) > MAX_SYMBOLS or not are_symbols(self._symbols):
            raise ValueError(f"the alphabet must be at most {MAX_SYMBOLS} letters and digits")
        if self._length > MAX_LENGTH:
            raise ValueError(f"words may have at most {MAX_LENGTH} symbols")
        if self._count == 0:
            raise ValueError("repeats = false leaves no possible secret")
        if self._count > MAX_SECRETS:
            raise ValueError(
                f"{self._count:,} possible secrets are too many to solve exactly; the limit is "
                f"{MAX_SECRETS:,}. Use fewer symbols, a shorter length or a shorter list"
            )
        if self.secret is not None:
            self._check_secret(fold(self.secret.strip(), self._symbols))
        if self.hints:
            self._check_hints(self.hints)
        return self

    def _check_hints(self, hints: dict[str, list[str]]) -> None:
        possible = set(self._possible(None))
        for hint, words in hints.items():
            if not hint.strip():
                raise ValueError("a hint is empty")
            if not (playable := self._playable(words)):
                raise ValueError(f"repeats = false leaves no secret for the hint '{hint}'")
            if unknown := [word for word in playable if word not in possible]:
                raise ValueError(f"'{unknown[0]}' has a hint, and is not a possible secret")

    def _check_secret(self, secret: str) -> None:
        if len(secret) != self._length or not set(secret) <= set(self._symbols):
            raise ValueError(f"the secret must be {self._length} symbols from {self._symbols}")
        if not self._playable([secret]):
            raise ValueError("the secret may not repeat a symbol")
        if self.dictionary and secret not in self._known:
            raise ValueError(f"the secret '{secret}' is not in the dictionary")

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset([*(self.secrets or ()), *(self.dictionary or ())])

    @property
    def _length(self) -> int:
        return len(self.secrets[0]) if self.secrets else self.length or 0

    @cached_property
    def _symbols(self) -> str:
        used = set("".join(self._known))
        if self.alphabet:
            symbols = set(self.alphabet)
            if unknown := used - symbols:
                raise ValueError(f"the words use '{min(unknown)}', which the alphabet lacks")
            return "".join(sorted(symbols))
        # A short list lacks some letters, and an agent that cannot see it may still try them.
        groups = (set(string.ascii_lowercase), set(string.digits))
        return "".join(sorted(used.union(*(group for group in groups if group & used))))

    @property
    def _count(self) -> int:
        if self.secrets is not None:
            return len(self._playable(self.secrets))
        symbols = len(self._symbols)
        return int(symbols**self._length) if self.repeats else math.perm(symbols, self._length)

    def _playable(self, words: list[str]) -> list[str]:
        return words if self.repeats else [word for word in words if len(set(word)) == len(word)]

    def _possible(self, secret: str | None) -> list[str]:
        if self.secrets is None:
            if self.repeats:
                return list(map("".join, itertools.product(self._symbols, repeat=self._length)))
            return list(map("".join, itertools.permutations(self._symbols, self._length)))
        if secret is None or secret in self.secrets:
            return self._playable(self.secrets)
        return self._playable(sorted({secret, *self._known}))

    def load(self) -> LoadedTask:
        secret = None if self.secret is None else fold(self.secret.strip(), self._symbols)
        problem = Guessing(
            alphabet=self._symbols,
            words=np.array(self._possible(secret)),
            dictionary=self._known if self.dictionary and self.step == "word" else frozenset(),
            by_symbol=self.step == "symbol",
            counts_only=self.feedback == "counts",
            repeats=self.repeats,
            listed=self.secrets is not None,
            show_secrets=self.show_secrets,
            vocabulary=np.array(self._playable(sorted(self._known))) if self.dictionary else None,
            hinted={hint: self._playable(words) for hint, words in (self.hints or {}).items()},
        )

        def environment(seed: int, trials: range, _: object) -> "GuessingEnvironment":
            secrets, hint = _draw(problem, secret, Noise(seed, "secret", trials).first(2))
            return GuessingEnvironment(problem, problem.encode(secrets), self.hint or hint)

        caveats = (_LIST_CAVEAT,) * (problem.listed and not self.show_secrets)
        caveats += (_HINT_CAVEAT,) * bool(self.hints or self.hint)
        notes = tuple(
            f"Entries of `{key}` left out, as not {self._length} letters or digits: {count:,}."
            for key, count in self.left_out.items()
        )
        traits = Traits(horizon=problem.horizon, game=True, caveats=caveats, notes=notes)
        return LoadedTask(problem, traits, environment)


def _cleaned(
    given: dict[str, Any], lists: dict[str, WordList], hints: dict[str, Any]
) -> dict[str, Any]:
    """The parameters that hold words. All are sorted, so that a file's order changes no draw."""
    length = given.get("length") if isinstance(given.get("length"), int) else None
    hinted = {h: listed_words(f"The hint '{shorten(h, 40)}'", hints[h]) for h in sorted(hints)}
    written = [word for each in (*lists.values(), *hinted.values()) for word in each.places]
    alphabet = str(given.get("alphabet") or casing(written))
    cleaned: dict[str, Any] = {}
    left_out: Counter[str] = Counter()
    for hint, each in hinted.items():
        cleaned.setdefault("hints", {})[hint], dropped = each.cleaned(length, alphabet)
        left_out["hints"] += dropped
    if hinted and not given.keys() & {"secrets", "alphabet"}:
        secrets = [word for words in cleaned["hints"].values() for word in words]
        lists = {"secrets": listed_words("The words of all the hints", secrets), **lists}
    for key, each in lists.items():
        cleaned[key], left_out[key] = each.cleaned(length, alphabet)
        length = len(cleaned[key][0])
    return cleaned | ({"left_out": dict(+left_out)} if left_out.total() else {})


def _draw(problem: Guessing, fixed: str | None, uniform: Array) -> tuple[Array, str]:
    """Each trial's secret from its two uniform numbers, and the first trial's hint."""
    if fixed is not None:
        hints = (hint for hint, words in problem.hinted.items() if fixed in words)
        return np.full(len(uniform), fixed), next(hints, "")
    if not problem.hinted:
        return problem.words[(uniform[:, 0] * problem.size).astype(np.intp)], ""
    themes = list(problem.hinted.items())
    drawn = [themes[int(u * len(themes))] for u in uniform[:, 1]]
    secrets = [
        words[int(u * len(words))] for (_, words), u in zip(drawn, uniform[:, 0], strict=True)
    ]
    return np.array(secrets), drawn[0][0]


class GuessingEnvironment:
    def __init__(self, problem: Guessing, secrets: Array, hint: str = "") -> None:
        self._hint = hint
        self.truth = secrets
        self.episode_over = False
        self.solved = False
        self._problem = problem
        self._unsolved = np.ones(len(secrets), dtype=bool)
        self._state = self._start = State(0, secrets[:, :0].copy())

    async def briefing(self) -> Briefing:
        return Briefing(text=self._hint)

    async def reset(self, episode: int) -> State:
        self._state = self._start
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        state = self._state
        marks = self._problem.feedback(self.truth.T, action.T, state.step).T
        entered = np.concatenate([state.value, action], axis=1)
        matches = entered == self.truth[:, : entered.shape[1]]
        on_course = matches.all(axis=1)
        # The guess is lost at its first wrong symbol, and cannot be lost again.
        lost_now = matches[:, : state.value.shape[1]].all(axis=1) & ~on_course
        regret = (lost_now & self._unsolved).astype(float)
        self.episode_over = entered.shape[1] == self._problem.length
        won = on_course & self._unsolved & self.episode_over
        self._unsolved &= ~won
        self.solved = not self._unsolved.any()
        self._state = State(state.step + 1, entered)
        return Step(state, action, marks, won.astype(float), self._state), regret

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        entered = self._state.value
        on_course = (entered == self.truth[:, : entered.shape[1]]).all(axis=1)
        return (on_course & self._unsolved).astype(float), np.zeros(len(entered))


GUESSING = Family(GuessingParameters, (GuessingForm,))
