"""The exact roles behind the `Model` interface. It tests plumbing, and is no language model."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from llmpsrl.agents.prompted import ids_mock as informed
from llmpsrl.agents.prompted.guided import mock as guided
from llmpsrl.bayes.belief import Belief
from llmpsrl.bayes.notation import read_belief, write_belief
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import State
from llmpsrl.families.problem import Averageable, Hypothesis, Posterior
from llmpsrl.families.text import ExactForm, TextForm
from llmpsrl.llm.model import Reply, Request, Usage, estimate_tokens

MOCK_NOTICE = "mock, not a language model"
_FREE_TEXT = "Mock text"


@dataclass(frozen=True)
class Question:
    values: Mapping[str, Any]
    rng: np.random.Generator
    fault: str | None
    """A planted fault, which an audit should find."""

    @property
    def form(self) -> ExactForm:
        form: ExactForm = self.values["_form"]
        return form

    def posterior(self) -> Posterior:
        try:
            belief = read_belief(self.values["belief"])
        except BadInput:
            belief = Belief()
        posterior: Posterior = self.form.to_posterior(belief)
        return posterior

    def draw(self, posterior: Posterior) -> Hypothesis:
        if self.fault != "greedy-sampler":
            return posterior.sample(self.rng)
        if isinstance(posterior, Averageable):
            return posterior.mean()
        return posterior.sample(np.random.default_rng(0))

    def policy(self) -> Callable[[State], str]:
        form, blind = self.form, self.fault == "short-sighted-planner"
        optimal = form.problem.solve(self.values["_hypothesis"], self.rng)
        last = form.problem.horizon - 1
        return lambda state: form.show_action(optimal(State(last, state.value) if blind else state))

    def best_action(self) -> dict[str, Any]:
        action = self.policy()(self.values["_state"])
        return {"reason": "It is best if the hypothesis is true.", "action": action}


def _update(question: Question) -> dict[str, Any]:
    form = question.form
    forgets = question.fault == "forgetful-updater"
    posterior = form.problem.prior(1) if forgets else question.posterior()
    posterior.update(question.values["_steps"])
    return {"belief": write_belief(form.to_belief(posterior))}


def _sample(question: Question) -> dict[str, Any]:
    return question.form.write_hypothesis(question.draw(question.posterior()))


EXACT_ANSWERS: dict[str, Callable[[Question], dict[str, Any]]] = {
    "llm-psrl/updater": _update,
    "llm-psrl/sampler": _sample,
    "llm-psrl/planner": Question.best_action,
    **guided.ANSWERS,
    **informed.ANSWERS,
}


@dataclass(frozen=True)
class Mock:
    fault: str | None = None
    delay: float = 0.0
    words: int = 0
    """Added to each free text, to stand for a wordier model in an estimate."""

    async def complete(self, request: Request) -> Reply:
        await asyncio.sleep(self.delay)
        text = json.dumps(self._answer(request), ensure_ascii=False)
        text = text.replace(_FREE_TEXT, _FREE_TEXT + " word" * self.words)
        prompt = sum(estimate_tokens(message.text) for message in request.messages)
        return Reply(text, Usage(prompt, estimate_tokens(text)), "mock")

    def _answer(self, request: Request) -> Any:
        values, rng = request.values, np.random.default_rng(request.seed)
        form: TextForm | None = values.get("_form")
        exact = EXACT_ANSWERS.get(values.get("_template", ""))
        if exact and isinstance(form, ExactForm):
            return exact(Question(values, rng, self.fault))
        answer = any_valid(request.schema, request.schema, rng)
        guided.amend(answer, values)
        informed.amend(answer, values)
        if isinstance(form, ExactForm) and "action" in answer:
            answer["action"] = form.show_action(form.problem.random_action(values["_state"], rng))
        elif "action" in answer and values.get("actions"):
            answer["action"] = values["actions"][rng.integers(len(values["actions"]))]
        return answer


def any_valid(schema: Mapping[str, Any], root: Mapping[str, Any], rng: np.random.Generator) -> Any:
    """A seeded value that fits `schema`, whose references are in `root`."""
    if "$ref" in schema:
        return any_valid(root["$defs"][schema["$ref"].rpartition("/")[2]], root, rng)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][rng.integers(len(schema["enum"]))]
    if "anyOf" in schema:
        return any_valid(schema["anyOf"][0], root, rng)
    match schema["type"]:
        case "object":
            return {key: any_valid(part, root, rng) for key, part in schema["properties"].items()}
        case "array":
            count = max(schema.get("minItems", 0), min(2, schema.get("maxItems", 2)))
            return [any_valid(schema["items"], root, rng) for _ in range(count)]
        case "boolean":
            return bool(rng.random() < 0.25)
        case "integer":
            return 1
        case "number":
            return round(rng.uniform(0.01, 1), 2)
    return f"{_FREE_TEXT} {rng.integers(1000)}."
