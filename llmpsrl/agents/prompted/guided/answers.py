"""The mock's answers to the guided roles."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llmpsrl.agents.prompted import exact_answers
from llmpsrl.agents.prompted.guided.edits import MARKS
from llmpsrl.bayes.constraints import ELSEWHERE, IN_PLACE
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.problem import Hypothesis
from llmpsrl.families.text import ExactForm, TextForm
from llmpsrl.llm.model import MockCall

_VERDICTS = {mark: verdict for verdict, mark in MARKS.items()}
Edit = tuple[str, Any]


def update(form: TextForm, steps: Sequence[Step], shown: Mapping[str, Any], call: MockCall) -> Any:
    """`shown` holds the template's variables."""
    if not isinstance(form, ExactForm):
        return _count_actions(call.any_valid(), shown)
    reply: dict[str, Any] = {key: [] for key in shown["edits"]}
    # Code keeps what is already known, so only new evidence can be forgotten.
    for step in [] if call.fault == "forgetful-updater" else steps:
        for key, edit in _feedback(form, step) if form.spelling else _observations(form, step):
            # An edited belief may hold nothing that this edit could apply to.
            reply.get(key, []).append(edit)
    return reply | {"note": ""} if "note" in reply else reply


def _count_actions(answer: dict[str, Any], shown: Mapping[str, Any]) -> dict[str, Any]:
    """With no exact roles, an action that names an unknown is still an observation of it."""
    if "events" in answer:
        tried = (step for step in shown["steps"] if step.action in shown["rates"])
        answer["events"] = [{"name": step.action, "success": step.reward > 0} for step in tried]
    for seen in answer.get("outcomes", ()):
        seen["outcome"] = next(iter(shown["frequencies"][seen["name"]]))
    if "values" in answer:
        tried = (step for step in shown["steps"] if step.action in shown["quantities"])
        answer["values"] = [{"name": step.action, "value": step.reward} for step in tried]
    return answer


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


def propose(form: ExactForm, belief: str, count: int, call: MockCall) -> dict[str, Any]:
    """Independent draws. Weighted by how often each came up, one of them is again an exact draw."""
    posterior = exact_answers.posterior_of(form, belief)
    names = (form.show_action(exact_answers.draw(posterior, call)) for _ in range(count))
    return {"candidates": [{"name": name, "weight": 1} for name in names]}


def plan(form: ExactForm, hypothesis: Hypothesis, states: Sequence[State], call: MockCall) -> Any:
    return {"actions": list(map(exact_answers.policy(form, hypothesis, call), states))}
