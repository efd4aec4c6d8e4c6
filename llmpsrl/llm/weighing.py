"""Weighing: given a prompt and options, how likely is each?

A model that gives its own probabilities has every option scored as its reply. Any other states
weights for a short list.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from llmpsrl.core.errors import BadInput, InvalidReply, NoAnswer
from llmpsrl.core.protocols import Array
from llmpsrl.llm.ask import Asker
from llmpsrl.llm.model import OPTION, MockCall, Scoring
from llmpsrl.llm.prompts.templates import TemplateFault
from llmpsrl.llm.providers.spec import ModelSpec
from llmpsrl.llm.question import Question, Template, one_of, schema_of
from llmpsrl.llm.replies import match_label

Method = Literal["scored", "stated"]
MOST_OPTIONS: dict[Method, int] = {"scored": 20_000, "stated": 40}
"""In one call."""
WORDING = "shared/weights"

SHARED_EQUALLY = 0.01
"""The part of the weight that rival options share equally, so that none has 0."""
LEAST_CHANCE = 0.01
"""A statement's chance stays this far from 0 and 1, so that one mistake can be outweighed."""
_REPLY_POINT = "\0reply point\0"
_TOKENS_AN_OPTION = 20


@dataclass(frozen=True)
class Weighing:
    role: str
    prompt: Template
    """It also gets `options` if weights are stated, or else `reply_point` and `option`."""
    options: Sequence[str]
    kind: Literal["rivals", "each"] = "rivals"
    """One of the options is true, or else a statement has a chance of its own under each."""
    exact: Callable[[Sequence[str]], Array] | None = None
    """The right weights of some options, for the mock and for audits."""


class Weight(BaseModel):
    option: str
    weight: float = Field(ge=0)


class Weights(BaseModel):
    weights: list[Weight]


@dataclass(frozen=True)
class Weigher:
    """Weighs for one trial."""

    asker: Asker
    method: Method
    on_unusable: Callable[[NoAnswer], None]
    on_weighed: Callable[[Weighing, Array], None] = lambda weighing, weights: None

    @property
    def limit(self) -> int:
        """The most rivals that it can weigh. Other kinds take as many calls as they need."""
        return MOST_OPTIONS[self.method]

    async def __call__(self, weighing: Weighing) -> Array:
        """Rivals' chances, which sum to 1, or else each option's own. None is 0."""
        ask = self._score if self.method == "scored" else self._state
        firsts = range(0, len(weighing.options), self.limit)
        try:
            parts = [await ask(weighing, weighing.options[at : at + self.limit]) for at in firsts]
        except NoAnswer as failure:
            self.on_unusable(failure)
            return floored(np.full(len(weighing.options), 0.5), weighing)
        weights = floored(np.concatenate(parts), weighing)
        self.on_weighed(weighing, weights)
        return weights

    async def _score(self, weighing: Weighing, options: Sequence[str]) -> Array:
        prompts, name = self.asker.prompts, weighing.prompt.name
        marks = {"options": (), "option": OPTION, "reply_point": _REPLY_POINT, "cache_point": ""}
        text = prompts.render(name, weighing.prompt.variables | marks)
        prompt, _, pattern = (part.strip() for part in text.partition(_REPLY_POINT))
        if OPTION in prompt or OPTION not in pattern:
            file = prompts.files.get(name, name)
            raise TemplateFault(f"{file}: {{{{ option }}}} belongs after {{{{ reply_point }}}}.")
        endings: tuple[str, ...] = ("\n",)
        if weighing.kind != "rivals":
            endings = tuple(f" {prompts.macro(WORDING, word)()}" for word in ("yes", "no"))
        scoring, mock = Scoring(pattern, options, endings), partial(_mock_scores, weighing, options)
        scores = await self.asker.score(weighing.role, prompt, scoring, mock)
        if weighing.kind == "rivals":
            return np.asarray(np.exp(scores[:, 0] - scores.max()))
        return np.asarray((1 + np.tanh((scores[:, 0] - scores[:, 1]) / 2)) / 2)

    async def _state(self, weighing: Weighing, options: Sequence[str]) -> Array:
        def fault(macro: str, *details: object) -> InvalidReply:
            return InvalidReply(self.asker.prompts.macro(WORDING, macro)(*details))

        def read(reply: Weights) -> Array:
            said = {match_label(each.option, options): each.weight for each in reply.weights}
            if missing := [option for at, option in enumerate(options) if at not in said]:
                raise fault("missing", missing)
            weights = np.array([said[at] for at in range(len(options))])
            if weighing.kind == "rivals" and not weights.any():
                raise fault("all_zero")
            if weighing.kind != "rivals" and weights.max() > 1:
                raise fault("above_one")
            return weights / weights.max() if weighing.kind == "rivals" else weights

        marks = {"options": list(options), "option": "", "reply_point": ""}
        question = Question(
            weighing.role,
            Template(weighing.prompt.name, **weighing.prompt.variables, **marks),
            Weights,
            read,
            constraints={
                "weights": {
                    "minItems": len(options),
                    "maxItems": len(options),
                    "prefixItems": list(map(_item_schema, options)),
                },
                "weights.*.option": one_of(options),
            },
            room=sum(_TOKENS_AN_OPTION + len(option) // 3 for option in options),
            mock=partial(_mock_reply, weighing, options),
        )
        return await self.asker(question)


def _item_schema(option: str) -> dict[str, Any]:
    """Where it is enforced, a model can neither repeat an option nor leave one out."""
    schema = schema_of(Weight)[0]
    return {**schema, "properties": {**schema["properties"], "option": {"const": option}}}


def choose_method(wanted: str, models: Sequence[ModelSpec], beside: Sequence[ModelSpec]) -> Method:
    """`auto` scores only if the models `beside` can too, so that all are treated alike."""
    asked = [*models, *beside] if wanted == "auto" else models
    real = [model for model in asked if model.provider != "mock"]
    unable = [model.name for model in real if model.provider != "hf"]
    if wanted == "scored" and unable:
        raise BadInput(f"weights=scored needs an hf: model, and {unable[0]} can only state them.")
    return (
        "scored" if wanted == "scored" or (wanted != "stated" and real and not unable) else "stated"
    )


def floored(weights: Array, weighing: Weighing) -> Array:
    if weighing.kind != "rivals":
        return np.clip(weights, LEAST_CHANCE, 1 - LEAST_CHANCE)
    return np.asarray(
        (1 - SHARED_EQUALLY) * weights / weights.sum() + SHARED_EQUALLY / len(weights)
    )


def _mock_weights(weighing: Weighing, options: Sequence[str], call: MockCall) -> Array:
    rivals = weighing.kind == "rivals"
    if call.fault == ("greedy-sampler" if rivals else "forgetful-updater"):
        return (np.arange(len(options)) == 0) * 1.0 if rivals else np.full(len(options), 0.5)
    weights = weighing.exact(options) if weighing.exact else call.rng.random(len(options)).round(2)
    return weights + 1 if rivals and not weights.any() else weights


def _mock_reply(weighing: Weighing, options: Sequence[str], call: MockCall) -> Any:
    weights = _mock_weights(weighing, options, call).tolist()
    return {"weights": [{"option": o, "weight": w} for o, w in zip(options, weights, strict=True)]}


def _mock_scores(weighing: Weighing, options: Sequence[str], call: MockCall) -> Any:
    weights = _mock_weights(weighing, options, call)
    chances = weights if weighing.kind == "rivals" else np.column_stack([weights, 1 - weights])
    return np.log(chances.ravel() + 1e-12).round(3).tolist()
