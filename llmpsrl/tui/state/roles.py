"""When each role of an agent works, and how a screen tells of it."""

from typing import NamedTuple, TypeVar

from llmpsrl.runs.play.loop import Phase

T = TypeVar("T")


class Part(NamedTuple):
    phase: Phase
    work: str


PARTS = {
    "sampler": Part("begin", "draws a hypothesis"),
    "planner": Part("act", "acts as if the hypothesis were true"),
    "actor": Part("act", "chooses an action"),
    "proposer": Part("act", "lists actions to weigh"),
    "regret_estimator": Part("act", "estimates each action's regret"),
    "information_estimator": Part("act", "estimates what each action would teach"),
    "updater": Part("learn", "rewrites the belief"),
    "reflector": Part("learn", "writes advice"),
}
"""Roles that are not listed play the world."""


def by_role(begin: T, act: T, learn: T) -> dict[str, T]:
    """A value for each role, from the value of its phase."""
    values = {"begin": begin, "act": act, "learn": learn}
    return {role: values[part.phase] for role, part in PARTS.items()}
