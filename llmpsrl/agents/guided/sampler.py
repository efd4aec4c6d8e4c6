"""Code draws from the belief. The model proposes candidates when none is left."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from llmpsrl.agents.guided.edits import LONGEST_TEXT, MAX_CANDIDATES
from llmpsrl.agents.guided.wording import Narrow, complain
from llmpsrl.agents.kit import Voice
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.constraints import Spelling
from llmpsrl.bayes.notation import write_belief
from llmpsrl.bayes.patterns import fitting, pattern
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.text import shorten
from llmpsrl.problems.form import TextForm
from llmpsrl.problems.problem import Hypothesis

TEMPLATE = "llm-psrl-guided/sampler"


class Candidate(BaseModel):
    name: str
    weight: float = Field(ge=0, le=1e9)


class Candidates(BaseModel):
    candidates: list[Candidate]


class Strings(BaseModel):
    candidates: str


def uses_candidates(form: TextForm, belief: Belief) -> bool:
    return bool(form.spelling or belief.candidates or belief.ruled_out or not belief.has_numbers)


def live(belief: Belief, spelling: Spelling | None) -> Belief:
    """The belief without the candidates that contradict it."""
    if not belief.candidates:
        return belief
    fits = fitting(np.array(list(belief.candidates)), belief.constraints, spelling)
    ruled_out = set(map(str.casefold, belief.ruled_out))
    kept = {
        name: weight
        for (name, weight), fit in zip(belief.candidates.items(), fits, strict=True)
        if fit and name.casefold() not in ruled_out
    }
    return replace(belief, candidates=kept)


async def sample(voice: Voice, rng: np.random.Generator, count: int, belief: Belief) -> Hypothesis:
    hypothesis = voice.form.draw(await stocked(voice, count, belief), rng)
    voice.note("hypothesis", voice.form.show_hypothesis(hypothesis))
    return hypothesis


async def stocked(voice: Voice, count: int, belief: Belief) -> Belief:
    """A belief that can be drawn from, with about `count` new candidates if it needs any."""
    form, spelling = voice.form, voice.form.spelling
    wanted = uses_candidates(form, belief)
    belief = live(belief, spelling)
    if belief.candidates or not wanted:
        return belief

    def read(reply: Candidates | Strings) -> Belief:
        if isinstance(reply, Strings):
            proposed = [(name, 1.0) for name in reply.candidates.replace(",", " ").split()]
        else:
            proposed = [(candidate.name, candidate.weight) for candidate in reply.candidates]
        return with_candidates(voice, belief, proposed)

    narrow: Narrow = {"candidates": {"minItems": 1, "maxItems": count}}
    if spelling:
        fits = pattern(belief.constraints, spelling)
        narrow = {"candidates": {"pattern": f"^( {fits}){{{count}}}$"} if fits else {}}
    return await voice.consult(
        TEMPLATE,
        Strings if spelling else Candidates,
        read,
        prior=form.prior,
        belief=write_belief(belief),
        count=count,
        spelled=bool(spelling),
        _narrow=narrow,
    )


def with_candidates(voice: Voice, belief: Belief, proposed: Iterable[tuple[str, float]]) -> Belief:
    """Raises `InvalidReply` unless one of those proposed is possible."""
    weights: dict[str, float] = {}
    for text, weight in proposed:
        with suppress(InvalidReply):
            if weight and (name := voice.form.read_candidate(shorten(text, LONGEST_TEXT))):
                weights[name] = weights.get(name, 0.0) + weight
    possible = live(replace(belief, candidates=weights), voice.form.spelling).candidates
    if not possible:
        raise complain(voice, "none_fits")
    return replace(belief, candidates=dict(list(possible.items())[:MAX_CANDIDATES]))
