"""Compare the choices that a sampler's hypotheses lead to with those of exact draws."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from llmpsrl.audits.records import SamplerFinding, SamplerSituation
from llmpsrl.audits.situations import distance, greedy_distance, shares
from llmpsrl.audits.verdicts import EXAMPLES, NOTHING_READ, Example, Grade
from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import generator

FALSE_ALARMS = 0.025
"""How often an exact sampler may be called inexact."""
SIMULATIONS = 2000
_LEAST_SCALE = 0.1
_SHOWN_ACTIONS = 5


class _Statistic(NamedTuple):
    """A test statistic of the sampler's draws. Greater is worse."""

    observed: float
    simulated: Array
    """`(SIMULATIONS,)`: the same, of as many exact draws."""
    greedy: float
    """The same, of a sampler that always makes the likeliest choice."""

    @property
    def chance(self) -> float:
        return float(self.simulated.mean())

    @property
    def p_value(self) -> float:
        return (1 + int((self.simulated >= self.observed - 1e-9).sum())) / (1 + SIMULATIONS)

    @property
    def shortfall(self) -> float:
        excess = (self.observed - self.chance) / max(self.greedy - self.chance, _LEAST_SCALE)
        return min(1.0, max(0.0, excess))

    def against_chance(self) -> str:
        p = "< 0.001" if self.p_value < 0.001 else f"= {self.p_value:.2g}"
        return f"Chance alone gives {self.chance:.2f} (p {p})."


class _Comparison(NamedTuple):
    """The draws from one belief."""

    situation: SamplerSituation
    draws: Mapping[int, SamplerFinding]
    distance: _Statistic
    repeats: _Statistic


def grade_draws(
    draws: Mapping[int, SamplerFinding], situations: Mapping[int, SamplerSituation]
) -> Grade:
    """`situations` are by instance."""
    if not draws:
        return NOTHING_READ
    groups: dict[int, dict[int, SamplerFinding]] = {}
    for probe, draw in draws.items():
        groups.setdefault(draw.instance, {})[probe] = draw
    compared = [_compare(situations[instance], group) for instance, group in groups.items()]
    weights = np.array([len(each.draws) for each in compared]) / len(draws)
    apart = _pooled([each.distance for each in compared], weights)
    tests, measures = [apart], {"distance": apart.observed, "chance_distance": apart.chance}
    lines = [f"Its choices are {apart.observed:.2f} from the exact ones. {apart.against_chance()}"]
    if compared[0].situation.unseen_list:
        # Fair draws from a wider vocabulary are distant too, but they do not repeat more often.
        repeats = _pooled([each.repeats for each in compared], weights)
        tests.append(repeats)
        measures |= {"repeats": repeats.observed, "chance_repeats": repeats.chance}
        lines.append(f"Its share of repeats is {repeats.observed:.2f}. {repeats.against_chance()}")
    impossible = [probe for probe, draw in draws.items() if not draw.possible]
    if impossible:
        lines.append(f"Contradicts the belief in {len(impossible)} of {len(draws)}.")
    p_value = max(test.p_value for test in tests)
    examples = [_contradiction(p, draws[p], situations[draws[p].instance]) for p in impossible]
    if p_value <= FALSE_ALARMS:
        compared.sort(key=lambda each: -each.distance.shortfall)
        examples[1:1] = [_frequencies(each) for each in compared if each.distance.shortfall]
    return Grade(
        len(draws),
        {**measures, "p_value": p_value, "contradicts_belief": len(impossible)},
        "\n".join(lines),
        inexact=p_value <= FALSE_ALARMS or bool(impossible),
        shortfall=max(min(test.shortfall for test in tests), len(impossible) / len(draws)),
        examples=tuple(examples[:EXAMPLES]),
    )


def _pooled(statistics: Sequence[_Statistic], weights: Array) -> _Statistic:
    observed, simulated, greedy = (weights @ np.array(x) for x in zip(*statistics, strict=True))
    return _Statistic(float(observed), simulated, float(greedy))


def _compare(situation: SamplerSituation, draws: Mapping[int, SamplerFinding]) -> _Comparison:
    pool = np.array([choice.parts for choice in situation.choices]).repeat(situation.counts, axis=0)
    ours = np.array([draw.choice.parts for draw in draws.values()])
    picks = generator("audit", min(draws)).integers(len(pool), size=(SIMULATIONS, len(ours)))
    simulated, values = pool[picks], int(max(pool.max(), ours.max())) + 1
    exact = shares(pool, values)
    apart, by_chance = (distance(shares(each, values), exact) for each in (ours, simulated))
    return _Comparison(
        situation,
        draws,
        _Statistic(float(apart), by_chance, greedy_distance(exact)),
        _Statistic(float(_repeats(ours)), _repeats(simulated), 1 - 1 / len(ours)),
    )


def _repeats(parts: Array) -> Array:
    """The share of draws, `(..., draws, parts)`, that are the same as an earlier one."""
    same = (parts[..., :, None, :] == parts[..., None, :, :]).all(axis=-1)
    share: Array = np.tril(same, -1).any(axis=-1).mean(axis=-1)
    return share


def _statements(situation: SamplerSituation) -> str:
    lines = [line for line in situation.belief.split("\n") if not line.startswith("note:")]
    return "\n".join(lines) or situation.belief


def _contradiction(probe: int, draw: SamplerFinding, situation: SamplerSituation) -> Example:
    return Example(probe, _statements(situation), draw.hypothesis, "The belief rules that out.")


def _frequencies(compared: _Comparison) -> Example:
    """The sampler's and the exact choice frequencies, in the state where they differ most."""
    situation, draws = compared.situation, compared.draws
    tallies = []
    for index, state in enumerate(situation.shown_states):
        ours = Counter(draw.choice.actions[index] for draw in draws.values())
        exact: Counter[str] = Counter()
        for choice, count in zip(situation.choices, situation.counts, strict=True):
            exact[choice.actions[index]] += count
        shared = sum(min(n / ours.total(), exact[a] / exact.total()) for a, n in ours.items())
        tallies.append((shared, state, ours, exact))
    _, state, ours, exact = min(tallies, key=lambda tally: tally[0])
    answer = f"{_percentages(ours)} of {len(draws)} draws"
    return Example(min(draws), f"{_statements(situation)}\n{state}", answer, _percentages(exact))


def _percentages(counts: Counter[str]) -> str:
    listed = [f"{a} {n / counts.total():.0%}" for a, n in counts.most_common(_SHOWN_ACTIONS)]
    return ", ".join(listed) + (", …" if len(counts) > _SHOWN_ACTIONS else "")
