"""The mock's answers to LLM-IDS's roles. They are exact wherever `ids` itself could play."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from llmpsrl.agents.exact import arms, sets
from llmpsrl.agents.prompted.exact_answers import posterior_of
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise
from llmpsrl.bayes.ratio import Appraisal, least_ratio
from llmpsrl.core.protocols import Array
from llmpsrl.families.bandit.problem import ArmMeans
from llmpsrl.families.problem import Enumerable, FinitePosterior
from llmpsrl.families.text import ExactForm, TextForm
from llmpsrl.llm.model import MockCall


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
        rows, exact = (
            plans.reshape(len(plans), -1),
            regret if key == "regret" else nats / math.log(2),
        )
        found = ((rows == np.ravel(actions)).all(axis=1).argmax() for actions in options.values())
        values = [float(f"{exact[index]:.6g}") for index in found]
    else:
        values = [each[key] for each in call.any_valid()["estimates"]]
    return {"estimates": [{"action": n, key: v} for n, v in zip(options, values, strict=True)]}


def _appraised(form: ExactForm, belief: str, call: MockCall) -> tuple[Array, Appraisal]:
    """Plans, `(plans, horizon, ...)`, with their regret and information."""
    problem, posterior = form.problem, posterior_of(form, belief)
    if isinstance(posterior, ArmMeans):
        (regret,), (information,) = arms.contest_of(posterior, "entropy").appraise()
        return np.arange(len(regret))[:, None], Appraisal(regret, information)
    assert isinstance(problem, Enumerable)
    plans = problem.plans()
    if sets.cells(problem) > sets.MAX_CELLS:
        return plans, Appraisal(*call.rng.random((2, len(plans))))
    possible = cast(FinitePosterior, posterior).possible()[0]
    return plans, _appraise_set(problem.table(), possible.tobytes())


@lru_cache(maxsize=32)
def _appraise_set(table: OutcomeTable, possible: bytes) -> Appraisal:
    return appraise(table, np.flatnonzero(np.frombuffer(possible, dtype=bool)), "entropy")
