"""The role that each probe tests, and the records that it stores. They are graded when read."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from llmpsrl.families.text import Truth
from llmpsrl.runs.store.reader import RunReader

ROLES = ("updater", "sampler", "planner")
DRAWS = 10
"""How many of the sampler's probes share one belief."""
FINDING, WEIGHTS = "finding", "weights"
"""The kinds of input under which a probe stores its records."""

# Roles alternate, so a partial audit covers them all. The sampler's frequencies need most probes.
_ROUND = ("sampler", *ROLES, "sampler", "updater", "planner", *ROLES)


def role_of(probe: int) -> str:
    return _ROUND[probe % len(_ROUND)]


def instance_of(probe: int) -> int:
    """The trial whose hidden instance a probe uses: itself, or its belief's first draw."""
    if role_of(probe) != "sampler":
        return probe
    places = [place for place, role in enumerate(_ROUND) if role == "sampler"]
    rounds, place = divmod(probe, len(_ROUND))
    draw = rounds * len(places) + places.index(place)
    rounds, first = divmod(draw - draw % DRAWS, len(places))
    return rounds * len(_ROUND) + places[first]


class UpdaterFinding(BaseModel):
    kind: Literal["update"] = "update"
    prior: str
    before: str
    steps: list[str]
    exact: str
    answer: str
    truth: Truth


class PolicySample(BaseModel):
    """What the exact planner does with one hypothesis, in each of a situation's states."""

    actions: tuple[str, ...]
    parts: tuple[int, ...]
    """The same as numbers: one for an action, or for each symbol of a word."""


class SamplerSituation(BaseModel):
    """A belief that the sampler draws from, with the choices of many exact draws."""

    belief: str
    states: list[tuple[int, list[int] | int]]
    shown_states: list[str]
    choices: list[PolicySample]
    counts: list[int]
    unseen_list: bool = False
    """Whether exact draws come from a list that the model is not shown."""


class SamplerFinding(BaseModel):
    kind: Literal["draw"] = "draw"
    instance: int
    hypothesis: str
    possible: bool
    choice: PolicySample


class PlannerFinding(BaseModel):
    kind: Literal["decision"] = "decision"
    hypothesis: str
    state: str
    action: str
    best: str
    loss: float
    random_loss: float


class WeightsFinding(BaseModel):
    """One list that a role weighed during a probe."""

    given: str
    heaviest: str
    exact: str
    """The true chances of the heaviest options."""
    ranking: float | None
    miscalibration: float


class Unanswered(BaseModel):
    kind: Literal["unanswered"] = "unanswered"
    reply: str
    fault: str


Finding = UpdaterFinding | SamplerFinding | PlannerFinding | Unanswered
_FINDING: TypeAdapter[Finding] = TypeAdapter(Annotated[Finding, Field(discriminator="kind")])


def stored_finding(run: RunReader, probe: int) -> Finding:
    return _FINDING.validate_python(run.inputs(0, probe, FINDING).get(0))


def stored_weights(run: RunReader, probe: int) -> list[WeightsFinding]:
    return list(map(WeightsFinding.model_validate, run.inputs(0, probe, WEIGHTS).get(0, ())))


def situation_key(instance: int) -> str:
    return f"situation {instance}"
