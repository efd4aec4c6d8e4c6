"""The mock's answers to LLM-IDS's roles: exact, where `ids` itself could play."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from llmpsrl.agents.exact import arms, sets
from llmpsrl.agents.prompted import llm_ids
from llmpsrl.bayes.hypotheses import OutcomeTable, appraise
from llmpsrl.bayes.ratio import Appraisal, least_ratio
from llmpsrl.core.protocols import Array
from llmpsrl.families.bandit.problem import ArmMeans
from llmpsrl.families.problem import Enumerable, FinitePosterior

if TYPE_CHECKING:
    from llmpsrl.agents.mock import Question


@lru_cache(maxsize=32)
def _appraise_set(table: OutcomeTable, possible: bytes) -> Appraisal:
    return appraise(table, np.flatnonzero(np.frombuffer(possible, dtype=bool)), "entropy")


def _appraised(question: "Question") -> tuple[Array, Appraisal]:
    """Plans, `(plans, horizon, ...)`, with their regret and information."""
    problem, posterior = question.form.problem, question.posterior()
    if isinstance(posterior, ArmMeans):
        (regret,), (information,) = arms.contest_of(posterior, "entropy").appraise()
        return np.arange(len(regret))[:, None], Appraisal(regret, information)
    assert isinstance(problem, Enumerable)
    plans = problem.plans()
    if sets.cells(problem) > sets.MAX_CELLS:
        return plans, Appraisal(*question.rng.random((2, len(plans))))
    possible = cast(FinitePosterior, posterior).possible()[0]
    return plans, _appraise_set(problem.table(), possible.tobytes())


def _propose(question: "Question") -> dict[str, Any]:
    """The two that exact IDS would mix, and then the cheapest of the rest."""
    plans, (regret, information) = _appraised(question)
    count, show = question.values["count"], question.form.show_action
    mix = question.rng.permutation(np.flatnonzero(least_ratio(regret[None], information[None])))
    cheapest = np.lexsort((-information, regret))[:count]
    ranked = dict.fromkeys([mix[regret[mix].argmin()], mix[regret[mix].argmax()], *cheapest])
    shortlist = plans[list(ranked)[:count]]
    return {"actions": ["".join(show(action[None]) for action in plan) for plan in shortlist]}


def _estimator(key: str, part: int, unit: float) -> Callable[["Question"], dict[str, Any]]:
    def estimate(question: "Question") -> dict[str, Any]:
        plans, appraisal = _appraised(question)
        rows, estimates = plans.reshape(len(plans), -1), []
        for name, option in question.values["_options"].items():
            index = (rows == np.ravel(option.actions)).all(axis=1).argmax()
            estimates.append({"action": name, key: float(f"{appraisal[part][index] / unit:.6g}")})
        return {"estimates": estimates}

    return estimate


def amend(answer: dict[str, Any], values: Mapping[str, Any]) -> None:
    """With no exact roles, a seeded answer must still name each option once."""
    if "estimates" in answer:
        for estimate, name in zip(answer["estimates"], values["options"], strict=True):
            estimate["action"] = name
    elif values.get("_template") == llm_ids.PROPOSER and values["actions"]:
        answer["actions"] = list(values["actions"][: values["count"]])


ANSWERS: dict[str, Callable[["Question"], dict[str, Any]]] = {
    llm_ids.PROPOSER: _propose,
    llm_ids.REGRET: _estimator("regret", 0, 1),
    llm_ids.INFORMATION: _estimator("bits", 1, math.log(2)),
}
