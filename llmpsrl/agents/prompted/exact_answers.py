"""The mock's answers to the roles of LLM-PSRL and LLM-IDS: exact, apart from a planted fault."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np

from llmpsrl.agents.exact.informed import MAX_CELLS, best_arm_of, cells
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.bayes.ratio import Appraisal, least_ratio
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.bandit.problem import ArmMeans
from llmpsrl.families.problem import Averageable, Enumerable, FinitePosterior, Hypothesis, Posterior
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


def propose(form: TextForm, belief: str, listed: Sequence[str], count: int, call: MockCall) -> Any:
    """The two actions that exact IDS would mix, and then the cheapest of the rest."""
    if not isinstance(form, ExactForm):
        return {"actions": listed[:count]} if listed else call.any_valid()
    plans, (regret, information) = _appraised(form, belief, call)
    mix = call.rng.permutation(np.flatnonzero(least_ratio(regret[None], information[None])))
    cheapest = np.lexsort((-information, regret))[:count]
    ranked = dict.fromkeys([mix[regret[mix].argmin()], mix[regret[mix].argmax()], *cheapest])
    shortlist = plans[list(ranked)[:count]]
    return {"actions": ["".join(map(form.show_action, plan[:, None])) for plan in shortlist]}


def estimate(
    form: TextForm, belief: str, options: Mapping[str, Sequence[Array]], key: str, call: MockCall
) -> dict[str, Any]:
    """Each option's `regret` or `bits`, as `key` says."""
    if isinstance(form, ExactForm):
        plans, (regret, nats) = _appraised(form, belief, call)
        rows = plans.reshape(len(plans), -1)
        exact = regret if key == "regret" else nats / math.log(2)
        found = ((rows == np.ravel(actions)).all(axis=1).argmax() for actions in options.values())
        values = [float(f"{exact[index]:.6g}") for index in found]
    else:
        values = [each[key] for each in call.any_valid()["estimates"]]
    return {"estimates": [{"action": n, key: v} for n, v in zip(options, values, strict=True)]}


def _appraised(form: ExactForm, belief: str, call: MockCall) -> tuple[Array, Appraisal]:
    """Plans, `(plans, horizon, ...)`, with their regret and information."""
    problem, posterior = form.problem, posterior_of(form, belief)
    if isinstance(posterior, ArmMeans):
        (regret,), (information,) = best_arm_of(posterior, "entropy").appraise()
        return np.arange(len(regret))[:, None], Appraisal(regret, information)
    assert isinstance(problem, Enumerable)
    plans = problem.plans()
    if cells(problem) > MAX_CELLS:  # Too large for `ids`, so the estimates are random.
        return plans, Appraisal(*call.rng.random((2, len(plans))))
    possible = cast(FinitePosterior, posterior).possible()[0]
    return plans, _appraise_set(problem.table(), possible.tobytes())


@lru_cache(maxsize=32)
def _appraise_set(table: OutcomeTable, possible: bytes) -> Appraisal:
    return appraise(table, np.flatnonzero(np.frombuffer(possible, dtype=bool)), "entropy")
