"""Judge new beliefs: right, wrong, or in words that cannot be compared with the exact one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import betainc, ndtr

from llmpsrl.audits.grading.reading import Reading, read_leniently
from llmpsrl.audits.records import UpdaterFinding
from llmpsrl.audits.verdicts import EXAMPLES, NOTHING_READ, Example, Grade
from llmpsrl.bayes.belief import Belief, Quantity, Rate
from llmpsrl.bayes.notation import read_belief
from llmpsrl.core.protocols import Array
from llmpsrl.families.text import Truth

COUNT_TOLERANCE = 0.05
CHANCE_TOLERANCE = 0.05
SD_TOLERANCE = 0.1
"""For a normal posterior's mean and sd, as a share of the exact sd."""
ROUNDING = 0.05
"""The most by which rounding to two significant digits changes a number, as a share of it."""
RULED_OUT, PLAUSIBLE = 0.001, 0.01
"""The truth is ruled out if its tail is below the first, and the exact one is above the second."""

Unknowns = dict[tuple[str, str], Rate | Quantity | float]
"""Every number that a belief states: by name, and by outcome for a count."""


@dataclass(frozen=True)
class Judgement:
    mark: Literal["right", "wrong", "other words"]
    rules_out_truth: bool = False


def grade_updates(
    updates: Mapping[int, UpdaterFinding], secrets: Callable[[], Array]
) -> tuple[Grade, list[Example]]:
    """Also returns the replies in other words. `secrets` lists a guessing game's secrets."""
    judged = {probe: judge(update, secrets) for probe, update in updates.items()}
    unread = [
        replace(_example(probe, updates[probe]), kind="other words")
        for probe, each in judged.items()
        if each.mark == "other words"
    ]
    wrong = [probe for probe, each in judged.items() if each.mark == "wrong"]
    read, fatal = len(judged) - len(unread), sum(judged[p].rules_out_truth for p in wrong)
    if not read:
        return NOTHING_READ, unread
    wrong.sort(key=lambda probe: not judged[probe].rules_out_truth)
    right = read - len(wrong)
    grade = Grade(
        read,
        {"right": right, "wrong": len(wrong), "rules_out_truth": fatal},
        f"Right in {right} of {read}. Rules out the truth in {fatal}.",
        inexact=bool(wrong),
        shortfall=len(wrong) / read,
        examples=tuple(_example(probe, updates[probe]) for probe in wrong[:EXAMPLES]),
    )
    return grade, unread


def judge(update: UpdaterFinding, secrets: Callable[[], Array]) -> Judgement:
    reading = read_leniently(update.answer, read_belief(update.before))
    if update.truth.candidate is not None:
        return _judge_candidates(update, reading)
    if update.truth.secret is None:
        return _judge_numbers(update, reading)
    words, stated = secrets(), reading.belief.constraints
    kept, due = stated.allows(words), read_belief(update.exact).constraints.allows(words)
    if (kept == due).all():
        return Judgement("right")
    # Prose may add a constraint that the statements lack, but cannot undo one that they have.
    if reading.says_more and kept[due].all():
        return Judgement("other words")
    return Judgement("wrong", not stated.allows(np.array([update.truth.secret]))[0])


def _judge_candidates(update: UpdaterFinding, reading: Reading) -> Judgement:
    said, exact = reading.belief, read_belief(update.exact).candidates
    listed = said.candidates or read_belief(update.before).candidates
    kept = {name: weight for name, weight in listed.items() if name not in said.ruled_out}
    gaps = (abs(kept[name] / sum(kept.values()) - exact[name]) for name in exact)
    stated = said.candidates or said.ruled_out
    if stated and kept.keys() == exact.keys() and max(gaps) <= CHANCE_TOLERANCE:
        return Judgement("right")
    if reading.says_more and kept.keys() >= exact.keys():
        return Judgement("other words")
    return Judgement("wrong", update.truth.candidate not in kept)


def _judge_numbers(update: UpdaterFinding, reading: Reading) -> Judgement:
    prior, before, exact = (
        _unknowns(read_belief(text)) for text in (update.prior, update.before, update.exact)
    )
    said = _unknowns(reading.belief)
    stated = prior | said
    learnt = stated != before or _same(before, exact)
    if said and learnt and all(_close(stated[key], exact[key]) for key in exact):
        return Judgement("right")
    false = any(not (_close(v, exact[key]) or _close(v, before[key])) for key, v in said.items())
    if reading.says_more and not false:
        return Judgement("other words")
    tails = zip(_tails(stated, update.truth), _tails(exact, update.truth), strict=True)
    return Judgement("wrong", any(ours < RULED_OUT and due > PLAUSIBLE for ours, due in tails))


def _unknowns(belief: Belief) -> Unknowns:
    unknowns: Unknowns = {(name, ""): v for name, v in (belief.rates | belief.quantities).items()}
    for name, counts in belief.frequencies.items():
        unknowns |= {(name, outcome): count for outcome, count in counts.items()}
    return unknowns


def _same(ours: Unknowns, theirs: Unknowns) -> bool:
    return all(np.allclose(ours[key], theirs[key], rtol=1e-5, atol=0) for key in theirs)


def _close(stated: Rate | Quantity | float, exact: Rate | Quantity | float) -> bool:
    if isinstance(stated, Quantity) and isinstance(exact, Quantity):
        allowed = SD_TOLERANCE * exact.sd
        # A mean may be rounded, though never by as much as half its own uncertainty.
        rounding = min(ROUNDING * abs(exact.mean), exact.sd / 2)
        near = abs(stated.mean - exact.mean) <= max(allowed, rounding)
        return near and abs(stated.sd - exact.sd) <= allowed
    return bool(np.abs(np.subtract(stated, exact)).max() <= COUNT_TOLERANCE)


def _tails(unknowns: Unknowns, truth: Truth) -> Iterator[float]:
    """For each true number, the chance that the belief gives to values further out."""
    for name, mean in truth.means.items():
        yield _tail(unknowns[name, ""], mean)
    for name, chances in truth.chances.items():
        counts = np.array([unknowns[name, outcome] for outcome in chances])
        for count, chance in zip(counts, chances.values(), strict=True):
            yield _tail(Rate(count, counts.sum() - count), chance)


def _tail(posterior: Rate | Quantity | float, true: float) -> float:
    if isinstance(posterior, Quantity):
        below = ndtr((true - posterior.mean) / posterior.sd)
    else:
        assert isinstance(posterior, Rate)
        # A chance of exactly 0 or 1 lies at the end of every Beta distribution.
        below = betainc(*posterior, np.clip(true, 0.01, 0.99))
    return float(2 * min(below, 1 - below))


def _example(probe: int, update: UpdaterFinding) -> Example:
    """Leaves out the notes, and the statements that the answer has right."""
    before, answer, exact = (t.split("\n") for t in (update.before, update.answer, update.exact))
    right = set(answer) & set(exact)
    subjects = {line.partition(": ")[0] for line in right} | {"note"}
    omitted = right | {line for line in before if line.partition(": ")[0] in subjects}

    def shown(lines: list[str]) -> list[str]:
        return [line for line in lines if line not in omitted]

    given = "\n".join([*shown(before), *update.steps])
    return Example(probe, given, "\n".join(shown(answer)), "\n".join(shown(exact)))
