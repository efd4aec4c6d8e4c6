"""What one entry scored and spent, over the trials that a report uses."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from llmpsrl.core.protocols import Array
from llmpsrl.families.family import Traits
from llmpsrl.llm.mock import MOCK_NOTICE
from llmpsrl.reports import statistics
from llmpsrl.reports.billing import Bill
from llmpsrl.reports.statistics import Curve, Estimate, Interval
from llmpsrl.runs.config.experiment import Entry, Experiment

Measure = Literal["regret", "return"]
_MANY_INVALID = 0.25
"""At this share of invalid replies, one question in 64 gets no usable one in three tries."""


def has_mock_world(experiment: Experiment) -> bool:
    return any(model.partition(",")[0] == "mock" for model in experiment.world.values())


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    entry: Entry
    label: str
    """Unique within its report."""
    traits: Traits
    measure: Measure
    """Regret, or return if the task has no known optimum."""
    seeds: Array
    """`(trials,)`. A seed and a trial number together name a hidden instance."""
    trial_numbers: Array
    """`(trials,)`, counted from 0."""
    origins: Array
    """`(trials, 2)`: which of the report's runs holds each trial, and as which of its entries."""
    regret: Array
    """`(trials, episodes)`, for each episode alone. NaN where there is no known optimum."""
    reward: Array
    """`(trials, episodes)`."""
    won: Array | None
    """`(trials,)`: whether each was solved. None if the task cannot be."""
    abandoned: int
    """The number of episodes that ended early because there was no usable action."""
    planned: int
    finished: int
    """Trials that ended, whether or not the report can use them."""
    usage: Bill
    """The agent's whole bill, with unfinished, restarted and unanswered attempts."""
    reported_usage: Bill
    """The agent's calls in the reported trials."""
    world_usage: Bill
    """The whole bill of the models that played the world for this entry."""

    def __repr__(self) -> str:
        return (
            f"Result({self.title!r}, trials={self.trials}, "
            f"{self.measure}={self.mean}, ci95={self.ci95})"
        )

    @property
    def agent(self) -> str:
        return self.entry.agent

    @property
    def model(self) -> str | None:
        return self.entry.model

    @property
    def title(self) -> str:
        """The label, with a warning if the mock played."""
        if not self.entry.mock:
            return self.label
        if self.label.endswith(" · mock"):
            return self.label.removesuffix("mock") + MOCK_NOTICE
        return f"{self.label} ({MOCK_NOTICE})"

    @property
    def trials(self) -> int:
        return len(self.seeds)

    @property
    def values(self) -> Array:
        """`regret`, or `reward` where the measure is return."""
        return self.regret if self.measure == "regret" else self.reward

    @cached_property
    def totals(self) -> Array:
        """`(trials,)`: each trial's regret or return at the last episode."""
        return np.asarray(self.values.sum(axis=1))

    @property
    def cumulative_regret(self) -> Array:
        return self.regret.cumsum(axis=1)

    @property
    def cumulative_reward(self) -> Array:
        return self.reward.cumsum(axis=1)

    @cached_property
    def estimate(self) -> Estimate:
        least, most = statistics.floor(self.values), self._most * self.values.shape[1]
        return statistics.estimate(self.totals, least=least, most=most)

    @property
    def mean(self) -> float | None:
        return self.estimate.mean

    @property
    def ci95(self) -> Interval | None:
        """None if the trials are too few or all alike."""
        return self.estimate.ci95

    @cached_property
    def curve(self) -> Curve:
        return statistics.curve(self.values, most=self._most)

    @property
    def _most(self) -> float:
        return 1 if self.traits.game else math.inf

    @cached_property
    def solved(self) -> Estimate | None:
        """The share of games won."""
        return None if self.won is None else statistics.rate(self.won)

    @cached_property
    def suffix_failures(self) -> Estimate | None:
        """The share of a bandit's trials in which the best arm is never played after half-time."""
        if not self.traits.bandit:
            return None
        late = self.regret[:, self.regret.shape[1] // 2 :]
        return statistics.rate(late.min(axis=1) > 0)

    @property
    def failure(self) -> str | None:
        """In words, the role whose replies most often could not be used, if that was common."""
        bills = self.reported_usage.by_role
        shares = {role: bill.invalid / bill.calls for role, bill in bills.items() if bill.calls}
        role = max(shares, key=shares.__getitem__, default=None)
        if role is None or shares[role] <= _MANY_INVALID:
            return None
        return f"{shares[role]:.0%} of the {role}'s replies were invalid"

    @property
    def cost_per_trial(self) -> float | None:
        """The mean cost of the agent's calls in a reported trial, in US dollars."""
        cost = self.reported_usage.cost
        return cost / self.trials if cost is not None and self.trials else None

    def to_json(self) -> dict[str, Any]:
        entry, returns = self.entry, statistics.estimate(self.reward.sum(axis=1))
        return {
            "label": self.label,
            "agent": self.agent,
            "model": self.model,
            "trials": self.trials,
            "regret": _json(self.estimate) if self.measure == "regret" else None,
            "return": _json(self.estimate if self.measure == "return" else returns),
            "solve_rate": _json(self.solved),
            "suffix_failure_rate": _json(self.suffix_failures),
            **self.usage.to_json(),
            "abandoned_episodes": self.abandoned,
            "cost_per_trial_usd": self.cost_per_trial,
            "reported_usage": self.reported_usage.to_json(),
            "usage_by_role": _by_role(self.usage),
            "world_usage_by_role": _by_role(self.world_usage),
            "trials_planned": self.planned,
            "trials_finished": self.finished,
            "mock": entry.mock,
            "roles": entry.roles,
            "steps": entry.steps,
            "weights": entry.weighing,
            "control": entry.control,
            "prompts": entry.prompts,
            "prompts_hash": entry.prompts_hash,
        }


def _json(estimate: Estimate | None) -> dict[str, Any] | None:
    if estimate is None:
        return None
    return {"mean": estimate.mean, "ci95": estimate.ci95 and [float(end) for end in estimate.ci95]}


def _by_role(bill: Bill) -> dict[str, Any]:
    return {role: part.to_json() for role, part in bill.by_role.items()}
