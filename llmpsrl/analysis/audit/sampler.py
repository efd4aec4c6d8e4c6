"""Compare the choices that a sampler's hypotheses lead to with those of exact draws."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from llmpsrl.analysis.audit.grades import EXAMPLES, NOTHING_READ, Example, Grade
from llmpsrl.core.protocols import Array
from llmpsrl.core.seeds import generator
from llmpsrl.runs.probes.records import Draw, Situation
from llmpsrl.runs.probes.situations import distance, greedy_distance, shares

FALSE_ALARMS = 0.025
"""How often an exact sampler may be called inexact."""
SIMULATIONS = 2000
_LEAST_SCALE = 0.1
_SHOWN_ACTIONS = 5


@dataclass(frozen=True)
class _Comparison:
    """The draws from one belief."""

    situation: Situation
    draws: Mapping[int, Draw]
    distance: float
    by_chance: Array
    """`(SIMULATIONS,)`: the distances of as many exact draws."""
    greedy: float


def grade_draws(draws: Mapping[int, Draw], situations: Mapping[int, Situation]) -> Grade:
    """`situations` are by instance."""
    if not draws:
        return NOTHING_READ
    groups: dict[int, dict[int, Draw]] = {}
    for probe, draw in draws.items():
        groups.setdefault(draw.instance, {})[probe] = draw
    compared = [_compare(situations[instance], group) for instance, group in groups.items()]
    weights = np.array([len(each.draws) for each in compared]) / len(draws)
    apart = float(weights @ [each.distance for each in compared])
    simulated = weights @ np.array([each.by_chance for each in compared])
    greedy = float(weights @ [each.greedy for each in compared])
    chance = float(simulated.mean())
    p_value = (1 + int((simulated >= apart - 1e-9).sum())) / (1 + SIMULATIONS)
    impossible = [probe for probe, draw in draws.items() if not draw.possible]
    excess = (apart - chance) / max(greedy - chance, _LEAST_SCALE)
    summary = f"Its choices are {apart:.2f} from the exact posterior's. Chance alone gives "
    summary += f"{chance:.2f} (p {'< 0.001' if p_value < 0.001 else f'= {p_value:.2g}'})."
    if impossible:
        summary += f" Contradicts the belief in {len(impossible)} of {len(draws)}."
    compared.sort(key=lambda each: each.by_chance.mean() - each.distance)
    examples = [_contradiction(p, draws[p], situations[draws[p].instance]) for p in impossible[:1]]
    examples += [_frequencies(each) for each in compared if each.distance > each.by_chance.mean()]
    measures = {"distance": apart, "chance_distance": chance, "greedy_distance": greedy}
    return Grade(
        len(draws),
        {**measures, "p_value": p_value, "contradicts_belief": len(impossible)},
        summary,
        inexact=p_value <= FALSE_ALARMS or bool(impossible),
        shortfall=min(1.0, max(excess, len(impossible) / len(draws))),
        examples=tuple(examples[:EXAMPLES]),
    )


def _compare(situation: Situation, draws: Mapping[int, Draw]) -> _Comparison:
    pool = np.array([choice.parts for choice in situation.choices]).repeat(situation.counts, axis=0)
    ours = np.array([draw.choice.parts for draw in draws.values()])
    values = int(max(pool.max(), ours.max())) + 1
    exact = shares(pool, values)
    picks = generator("audit", min(draws)).integers(len(pool), size=(SIMULATIONS, len(ours)))
    apart = float(distance(shares(ours, values), exact))
    by_chance = distance(shares(pool[picks], values), exact)
    return _Comparison(situation, draws, apart, by_chance, greedy_distance(exact))


def _statements(situation: Situation) -> str:
    lines = [line for line in situation.belief.split("\n") if not line.startswith("note:")]
    return "\n".join(lines) or situation.belief


def _contradiction(probe: int, draw: Draw, situation: Situation) -> Example:
    return Example(probe, _statements(situation), draw.hypothesis, "The belief rules that out.")


def _frequencies(compared: _Comparison) -> Example:
    """In the state where the choices differ most."""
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
