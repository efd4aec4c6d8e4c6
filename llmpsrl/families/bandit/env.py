"""Multi-armed bandits: each arm pays around its own hidden mean."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from llmpsrl.bayes.belief import Quantity, Rate
from llmpsrl.core.protocols import Array, Briefing, State, Step
from llmpsrl.core.seeds import Noise
from llmpsrl.families.bandit.problem import Bandit
from llmpsrl.families.bandit.text import BanditForm
from llmpsrl.families.family import (
    ANY_CASE,
    MAX_REWARD,
    Family,
    LoadedTask,
    Parameters,
    Reward,
    Traits,
)
from llmpsrl.families.labels import check_names, labels, shuffles

MAX_ARMS = 10_000
_KEYS_OF_REWARDS = {
    "bernoulli": {"prior_alpha", "prior_beta"},
    "gaussian": {"noise", "prior_mean", "prior_sd"},
}
_FORMS = {
    "means": 'give a list of numbers, a table of names and numbers, "uniform" or "normal"',
    "arms": "give their number, or a list of their names",
}
_FAR = 4

PositiveNumber = Annotated[float, Field(ge=1 / MAX_REWARD, le=MAX_REWARD)]


class BanditParameters(Parameters):
    rewards: Annotated[Literal["bernoulli", "gaussian"], ANY_CASE] = "bernoulli"
    means: Annotated[dict[str, Reward] | list[Reward] | Literal["uniform", "normal"], ANY_CASE]
    """A table by name, a list in the order of `arms`, or the distribution that each trial draws."""
    arms: int | list[str] = 5
    """The arms' names, or how many means are drawn."""
    prior_alpha: PositiveNumber = 1
    prior_beta: PositiveNumber = 1
    noise: PositiveNumber = 1
    prior_mean: Reward = 0
    prior_sd: PositiveNumber = 1

    @field_validator("means", "arms", mode="wrap")
    @classmethod
    def _explain(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        try:
            return validate(value)
        except ValueError:
            pairs = value.items() if isinstance(value, dict) else ()
            wrong = [f"'{name}' has {mean!r}; " for name, mean in pairs if type(mean) is str]
            raise ValueError("".join(wrong[:1]) + _FORMS[str(info.field_name)]) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        given, (names, means) = self.model_fields_set, self._named_means()
        for kind, keys in _KEYS_OF_REWARDS.items():
            if kind != self.rewards and given & keys:
                raise ValueError(f'{min(given & keys)} applies only with rewards = "{kind}"')
        if self.means == "normal" and self.rewards == "bernoulli":
            raise ValueError('means = "normal" applies only with rewards = "gaussian"')
        if not 2 <= self._count <= MAX_ARMS:
            raise ValueError(f"there must be 2 to {MAX_ARMS:,} arms, not {self._count:,}")
        if means and "arms" in given:
            self._check_arms_agree()
        check_names(names, "arm")
        for mean in means:
            self._check_mean(mean)
        return self

    def _check_arms_agree(self) -> None:
        if isinstance(self.arms, int):
            if self.arms != self._count:
                raise ValueError(f'means lists {self._count} arms. Set means = "uniform" as well')
        elif isinstance(self.means, dict):
            raise ValueError("`means` names the arms already. Remove `arms`")
        elif len(self.arms) != self._count:
            raise ValueError(f"there are {len(self.arms)} arms and {self._count} means")

    def _check_mean(self, mean: float) -> None:
        if self.rewards == "bernoulli" and not 0 <= mean <= 1:
            raise ValueError(
                f"the mean {mean:g} is no probability. Write 12% as 0.12, "
                'or set rewards = "gaussian"'
            )
        # Exact agents never recover from such a prior, and would be no reference.
        if "prior_sd" not in self.model_fields_set and abs(mean - self.prior_mean) > _FAR:
            raise ValueError(
                f"the mean {mean:g} is far outside the prior Normal({self.prior_mean:g}, 1). "
                "Set prior_mean and prior_sd to what an agent may know beforehand"
            )

    @property
    def _count(self) -> int:
        if not isinstance(self.means, str):
            return len(self.means)
        return self.arms if isinstance(self.arms, int) else len(self.arms)

    def _named_means(self) -> tuple[list[str], list[float]]:
        """Either may be empty. A table is sorted, so that the order of its keys changes no draw."""
        if isinstance(self.means, dict):
            pairs = sorted((name.strip(), mean) for name, mean in self.means.items())
            return [name for name, _ in pairs], [mean for _, mean in pairs]
        names = [] if isinstance(self.arms, int) else [name.strip() for name in self.arms]
        return names, [] if isinstance(self.means, str) else self.means

    def load(self) -> LoadedTask:
        arms, (names, listed) = self._count, self._named_means()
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
                means = np.array(listed)[shuffle]
            noise = Noise(seed, "rewards", trials, normal=not problem.bernoulli)

            def pay(mean: Array, episode: int) -> Array:
                if problem.bernoulli:
                    return (noise[episode] < mean).astype(float)
                return mean + self.noise * noise[episode]

            return BanditEnvironment(means, means, labels(seed, names, shuffle[0]), pay)

        traits = Traits(horizon=1, beside=("psrl", "greedy"), bandit=True)
        return LoadedTask(problem, traits, environment)


class BanditEnvironment:
    episode_over = True
    solved = None

    def __init__(
        self, truth: Array, means: Array, names: tuple[str, ...], pay: Callable[[Array, int], Array]
    ) -> None:
        """`means` is `(trials, arms)`. `pay` takes the pulled means and the episode."""
        self.truth = truth
        self._means = means
        self._best = means.max(axis=1)
        self._trial = np.arange(len(means))
        self._pay = pay
        self._names = names
        self._state = State(0, np.zeros(len(means), dtype=np.intp))
        self._episode = 0

    async def briefing(self) -> Briefing:
        return Briefing(self._names)

    async def reset(self, episode: int) -> State:
        self._episode = episode
        return self._state

    async def step(self, action: Array) -> tuple[Step, Array]:
        mean = self._means[self._trial, action]
        reward = self._pay(mean, self._episode)
        return Step(self._state, action, reward, reward, self._state), self._best - mean

    def abandon(self, *, penalise: bool) -> tuple[Array, Array]:
        worst = self._means.min(axis=1)
        return self._best - worst, np.minimum(worst, 0)


BANDIT = Family(BanditParameters, (BanditForm,))
