"""The options of `pfn-ts`, and the agent that they describe."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.contextual.encodings import Encoding, History, Joint, Separate
from llmpsrl.agents.contextual.pfn_ts import PFNTS
from llmpsrl.agents.contextual.warmup import WarmedUp, WarmupOptions
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes.belief import Rate
from llmpsrl.core.errors import BadInput
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem
from llmpsrl.llm.question import Role
from llmpsrl.pfn import own, tabicl
from llmpsrl.pfn.predictor import ExactPredictor, Predictor, Shape
from llmpsrl.pfn.prefixes import Prefixes
from llmpsrl.pfn.subclt import geometric_grid

MAX_ROUNDS = 100_000
MAX_ARMS = 1000
MAX_JOINT_ARMS = 32
_BLOCK_TRIALS = 20
_BLOCK_ARMS = 400
_BLOCK_NUMBERS = 2000
"""Trials × features: with `MAX_ROUNDS`, this bounds the log of a block."""


class PFNOptions(WarmupOptions):
    predictor: Literal["own", "tabicl", "exact"] = "own"
    weights: Path | None = None
    """TabICL's checkpoint. Left out, it comes from the Hugging Face hub."""
    encoding: Literal["adaptive", "separate", "joint"] = "adaptive"
    base: Annotated[float, Field(ge=1.1, le=10)] = 2
    centre: Literal["current", "snapshot"] = "current"
    greedy: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weights and self.predictor != "tabicl":
            raise ValueError("weights= applies only with predictor=tabicl")
        if self.predictor == "exact" and self.encoding == "joint":
            raise ValueError("predictor=exact takes each arm separately")
        if self.greedy and self.centre == "current" and "base" in self.model_fields_set:
            raise ValueError("base= has no effect on greedy play")
        return self


def fits(problem: Problem, options: PFNOptions) -> bool:
    return isinstance(problem, Bandit if options.predictor == "exact" else Bandit | Contextual)


def check(problem: Problem, options: PFNOptions, episodes: int) -> None:
    arms = _sizes(problem)[0]
    most_arms = MAX_JOINT_ARMS if options.encoding == "joint" else MAX_ARMS
    for size, limit, what in ((episodes, MAX_ROUNDS, "episodes"), (arms, most_arms, "arms")):
        if size > limit:
            raise BadInput(
                f"pfn-ts with encoding={options.encoding} takes up to {limit:,} {what}, "
                f"not {size:,}. Use fewer, or another agent."
            )
    if options.predictor == "tabicl":
        tabicl.load_regressor(options.weights)


def block(problem: Problem, options: PFNOptions) -> int | None:
    if options.predictor != "own":
        return 1 if options.predictor == "tabicl" else None
    arms, shape = _sizes(problem)
    return max(1, min(_BLOCK_TRIALS, _BLOCK_ARMS // arms, _BLOCK_NUMBERS // (shape.features + 1)))


def roles(problem: Problem, options: PFNOptions) -> list[Role]:
    names = {
        "own": f"llmpsrl's own network {own.weights_digest()}, not the paper's TabICL",
        "tabicl": f"TabICL, from {options.weights.name if options.weights else 'the hub'}",
        "exact": "the exact posterior",
    }
    return [
        Role("predictor", "act", "predicts each arm's reward").by_code(names[options.predictor])
    ]


def pfn_ts(context: AgentContext, options: PFNOptions) -> WarmedUp:
    arms, shape = _sizes(context.problem)
    log, grid = History(context.trials, arms, shape.features), geometric_grid(options.base)

    def prefixes(shape: Shape) -> Callable[..., Prefixes]:
        predictor = _predictor(context.problem, options, shape)
        return partial(Prefixes, predictor, grid=grid, current=options.centre == "current")

    encodings: list[Encoding] = []
    if options.encoding != "joint":
        encodings.append(Separate(log, prefixes(shape)))
    if options.encoding != "separate" and options.predictor != "exact" and arms <= MAX_JOINT_ARMS:
        encodings.append(Joint(log, prefixes(Shape(arms + shape.features, shape.binary, arms))))
    agent = PFNTS(log, encodings, context.rng, binary=shape.binary, greedy=options.greedy)
    return WarmedUp(agent, context.trials, arms, options.warmup)


def _sizes(problem: Problem) -> tuple[int, Shape]:
    if isinstance(problem, Bandit):
        return problem.arms, Shape(0, problem.bernoulli)
    assert isinstance(problem, Contextual)
    return problem.arms, Shape(problem.features, problem.binary)


def _predictor(problem: Problem, options: PFNOptions, shape: Shape) -> Predictor:
    if options.predictor == "own":
        return own.OwnPredictor(shape)
    if options.predictor == "tabicl":
        return tabicl.TabICLPredictor(shape, options.weights)
    assert isinstance(problem, Bandit)
    prior = problem.arm_prior
    if isinstance(prior, Rate):
        return ExactPredictor(prior.alpha / sum(prior), sum(prior), None)
    return ExactPredictor(prior.mean, (prior.noise / prior.sd) ** 2, prior.noise)


PFN_TS = AgentKind(
    "Thompson sampling over a prior-data fitted network",
    pfn_ts,
    fits,
    PFNOptions,
    roles,
    block=block,
    check=check,
)
