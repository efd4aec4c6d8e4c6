"""The guided updater. The model reports clues or counts, or weighs prose. Code does the rest."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pydantic import BaseModel, create_model

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.guided import answers
from llmpsrl.agents.prompted.guided.edits import (
    EDITS,
    MARKS,
    MAX_OVERLAPS,
    Clue,
    Tally,
    add_note,
    complain,
)
from llmpsrl.agents.prompted.guided.evidence import weigh_evidence
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.constraints import Constraints, Spelling
from llmpsrl.bayes.notation import write_belief
from llmpsrl.core.errors import NoAnswer
from llmpsrl.core.protocols import Step
from llmpsrl.families.problem import answers_of
from llmpsrl.families.text import ExactForm
from llmpsrl.llm.question import Question, one_of
from llmpsrl.llm.replies import bare

TEMPLATE = "llm-psrl-guided/updater"
_TYPES = {"clues": list[Clue], "tallies": list[Tally], **{k: t for k, (t, _) in EDITS.items()}}


async def update(context: PromptedContext, belief: Belief, steps: Sequence[Step]) -> Belief:
    """The next belief. The one that is passed in is not changed."""
    form, reports = context.form, bool(context.form.spelling or belief.has_numbers)
    belief = await _report(context, belief, steps) if reports else copy.deepcopy(belief)
    if belief.candidates and not form.spelling:
        belief = await weigh_evidence(context, belief, steps)
    if not reports and answers_of(context.problem) is None:
        # Later proposals, and the planner, need what has been seen.
        for step in map(form.show_step, steps):
            add_note(belief, f"{step.action} → {step.observation or step.reward}")
    return _without_guess(context, belief, steps)


async def update_by_rules(
    context: PromptedContext, belief: Belief, steps: Sequence[Step]
) -> Belief:
    assert isinstance(context.form, ExactForm)
    return _without_guess(context, context.form.after(belief, steps), steps)


def _without_guess(context: PromptedContext, belief: Belief, steps: Sequence[Step]) -> Belief:
    guess = context.form.failed_guess(steps)
    if guess is None or guess in belief.ruled_out:
        return belief
    others = {name: weight for name, weight in belief.candidates.items() if name != guess}
    return replace(belief, candidates=others, ruled_out=[*belief.ruled_out, guess])


async def _report(context: PromptedContext, belief: Belief, steps: Sequence[Step]) -> Belief:
    spelling = context.form.spelling
    if spelling:
        narrow = _string_edits(context, spelling, steps)
        read = partial(_apply_feedback, context, belief, spelling, steps)
    else:
        # Where the family names the unknowns, a step is one observation of each kind.
        named = context.form.public_belief().has_numbers
        actions = [context.form.show_action(step.action) for step in steps]
        narrow = _named_edits(belief, actions, named)
        read = partial(_apply, context, belief, actions, named)
    edits = tuple(key for key in narrow if "." not in key)
    prompt = context.template(
        TEMPLATE,
        steps=[context.form.show_step(step) for step in steps],
        edits=edits,
        belief=write_belief(belief),
        rates=list(belief.rates),
        frequencies={name: list(counts) for name, counts in belief.frequencies.items()},
        quantities=list(belief.quantities),
        candidates=list(belief.candidates),
        notes=belief.notes + belief.learnt,
    )
    mock = partial(answers.update, context.form, steps, prompt.variables)
    try:
        return await context.ask(
            Question("updater", prompt, _reply(edits), read, narrow, mock=mock)
        )
    except NoAnswer as failure:
        context.note("warning", f"{failure} The belief stays as it was.")
        return belief


@cache
def _reply(edits: tuple[str, ...]) -> type[BaseModel]:
    fields: dict[str, Any] = {key: (_TYPES[key], ...) for key in edits}
    return create_model("Evidence", **fields)


def _named_edits(belief: Belief, actions: list[str], named: bool) -> dict[str, dict[str, Any]]:
    """The edits that this belief can take, each with the names that it may use."""
    narrow: dict[str, dict[str, Any]] = {}
    steps = len(actions)
    for key, table in _counted(belief).items():
        if table:
            least = steps if named else len(_tried(actions, table))
            narrow[key] = {"minItems": least, "maxItems": steps if named else steps * len(table)}
            narrow[f"{key}.*.name"] = one_of(table)
    if belief.frequencies:
        narrow["outcomes.*.outcome"] = one_of(
            o for each in belief.frequencies.values() for o in each
        )
    if not named:
        narrow["note"] = {}
    return narrow


def _counted(belief: Belief) -> dict[str, Collection[str]]:
    return {"events": belief.rates, "outcomes": belief.frequencies, "values": belief.quantities}


def _tried(actions: list[str], unknowns: Collection[str]) -> list[str]:
    """Where a person has named unknowns after actions, each such action is an observation."""
    return [action for action in actions if action in unknowns]


def _apply(
    context: PromptedContext, belief: Belief, actions: list[str], named: bool, reply: BaseModel
) -> Belief:
    for key, table in _counted(belief).items():
        reported = len(getattr(reply, key, ()))
        if named and table and reported != len(actions):
            raise complain(context.form, "one_each", key, actions)
        if not named and reported < len(tried := _tried(actions, table)):
            raise complain(context.form, "one_each", key, tried)
    edited = copy.deepcopy(belief)
    for key, (_, apply) in EDITS.items():
        if key in type(reply).model_fields:
            apply(edited, getattr(reply, key))
    return edited


def _string_edits(
    context: PromptedContext, spelling: Spelling, steps: Sequence[Step]
) -> dict[str, dict[str, Any]]:
    if spelling.counts_only:
        return {"tallies": {"minItems": len(steps), "maxItems": len(steps)}}
    entered = "".join(context.form.show_action(step.action) for step in steps)
    count = {"minItems": len(entered), "maxItems": len(entered)}
    return {"clues": count, "clues.*.symbol": one_of(entered)}


def _apply_feedback(
    context: PromptedContext, belief: Belief, spelling: Spelling, steps: Sequence[Step], reply: Any
) -> Belief:
    guesses = [context.form.show_action(step.action) for step in steps]
    new = Constraints()
    if not (reply.tallies if spelling.counts_only else reply.clues):
        return belief
    if spelling.counts_only:
        if len(reply.tallies) != len(guesses):
            raise complain(context.form, "one_each", "tallies", guesses)
        for guess, tally in zip(guesses, reply.tallies, strict=True):
            new.overlaps[guess] = (tally.right, tally.elsewhere)
    else:
        entered = list("".join(guesses))
        if [bare(clue.symbol).lower() for clue in reply.clues] != entered:
            raise complain(context.form, "one_each", "clues", entered)
        marks = (MARKS[clue.verdict] for clue in reply.clues)
        for guess, step in zip(guesses, steps, strict=True):
            new.learn(guess, [next(marks) for _ in guess], step.state.step)
    known = belief.constraints | new
    known.overlaps = dict(list(known.overlaps.items())[-MAX_OVERLAPS:])
    return replace(belief, constraints=known)
