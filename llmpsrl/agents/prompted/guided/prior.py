"""Where a structured belief comes from: a person's text, or a model's draft of the prose prior."""

import copy
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Annotated, Any

from pydantic import BaseModel, Field

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.exact_answers import if_exact
from llmpsrl.agents.prompted.guided.edits import LONGEST_TEXT, MAX_CANDIDATES
from llmpsrl.agents.prompted.guided.proposals import Candidate, with_candidates
from llmpsrl.agents.prompted.llm_psrl import not_empty
from llmpsrl.bayes.belief import Belief, Quantity, Rate
from llmpsrl.bayes.constraints import Constraints
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import BadInput, InvalidReply, NoAnswer, suggest
from llmpsrl.core.text import shorten
from llmpsrl.families.problem import answers_of
from llmpsrl.families.text import TextForm
from llmpsrl.llm.question import Question, one_of
from llmpsrl.llm.replies import match_label

TEMPLATE = "llm-psrl-guided/updater-draft"
MAX_UNKNOWNS = 50
"""Of each kind, in a draft that names its own."""
_TABLES = ("rates", "frequencies", "quantities")

Positive = Annotated[float, Field(gt=0)]


class DraftRate(BaseModel):
    name: str
    alpha: Positive
    beta: Positive


class Count(BaseModel):
    outcome: str
    count: Positive


class DraftFrequencies(BaseModel):
    name: str
    counts: Annotated[list[Count], Field(min_length=1, max_length=MAX_UNKNOWNS)]


class DraftQuantity(BaseModel):
    name: str
    mean: float
    sd: Positive
    noise: Positive


class Draft(BaseModel):
    candidates: list[Candidate]
    rates: list[DraftRate]
    frequencies: list[DraftFrequencies]
    quantities: list[DraftQuantity]


def read(form: TextForm, text: str) -> Belief:
    """A person's belief. Raises `BadInput` for a statement that this task could not honour."""
    belief = read_belief(text)
    try:
        belief.candidates = {form.read_candidate(n): w for n, w in belief.candidates.items()}
    except InvalidReply as invalid:
        raise BadInput(f"A candidate in the belief is not possible. {invalid}") from None
    answers = answers_of(form.problem)
    if answers is not None:
        # A guess that is spelt freely may be ruled out without being a possible answer.
        stated = [*belief.candidates, *(() if form.spelling else belief.ruled_out)]
        _check_names(stated, dict.fromkeys(answers.tolist()), "answers")
    if form.spelling and belief.constraints.is_contradictory(form.spelling):
        raise BadInput("Nothing meets all the constraints in the belief. Remove the wrong one.")
    public = form.public_belief()
    if public.candidates and not belief.candidates:
        left = public.candidates.keys() - set(belief.ruled_out)
        belief.candidates = {name: w for name, w in public.candidates.items() if name in left}
    named = public.has_numbers or form.spelling or answers is not None
    return _completed(belief, public) if named else belief


def _completed(belief: Belief, public: Belief) -> Belief:
    """The family names the unknowns, and those that `belief` leaves out keep their prior."""
    for kind in _TABLES:
        _check_names(getattr(belief, kind), getattr(public, kind), kind)
    for name, counts in belief.frequencies.items():
        _check_names(counts, public.frequencies[name], "outcomes")
    if public.has_numbers and not public.candidates:
        _check_names([*belief.candidates, *belief.ruled_out], (), "candidates")
        if belief.constraints != Constraints():
            raise BadInput("This task has no hidden string. Remove the belief's constraints.")
    frequencies = {n: c | belief.frequencies.get(n, {}) for n, c in public.frequencies.items()}
    return replace(
        belief,
        rates=public.rates | belief.rates,
        frequencies=frequencies,
        quantities=public.quantities | belief.quantities,
    )


def _check_names(stated: Collection[str], known: Collection[str], kind: str) -> None:
    for name in stated:
        if name not in known:
            shown = shorten(name, 60)
            raise BadInput(f"'{shown}' is none of this task's {kind}. {suggest(name, known)}")


def with_actions(belief: Belief, actions: Collection[str], tried: Counter[str]) -> Belief:
    """Each action gets a vague prior, in every table that has unknowns named after actions.

    If no table has, the rates or else the quantities take the actions that were tried more than
    once. Free text seldom is.
    """
    belief = copy.deepcopy(belief)
    tables: list[dict[str, Any]] = [belief.rates, belief.quantities, belief.frequencies]
    by_action = [table for table in tables if any(n in actions or n in tried for n in table)]
    for table in by_action or [table for table in tables[:2] if table][:1]:
        vague = _vague(list(table.values()))
        for action in actions:
            if by_action or tried[action] > 1:
                table.setdefault(action, copy.copy(vague))
    return belief


def _vague(others: list[Any]) -> Rate | Quantity | dict[str, float]:
    if isinstance(others[0], Rate):
        return Rate(1, 1)
    if isinstance(others[0], Quantity):
        means, noise = [each.mean for each in others], max(each.noise for each in others)
        spread = max(noise, max(means) - min(means), *(each.sd for each in others))
        return Quantity(fmean(means), spread, noise)
    return {outcome: 1.0 for counts in others for outcome in counts}


async def draft(context: PromptedContext, role: str, belief: Belief) -> Belief:
    """`belief`, with what the model makes of the prose prior."""
    narrow: dict[str, dict[str, Any]] = {
        "candidates": {"maxItems": 0 if belief.has_numbers else MAX_CANDIDATES}
    }
    for kind in _TABLES:
        names = getattr(belief, kind)
        narrow[kind] = {"maxItems": len(names) if belief.has_numbers else MAX_UNKNOWNS}
        narrow[f"{kind}.*.name"] = one_of(names)
    prompt = context.template(TEMPLATE, prior=context.form.prior, belief=write_belief(belief))
    mock = if_exact(lambda *_: {key: [] for key in Draft.model_fields}, context.form)
    read = partial(_drafted, context, belief)
    try:
        return await context.ask(Question(role, prompt, Draft, read, narrow, mock=mock))
    except NoAnswer as failure:
        context.note("warning", f"{failure} The prose prior was not drafted into the belief.")
        return belief


def _drafted(context: PromptedContext, start: Belief, reply: Draft) -> Belief:
    def name(text: str, known: Collection[str]) -> str:
        if start.has_numbers:
            return list(known)[match_label(text, list(known))]
        return not_empty(shorten(text, LONGEST_TEXT))

    belief = copy.deepcopy(start)
    most = None if start.has_numbers else MAX_UNKNOWNS
    for rate in reply.rates[:most]:
        belief.rates[name(rate.name, start.rates)] = Rate(rate.alpha, rate.beta)
    for table in reply.frequencies[:most]:
        counts = belief.frequencies.setdefault(name(table.name, start.frequencies), {})
        counts.update({name(item.outcome, counts): item.count for item in table.counts})
    for q in reply.quantities[:most]:
        belief.quantities[name(q.name, start.quantities)] = Quantity(q.mean, q.sd, q.noise)
    if reply.candidates and not start.has_numbers:
        return with_candidates(context.form, belief, reply.candidates)
    return belief
