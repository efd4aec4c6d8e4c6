"""The model says how likely the evidence is under each candidate, and code applies Bayes' rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from llmpsrl.agents.context import PromptedContext
from llmpsrl.agents.prompted.guided.proposals import anything_else
from llmpsrl.bayes.belief import Belief
from llmpsrl.core.protocols import Array, Step
from llmpsrl.families.problem import answers_of
from llmpsrl.families.text import ExactForm
from llmpsrl.llm.weighing import Weighing

FACT_TEMPLATE = "llm-psrl-guided/updater-fact"
STEPS_TEMPLATE = "llm-psrl-guided/updater-weigh"
_CHANCE_UNDER_ANYTHING_ELSE = 0.5
_LEAST_WEIGHT = 1e-30


async def weigh_evidence(context: PromptedContext, belief: Belief, steps: Sequence[Step]) -> Belief:
    answers, facts = answers_of(context.problem), context.form.facts(steps[-1])
    if answers is not None:
        belief = _with_unlisted(belief, answers.tolist())
    names = list(belief.candidates)
    if facts is None:
        chances = await _chances_of_steps(context, names, steps)
    else:
        assert answers is not None
        # An answer that comes again is no new evidence.
        facts = {question: yes for question, yes in facts.items() if question not in belief.facts}
        chances = await _chances_of_facts(context, answers.tolist(), facts, names)
    weights = chances * list(belief.candidates.values())
    rest = anything_else(belief) * _CHANCE_UNDER_ANYTHING_ELSE if answers is None else 0.0
    shares = np.maximum(weights / (weights.sum() + rest), _LEAST_WEIGHT).tolist()
    return replace(
        belief,
        candidates=dict(sorted(zip(names, shares, strict=True), key=lambda pair: -pair[1])),
        anything_else=max(rest / float(weights.sum() + rest), _LEAST_WEIGHT) if rest else 0.0,
        facts=belief.facts | (facts or {}),
    )


def _with_unlisted(belief: Belief, answers: list[str]) -> Belief:
    """Answers that a person's belief leaves out share the weight of anything else."""
    named = {*belief.candidates, *belief.ruled_out}
    unlisted = [name for name in answers if name not in named]
    share = anything_else(belief) / max(1, len(unlisted))
    return replace(belief, candidates=belief.candidates | dict.fromkeys(unlisted, share))


async def _chances_of_steps(
    context: PromptedContext, names: list[str], steps: Sequence[Step]
) -> Array:
    form = context.form
    assert context.weigh is not None
    prompt = context.template(STEPS_TEMPLATE, steps=[form.show_step(step) for step in steps])
    exact = partial(form.exact_chances, steps) if isinstance(form, ExactForm) else None
    return await context.weigh(Weighing("updater", prompt, names, "each", exact))


async def _chances_of_facts(
    context: PromptedContext, items: list[str], facts: dict[str, bool], names: list[str]
) -> Array:
    """Each question is put for all the items, so that every trial asks the same."""
    form, chances = context.form, np.ones(len(items))
    assert context.weigh is not None and isinstance(form, ExactForm)
    for question, yes in facts.items():
        prompt = context.template(FACT_TEMPLATE, question=question)
        exact = partial(form.exact_chances, question)
        of_yes = await context.weigh(Weighing("updater", prompt, items, "each", exact))
        chances *= of_yes if yes else 1 - of_yes
    by_item = dict(zip(items, chances.tolist(), strict=True))
    return np.maximum([by_item[name] for name in names], _LEAST_WEIGHT)
