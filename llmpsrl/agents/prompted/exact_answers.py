"""The mock's answers to PSRL's three roles: those of the exact roles, with any planted fault."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.problem import Averageable, Hypothesis, Posterior
from llmpsrl.families.text import ExactForm, TextForm
from llmpsrl.llm.model import MockAnswer, MockCall


def if_exact(answer: Callable[..., Any], form: TextForm, *inputs: Any) -> MockAnswer | None:
    """`answer(form, *inputs, call)`, or None if the task has no exact roles."""
    return partial(answer, form, *inputs) if isinstance(form, ExactForm) else None


def posterior_of(form: ExactForm, belief: str) -> Posterior:
    """Text that is not in the belief notation counts as the prior."""
    try:
        stated = read_belief(belief)
    except BadInput:
        stated = Belief()
    posterior: Posterior = form.to_posterior(stated)
    return posterior


def draw(posterior: Posterior, call: MockCall) -> Hypothesis:
    if call.fault != "greedy-sampler":
        return posterior.sample(call.rng)
    if isinstance(posterior, Averageable):
        return posterior.mean()
    return posterior.sample(np.random.default_rng(0))


def policy(form: ExactForm, hypothesis: Hypothesis, call: MockCall) -> Callable[[State], str]:
    optimal, last = form.problem.solve(hypothesis, call.rng), form.problem.horizon - 1
    blind = call.fault == "short-sighted-planner"
    return lambda state: form.show_action(optimal(State(last, state.value) if blind else state))


def update(form: ExactForm, belief: str, steps: Sequence[Step], call: MockCall) -> dict[str, Any]:
    forgets = call.fault == "forgetful-updater"
    posterior = form.problem.prior(1) if forgets else posterior_of(form, belief)
    posterior.update(steps)
    return {"belief": write_belief(form.to_belief(posterior))}


def sample(form: ExactForm, belief: str, call: MockCall) -> dict[str, Any]:
    return form.write_hypothesis(draw(posterior_of(form, belief), call))


def act(form: ExactForm, hypothesis: Hypothesis, state: State, call: MockCall) -> dict[str, Any]:
    action = policy(form, hypothesis, call)(state)
    return {"reason": "It is best if the hypothesis is true.", "action": action}
