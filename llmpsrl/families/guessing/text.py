"""Guess-the-secret games as text."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, create_model

from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.constraints import ABSENT, ELSEWHERE, IN_PLACE, Constraints, Spelling
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.core.text import shorten
from llmpsrl.families.guessing.problem import Guessing, PossibleSecrets
from llmpsrl.families.guessing.spelling import fold
from llmpsrl.families.text import Choices, ExactForm, Setting, Truth
from llmpsrl.llm.replies import bare


def _pattern(alphabet: str, length: int) -> str:
    symbols = alphabet.replace("abcdefghijklmnopqrstuvwxyz", "a-z").replace("0123456789", "0-9")
    return f"^[{symbols}]{{{length}}}$"


@cache
def _secret_reply(pattern: str) -> type[BaseModel]:
    return create_model("Hypothesis", secret=(str, Field(json_schema_extra={"pattern": pattern})))


class GuessingForm(ExactForm):
    problem: Guessing
    problem_type = Guessing
    templates = ("families/guessing",)

    def __init__(self, problem: Guessing, setting: Setting) -> None:
        super().__init__(problem, setting)
        self.hypothesis_reply = _secret_reply(_pattern(problem.alphabet, problem.length))
        self.hides_prior = problem.listed and not problem.show_secrets
        self._action_length = 1 if problem.by_symbol else problem.length
        self.spelling = Spelling(
            problem.alphabet,
            problem.length,
            not problem.repeats,
            problem.counts_only,
            problem.listed,
        )

    def choices(self, state: State) -> Choices:
        return Choices(pattern=_pattern(self.problem.alphabet, self._action_length))

    def read_action(self, state: State, text: str) -> Array:
        return self._read_word(text, self._action_length)

    def show_action(self, action: Array) -> str:
        return self.problem.decode(action[0])

    def show_state(self, state: State) -> str:
        return self.say("state")(self.problem, self.problem.decode(state.value[0]))

    def show_observation(self, step: Step) -> str:
        guess, marks = self.show_action(step.action), step.observation[0].tolist()
        position = step.state.step + 1
        return self.say("observation")(self.problem, position, guess, marks, _found(guess, marks))

    def read_hypothesis(self, reply: Any) -> Array:
        return self._read_word(reply.secret, self.problem.length)

    def write_hypothesis(self, hypothesis: Array) -> dict[str, Any]:
        return {"secret": self.problem.decode(hypothesis[0])}

    def show_hypothesis(self, hypothesis: Array) -> str:
        return self.say("hypothesis")(self.problem, self.problem.decode(hypothesis[0]))

    def to_belief(self, posterior: PossibleSecrets) -> Belief:
        return Belief(constraints=self._known(posterior.given, posterior.evidence))

    def to_posterior(self, belief: Belief) -> PossibleSecrets:
        allowed = belief.constraints.allows(self.problem.words)
        secret = np.flatnonzero(allowed if allowed.any() else ~allowed)
        return PossibleSecrets(self.problem, 1, np.zeros_like(secret), secret, belief.constraints)

    def public_belief(self) -> Belief:
        return Belief()

    def after(self, belief: Belief, steps: Sequence[Step]) -> Belief:
        return replace(belief, constraints=self._known(belief.constraints, steps))

    def failed_guess(self, steps: Sequence[Step]) -> str | None:
        guess = "".join(self.show_action(step.action) for step in steps)
        return guess if len(guess) == self.problem.length and not steps[-1].reward[0] else None

    def exact_prior(self, names: Sequence[str]) -> Array:
        secrets = self.problem.hinted.get(self.setting.briefing.text, self.problem.words)
        return np.isin(names, secrets).astype(float)

    def read_candidate(self, name: str) -> str:
        return self.show_action(self._read_word(name, self.problem.length))

    def draw(self, belief: Belief, rng: np.random.Generator) -> Array:
        return self.problem.encode(np.array([belief.draw_candidate(rng)]))

    def truth(self, hypothesis: Array) -> Truth:
        return Truth(secret=self.problem.decode(hypothesis[0]))

    def losses(self, hypothesis: Array, state: State, actions: Array) -> Array:
        due = hypothesis[:, state.step : state.step + actions.shape[1]]
        return np.asarray((actions != due).any(axis=1), dtype=float)

    def allows(self, belief: Belief, hypothesis: Array) -> bool:
        """A word need not be on a list of secrets that the model was never shown."""
        game, word = self.problem, self.problem.decode(hypothesis[0])
        playable = game.repeats or len(set(word)) == len(word)
        listed = self.hides_prior or word in game.words
        return playable and listed and bool(belief.constraints.allows(np.array([word]))[0])

    def scene(self) -> dict[str, Any]:
        problem = self.problem
        return {
            "board": "guessing",
            "alphabet": problem.alphabet,
            "length": problem.length,
            "counts_only": problem.counts_only,
            "possible": problem.size,
            "hint": self.setting.briefing.text,
        }

    def sketch(self, step: Step, posterior: PossibleSecrets) -> dict[str, Any]:
        # A hypothesis is kept for a whole episode, so only earlier episodes can contradict it.
        known = self._known(posterior.given, posterior.evidence[: -step.state.step - 1])
        guess = self.show_action(step.action)
        if self.problem.by_symbol:
            fits = known.allows_at(guess, step.state.step)
        else:
            fits = bool(known.allows(np.array([guess]))[0])
        return {
            "symbols": guess,
            "marks": step.observation[0].tolist(),
            "contradicts": not fits,
            "possible": len(posterior.secret),
            "examples": self.problem.words[posterior.secret[:12]].tolist(),
        }

    def _read_word(self, text: str, length: int) -> Array:
        word = "".join(fold(bare(text), self.problem.alphabet).split())
        shown = shorten(text, 40)
        if len(word) != length or not set(word) <= set(self.problem.alphabet):
            raise InvalidReply(self.say("malformed")(self.problem, shown, length))
        if self.problem.dictionary and word not in self.problem.dictionary:
            raise InvalidReply(self.say("unknown_word")(shown))
        return self.problem.encode(np.array([word]))

    def _known(self, given: Constraints, evidence: Sequence[Step]) -> Constraints:
        known = copy.deepcopy(given)
        for step in evidence:
            guess, marks = self.show_action(step.action), step.observation[0].tolist()
            if self.problem.counts_only:
                known.overlaps[guess] = (marks.count(IN_PLACE), marks.count(ELSEWHERE))
            else:
                known.learn(guess, marks, step.state.step)
        return known


def _found(guess: str, marks: list[int]) -> list[str]:
    return [symbol for symbol, mark in zip(guess, marks, strict=True) if mark != ABSENT]
