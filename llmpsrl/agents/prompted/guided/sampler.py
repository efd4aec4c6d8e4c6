"""Code draws from the belief. The model proposes candidates when none is left."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import BaseModel, Field

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.exact_answers import if_exact
from llmpsrl.agents.prompted.guided import answers
from llmpsrl.agents.prompted.guided.edits import LONGEST_TEXT, MAX_CANDIDATES
from llmpsrl.agents.prompted.guided.wording import Narrow, complain
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.constraints import Spelling
from llmpsrl.bayes.notation import write_belief
from llmpsrl.bayes.patterns import fitting, one_symbol_of, pattern, without_repeats
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.text import shorten
from llmpsrl.families.problem import Hypothesis
from llmpsrl.families.text import TextForm
from llmpsrl.llm.question import Question

TEMPLATE = "llm-psrl-guided/sampler"
_ENFORCED = 3


class Candidate(BaseModel):
    name: str
    weight: float = Field(ge=0, le=1e9)


class Candidates(BaseModel):
    candidates: list[Candidate]


class Strings(BaseModel):
    ideas: list[str]
    """Written freely. Enforcing a pattern can bend a word into nonsense, so these come first."""
    candidates: str
    """Written under the constraints. It is one string since words are tokens after a space."""
    spare: str
    """Written under a pattern that also prevents repeats, at the price of most words."""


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


async def sample(
    context: PromptedContext, rng: np.random.Generator, count: int, belief: Belief
) -> Hypothesis:
    hypothesis = context.form.draw(await stocked(context, count, belief), rng)
    context.note("hypothesis", context.form.show_hypothesis(hypothesis))
    return hypothesis


async def stocked(context: PromptedContext, count: int, belief: Belief) -> Belief:
    """A belief that can be drawn from, with about `count` new candidates if it needs any."""
    form, spelling = context.form, context.form.spelling
    wanted = uses_candidates(form, belief)
    belief = live(belief, spelling)
    if belief.candidates or not wanted:
        return belief

    # A family's prior over every string only repeats its rules.
    telling = not spelling or form.has_own_prior or form.public_belief().candidates
    prior, text = form.prior if telling else "", write_belief(belief)
    prompt = context.template(TEMPLATE, prior=prior, belief=text, count=count, spelling=spelling)
    mock = if_exact(answers.propose, form, text, count)
    if spelling:
        narrow, strings = (
            _fitting_strings(belief, spelling, count),
            partial(_read_strings, context, belief),
        )
        return await context.ask(Question("sampler", prompt, Strings, strings, narrow, mock=mock))

    def read(reply: Candidates) -> Belief:
        return with_candidates(context, belief, [(c.name, c.weight) for c in reply.candidates])

    narrow = {"candidates": {"minItems": 1, "maxItems": count}}
    return await context.ask(Question("sampler", prompt, Candidates, read, narrow, mock=mock))


def _fitting_strings(belief: Belief, spelling: Spelling, count: int) -> Narrow:
    fits = pattern(belief.constraints, spelling)
    surely = pattern(without_repeats(belief.constraints, spelling), spelling) or fits
    return {
        "ideas": {"minItems": count, "maxItems": count},
        "ideas.*": {"pattern": f"^{one_symbol_of(spelling.alphabet)}{{1,{2 * spelling.length}}}$"},
        "candidates": {"pattern": f"^( {fits},){{{min(count, _ENFORCED)}}}$"} if fits else {},
        "spare": {"pattern": f"^ {surely}$"} if surely else {},
    }


def _read_strings(context: PromptedContext, belief: Belief, reply: Strings) -> Belief:
    """The freest field with a string that fits. A string's weight is how often it was given."""
    for names in (reply.ideas, reply.candidates.replace(",", " ").split()):
        with suppress(InvalidReply):
            return with_candidates(context, belief, [(name, 1.0) for name in names])
    return with_candidates(context, belief, [(reply.spare, 1.0)])


def with_candidates(
    context: PromptedContext, belief: Belief, proposed: Iterable[tuple[str, float]]
) -> Belief:
    """Raises `InvalidReply` unless one of those proposed is possible."""
    weights: dict[str, float] = {}
    for text, weight in proposed:
        with suppress(InvalidReply):
            if weight and (name := context.form.read_candidate(shorten(text, LONGEST_TEXT))):
                weights[name] = weights.get(name, 0.0) + weight
    possible = live(replace(belief, candidates=weights), context.form.spelling).candidates
    if not possible:
        raise complain(context, "none_fits")
    return replace(belief, candidates=dict(list(possible.items())[:MAX_CANDIDATES]))
