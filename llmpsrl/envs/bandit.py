"""Multi-armed bandits: each arm pays around its own hidden mean."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from llmpsrl.bayes.belief import Quantity, Rate
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.envs.family import Parameters, Traits, World
from llmpsrl.envs.labels import check_names, labels, shuffles
from llmpsrl.problems.bandit.rules import Bandit

MAX_ARMS = 10_000
_OWN_KEYS = {
    "bernoulli": {"prior_alpha", "prior_beta"},
    "gaussian": {"noise", "prior_mean", "prior_sd"},
}


class BanditParameters(Parameters):
    rewards: Literal["bernoulli", "gaussian"] = "bernoulli"
    means: dict[str, float] | list[float] | Literal["uniform", "normal"]
    """By name, unnamed, or drawn for each trial from U(0, 1) or from the normal prior."""
    arms: Annotated[int, Field(ge=2, le=MAX_ARMS)] = 5
    """How many means are drawn."""
    prior_alpha: PositiveFloat = 1
    prior_beta: PositiveFloat = 1
    noise: PositiveFloat = 1
    prior_mean: float = 0
    prior_sd: PositiveFloat = 1

    @field_validator("means", mode="wrap")
    @classmethod
    def _explain_means(cls, value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValueError:
            pairs = value.items() if isinstance(value, dict) else ()
            wrong = [f"'{name}' has {mean!r}; " for name, mean in pairs if type(mean) is str]
            raise ValueError(
                "".join(wrong[:1])
                + 'give a list of numbers, a table of names and numbers, "uniform" or "normal"'
            ) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        for kind, keys in _OWN_KEYS.items():
            if kind != self.rewards and given & keys:
                raise ValueError(f'{min(given & keys)} applies only with rewards = "{kind}"')
        if isinstance(self.means, str):
            if self.means == "normal" and self.rewards == "bernoulli":
                raise ValueError('means = "normal" applies only with rewards = "gaussian"')
            return self
        if not 2 <= len(self.means) <= MAX_ARMS:
            raise ValueError(f"means must list 2 to {MAX_ARMS:,} arms, not {len(self.means):,}")
        if "arms" in given and self.arms != len(self.means):
            raise ValueError(f'means lists {len(self.means)} arms. Set means = "uniform" as well')
        check_names(self._names() or (), "arm")
        outside = [mean for mean in self._listed() if not 0 <= mean <= 1]
        if outside and self.rewards == "bernoulli":
            raise ValueError(
                f"the mean {outside[0]:g} is no probability. Write 12% as 0.12, "
                'or set rewards = "gaussian"'
            )
        return self

    def _names(self) -> list[str] | None:
        return [name.strip() for name in self.means] if isinstance(self.means, dict) else None

    def _listed(self) -> list[float]:
        if isinstance(self.means, str):
            return []
        return list(self.means.values()) if isinstance(self.means, dict) else self.means

    def world(self) -> World:
        arms = len(self._listed()) or self.arms
        prior: Rate | Quantity = Rate(self.prior_alpha, self.prior_beta)
        if self.rewards == "gaussian":
            prior = Quantity(self.prior_mean, self.prior_sd, self.noise)
        problem = Bandit(arms, prior)

        def environment(seed: int, trials: range, _: object) -> "BanditEnvironment":
            shuffle = shuffles(seed, trials, arms)[:, 0]
            if self.means == "uniform":
                means = Noise(seed, "means", trials).first(arms)
            elif self.means == "normal":
                draws = Noise(seed, "means", trials, normal=True).first(arms)
                means = self.prior_mean + self.prior_sd * draws
            else:
                means = np.array(self._listed())[shuffle]
            noise = Noise(seed, "rewards", trials, normal=not problem.bernoulli)
            return BanditEnvironment(problem, means, noise, labels(seed, self._names(), shuffle[0]))

        return World(
            problem, Traits(horizon=1, beside=("psrl", "greedy"), bandit=True), environment
        )


class BanditEnvironment:
    episode_over = True
    solved = False

    def __init__(self, problem: Bandit, means: Array, noise: Noise, names: tuple[str, ...]) -> None:
        self.truth = means
        self._prior = problem.arm_prior
        self._best = means.max(axis=1)
        self._trial = np.arange(len(means))
        self._noise = noise
        self._names = names
        self._state = State(0, np.zeros(len(means), dtype=np.intp))
        self._episode = 0

    async def briefing(self) -> Briefing:
        return Briefing(self._names)

    async def reset(self, episode: int) -> State:
        self._episode = episode
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        mean, noise = self.truth[self._trial, action], self._noise[self._episode]
        if isinstance(self._prior, Rate):
            reward = (noise < mean).astype(float)
        else:
            reward = mean + self._prior.noise * noise
        return Step(self._state, action, reward, reward, self._state), self._best - mean

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        worst = self.truth.min(axis=1)
        return self._best - worst, np.minimum(worst, 0)
