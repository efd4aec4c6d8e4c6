"""PFN-TS (Tan et al., arXiv:2605.10137): Thompson sampling over a prior-data fitted network."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from llmpsrl.agents.context import AgentContext
from llmpsrl.agents.contextual.encodings import Encoding, History, Joint, Separate
from llmpsrl.agents.contextual.warmup import WarmedUp, WarmupOptions
from llmpsrl.agents.exact.simple import BaseAgent
from llmpsrl.agents.kind import AgentKind
from llmpsrl.bayes.belief import Rate
from llmpsrl.bayes.planning import best
from llmpsrl.core.errors import BadInput
from llmpsrl.core.protocols import Array, State, Step
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.problem import Problem
from llmpsrl.llm.question import Role
from llmpsrl.pfn import own, tabicl
from llmpsrl.pfn.predictor import ExactPredictor, Predictor, Shape
from llmpsrl.pfn.subclt import Prefixes, geometric_grid

MAX_ROUNDS = 100_000
MAX_ARMS = 1000
MAX_JOINT_ARMS = 32
_BLOCK_TRIALS = 20
_BLOCK_ARMS = 400
_BLOCK_NUMBERS = 2000
"""Trials × features: with `MAX_ROUNDS`, this bounds the log of a block."""
_CLEAR_LEAD = 2
"""The lead that the second encoding needs, in standard errors."""


class PFNTS(BaseAgent):
    """With two encodings, a trial uses the second only while it forecasts clearly better."""

    def __init__(
        self,
        log: History,
        encodings: Sequence[Encoding],
        rng: np.random.Generator,
        *,
        binary: bool,
        greedy: bool,
    ) -> None:
        self._log, self._encodings, self._rng = log, encodings, rng
        self._binary, self._greedy = binary, greedy
        self._trial = np.arange(log.trials)
        self._lead, self._lead_variance = np.zeros((2, log.trials))

    async def act(self, state: State) -> Array:
        contexts = self._contexts(state)
        leader = self._lead > _CLEAR_LEAD * np.sqrt(self._lead_variance)
        draws = np.empty((self._log.trials, self._log.arms))
        for number, encoding in enumerate(self._encodings):
            if len(trials := self._trial[leader == number]):
                draws[trials] = self._draw(encoding, trials, contexts[trials])
        return best(draws, self._rng)

    def _draw(self, encoding: Encoding, trials: Array, contexts: Array) -> Array:
        """A mean reward for each arm, `(trials, arms)`. An unknown one is infinite."""
        histories, queries = encoding.every_arm(trials, contexts)
        prefixes, draws = encoding.prefixes, np.full(queries.shape[:2], np.inf)
        ready = prefixes.ready(histories)
        if ready.any() and self._greedy:
            draws[ready] = prefixes.means(histories[ready], queries[ready])
        elif ready.any():
            known = histories[ready]
            mean, variance = prefixes.posterior(known, queries[ready], binary=self._binary)
            if not variance.all():
                owners = trials.repeat(len(histories) // len(trials))[ready]
                variance = self._pool_zeros(variance, owners, prefixes.lengths[known])
            noise = np.where(np.isinf(variance), 1, self._rng.standard_normal(mean.shape))
            draws[ready] = mean + np.sqrt(variance) * noise
        return draws.reshape(len(trials), -1)

    def _pool_zeros(self, variance: Array, trials: Array, rows: Array) -> Array:
        """Where an arm's rewards were all equal (no sales yet, say), use all arms' variance."""
        pooled = self._log.reward_variance()[trials] / rows
        return np.where(variance > 0, variance, pooled[:, None])

    async def observe(self, step: Step) -> None:
        contexts = self._contexts(step.state)
        places = [each.locate(self._trial, step.action, contexts) for each in self._encodings]
        if len(self._encodings) > 1:
            self._score(places, step.reward)
        self._log.add(contexts, step.action, step.reward)
        for encoding, (histories, _) in zip(self._encodings, places, strict=True):
            encoding.prefixes.lengths[histories] += 1

    def _score(self, places: Sequence[tuple[Array, Array]], rewards: Array) -> None:
        """Compare the encodings' CRPS, on a reward that they have not seen."""
        caches = [encoding.prefixes for encoding in self._encodings]
        pairs = list(zip(caches, places, strict=True))
        scored = np.all([cache.ready(histories) for cache, (histories, _) in pairs], axis=0)
        if not scored.any():
            return
        score: Callable[..., Array] = brier if self._binary else normal_crps
        forecasts = [cache.forecast(at[scored], rows[scored, None]) for cache, (at, rows) in pairs]
        first, second = (score(rewards[scored] - mean[:, 0], sd[:, 0]) for mean, sd in forecasts)
        # Later rounds count for more: with few rows, pooling always forecasts better.
        gain = self._log.rounds * (first - second)
        self._lead[scored] += gain
        self._lead_variance[scored] += gain**2

    def _contexts(self, state: State) -> Array:
        """A bandit without contexts has rows with no features."""
        return state.value if state.value.ndim == 2 else np.empty((len(state.value), 0))


def brier(error: Array, sd: Array) -> Array:
    """The CRPS of a forecast of 0 or 1."""
    return error**2


def normal_crps(error: Array, sd: Array) -> Array:
    from scipy.special import erf

    z = error / np.maximum(sd, 1e-9 * abs(error) + 1e-300)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    crps: Array = error * erf(z / np.sqrt(2)) + sd * (2 * density - 1 / np.sqrt(np.pi))
    return crps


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
    role = Role("predictor", "act", "predicts each arm's reward")
    return [role.by_code(names[options.predictor])]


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
