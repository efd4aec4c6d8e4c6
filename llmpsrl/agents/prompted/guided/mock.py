"""The mock's exact answers to the guided roles."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from llmpsrl.agents.prompted.guided import planner, prior, sampler, updater
from llmpsrl.agents.prompted.guided.edits import MARKS
from llmpsrl.bayes.constraints import ELSEWHERE, IN_PLACE
from llmpsrl.core.protocols import Step
from llmpsrl.families.text import ExactForm

if TYPE_CHECKING:
    from llmpsrl.agents.mock import Question

_VERDICTS = {mark: verdict for verdict, mark in MARKS.items()}

Edit = tuple[str, Any]


def _update(question: "Question") -> dict[str, Any]:
    form, steps = question.form, question.values["_steps"]
    reply: dict[str, Any] = {key: [] for key in question.values["edits"]}
    # Code keeps what is already known, so only new evidence can be forgotten.
    for step in [] if question.fault == "forgetful-updater" else steps:
        for key, edit in _feedback(form, step) if form.spelling else _observations(form, step):
            # An edited belief may hold nothing that this edit could apply to.
            reply.get(key, []).append(edit)
    if "ruled_out" in reply:
        reply["ruled_out"] = [n for n in reply["ruled_out"] if n in question.values["candidates"]]
    return reply | {"note": ""} if "note" in reply else reply


def amend(answer: dict[str, Any], values: Mapping[str, Any]) -> None:
    """With no exact roles, an action that names an unknown is still an observation of it."""
    steps = values.get("steps", ())
    if "events" in answer:
        tried = (step for step in steps if step.action in values["rates"])
        answer["events"] = [{"name": step.action, "success": step.reward > 0} for step in tried]
    if "values" in answer:
        tried = (step for step in steps if step.action in values["quantities"])
        answer["values"] = [{"name": step.action, "value": step.reward} for step in tried]


def _feedback(form: ExactForm, step: Step) -> Iterator[Edit]:
    marks = step.observation[0].tolist()
    if form.spelling and form.spelling.counts_only:
        yield "tallies", {"right": marks.count(IN_PLACE), "elsewhere": marks.count(ELSEWHERE)}
        return
    for symbol, mark in zip(form.show_action(step.action), marks, strict=True):
        yield "clues", {"symbol": symbol, "verdict": _VERDICTS[mark]}


def _observations(form: ExactForm, step: Step) -> Iterator[Edit]:
    """Whatever the step changes in the exact prior."""
    posterior = form.problem.prior(1)
    before = form.to_belief(posterior)
    posterior.update([step])
    after = form.to_belief(posterior)
    for name, rate in after.rates.items():
        if rate != before.rates[name]:
            yield "events", {"name": name, "success": rate.alpha > before.rates[name].alpha}
    for name, counts in after.frequencies.items():
        for outcome, count in counts.items():
            if count > before.frequencies[name][outcome]:
                yield "outcomes", {"name": name, "outcome": outcome}
    for name, quantity in after.quantities.items():
        if quantity != before.quantities[name]:
            yield "values", {"name": name, "value": float(step.reward[0])}
    for name in before.candidates:
        if name not in after.candidates:
            yield "ruled_out", name


def _propose(question: "Question") -> dict[str, Any]:
    """Independent draws. Weighted by how often each came up, one of them is again an exact draw."""
    posterior = question.posterior()
    if not question.form.spelling:
        left = question.form.to_belief(posterior).candidates
        return {"candidates": [{"name": name, "weight": weight} for name, weight in left.items()]}
    draws = (question.draw(posterior) for _ in range(question.values["count"]))
    return {"ideas": list(map(question.form.show_action, draws)), "candidates": "", "spare": ""}


def _plan(question: "Question") -> dict[str, Any]:
    return {"actions": list(map(question.policy(), question.values["_states"]))}


ANSWERS: dict[str, Callable[["Question"], dict[str, Any]]] = {
    updater.TEMPLATE: _update,
    prior.TEMPLATE: lambda question: {key: [] for key in prior.Draft.model_fields},
    sampler.TEMPLATE: _propose,
    planner.TEMPLATE: _plan,
    planner.STEP_TEMPLATE: lambda question: question.best_action(),
}
