"""Where the possible answers cannot be listed, the model proposes candidates."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, Field

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.exact_answers import if_exact
from llmpsrl.agents.prompted.guided import answers
from llmpsrl.agents.prompted.guided.edits import LONGEST_TEXT, MAX_CANDIDATES, complain
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import write_belief
from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.text import shorten
from llmpsrl.families.text import TextForm
from llmpsrl.llm.question import Question

TEMPLATE = "llm-psrl-guided/sampler"
_UNLISTED_SHARE = 0.1
"""The chance that the truth is not among new candidates."""


class Candidate(BaseModel):
    name: str
    weight: float = Field(ge=0, le=1e9)


class Candidates(BaseModel):
    candidates: list[Candidate]


def fitting(belief: Belief) -> dict[str, float]:
    """The candidates that are not ruled out and meet every constraint."""
    if not belief.candidates:
        return {}
    fits = belief.constraints.allows(np.array(list(belief.candidates)))
    ruled_out = set(map(str.casefold, belief.ruled_out))
    pairs = zip(belief.candidates.items(), fits, strict=True)
    return {name: w for (name, w), fit in pairs if fit and name.casefold() not in ruled_out}


def anything_else(belief: Belief) -> float:
    """Its stated weight, or else a small share: a list that someone wrote may be incomplete."""
    odds = _UNLISTED_SHARE / (1 - _UNLISTED_SHARE)
    return belief.anything_else or odds * sum(belief.candidates.values())


def wants_proposals(form: TextForm, belief: Belief) -> bool:
    """Whether the candidates have run out, or the truth is more likely to be none of them."""
    if belief.has_numbers and not (belief.candidates or belief.ruled_out):
        return False
    return sum(fitting(belief).values()) <= (0 if form.spelling else belief.anything_else)


async def propose(context: PromptedContext, count: int, belief: Belief) -> Belief:
    form, text = context.form, write_belief(belief)
    # A family's prior over strings only repeats its rules.
    prior = form.prior if form.has_own_prior or not form.spelling else ""
    question = Question(
        "sampler",
        context.template(TEMPLATE, prior=prior, belief=text, count=count, spelling=form.spelling),
        Candidates,
        lambda reply: with_candidates(form, belief, reply.candidates),
        constraints={"candidates": {"minItems": 1, "maxItems": count}},
        mock=if_exact(answers.propose, form, text, count),
    )
    return await context.ask(question)


def with_candidates(form: TextForm, belief: Belief, proposed: Iterable[Candidate]) -> Belief:
    """The new candidates share most of the weight that anything else had.

    Raises `InvalidReply` unless one of them is possible.
    """
    weights: dict[str, float] = {}
    for each in proposed:
        with suppress(InvalidReply):
            if each.weight and (name := form.read_candidate(shorten(each.name, LONGEST_TEXT))):
                weights[name] = weights.get(name, 0.0) + each.weight
    ruled_out = set(map(str.casefold, belief.ruled_out))
    weights = {name: w for name, w in weights.items() if name.casefold() not in ruled_out}
    if not weights:
        raise complain(form, "none_fits")
    if form.spelling:
        return replace(belief, candidates=weights)
    total, room, merged = sum(weights.values()), belief.anything_else or 1.0, fitting(belief)
    for name, weight in weights.items():
        merged[name] = merged.get(name, 0.0) + weight / total * room * (1 - _UNLISTED_SHARE)
    heaviest = sorted(merged.items(), key=lambda pair: -pair[1])[:MAX_CANDIDATES]
    return replace(belief, candidates=dict(heaviest), anything_else=room * _UNLISTED_SHARE)
