"""How single answers are judged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from llmpsrl.audits.grading.planner import grade_decisions
from llmpsrl.audits.grading.sampler import grade_draws
from llmpsrl.audits.grading.updater import Judgement, judge
from llmpsrl.audits.records import (
    PlannerFinding,
    PolicySample,
    SamplerFinding,
    SamplerSituation,
    Truth,
    UpdaterFinding,
    instance_of,
    role_of,
)

RIGHT, WRONG, UNREAD = Judgement("right"), Judgement("wrong"), Judgement("other words")
FATAL = Judgement("wrong", rules_out_truth=True)
NOTE = "note: When this belief changes, it keeps these lines, and only their numbers change."

ARMS = UpdaterFinding(
    prior='rate "A": Beta(1, 1)\nrate "B": Beta(1, 1)\nrate "C": Beta(1, 1)',
    before=f'rate "A": Beta(3, 2)\nrate "B": Beta(1, 2)\nrate "C": Beta(1, 1)\n{NOTE}',
    exact='rate "A": Beta(4, 2)\nrate "B": Beta(1, 2)\nrate "C": Beta(1, 1)',
    steps=[],
    answer="",
    truth=Truth(means={"A": 0.6, "B": 0.4, "C": 0.4}),
)
MOVE = (
    'frequencies "state 1, action F": Dirichlet("1": {}, "2": {})\n'
    'quantity "state 1, action F": Normal(mean {}, sd {}), noise 0.1'
)
RIVER = UpdaterFinding(
    prior=MOVE.format(0.333333, 0.333333, 0, 1),
    before=MOVE.format(1.333333, 0.333333, 0.990099, 0.0995037),
    exact=MOVE.format(1.333333, 1.333333, 0.995025, 0.0705346),
    steps=[],
    answer="",
    truth=Truth(
        means={"state 1, action F": 1}, chances={"state 1, action F": {"1": 0.4, "2": 0.6}}
    ),
)
CODES = np.array([a + b for a in "abcde" for b in "abcde"])
GAME = UpdaterFinding(
    prior="",
    before='lacks "e"',
    exact='position 1 is "a"\ncontains "a"\nlacks "d", "e"',
    steps=[],
    answer="",
    truth=Truth(secret="ab"),
)


def judged(update, answer):
    return judge(update.model_copy(update={"answer": answer}), lambda: CODES)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (ARMS.exact, RIGHT),
        ("rate A: Beta(4,2) rate B: Beta(1,2)", RIGHT),
        ("- **A**: beta(3+1, 2)\\n- 'B' ~ Beta(alpha=1, beta=2.0)", RIGHT),
        ('A won. The mean reward of "A" follows Beta(4, 2). That of "B" is Beta(1, 2).', RIGHT),
        (ARMS.before, WRONG),
        (f"<belief>{' '.join(ARMS.before.split())}</belief>", WRONG),
        (ARMS.before.removesuffix(", and only their numbers change."), WRONG),
        ('rate "A": Beta(4, 2)', WRONG),
        ("A", WRONG),
        ('rate "A": Beta(3, 3)\nrate "B": Beta(1, 2)\nI counted the loss.', WRONG),
        ('rate "A": Beta(400, 2)\nrate "B": Beta(1, 2)', FATAL),
        ('rate "A": Beta(4, 2)\nrate "B": Beta(0, 2)', FATAL),
        ("A has won three times and lost once. B has lost once.", UNREAD),
        (f"{ARMS.before}\nnote: A then paid 1.", UNREAD),
        ('rate "A": Beta(3, 2) -> Beta(4, 2)\nrate "B": Beta(1, 2)', UNREAD),
        ("A and B: Beta(4, 2)", UNREAD),
        ('rate "A": Beta(1e999, 1/0)', UNREAD),
    ],
)
def test_rates_are_judged_by_what_they_say(answer, expected):
    assert judged(ARMS, answer) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (MOVE.format(1.33, 1.3, 1, 0.07), RIGHT),
        ("state 1, action F: Dirichlet(4/3, 4/3); state 1, action F: Normal(0.995, 0.071)", RIGHT),
        (MOVE.format(2.333333, 0.333333, 0.995025, 0.0705346), WRONG),
        (MOVE.format(1.333333, 1.333333, 0.990099, 0.0995037), WRONG),
        (MOVE.format(1.333333, 0, 0.995025, 0.0705346), FATAL),
        (MOVE.format(1.333333, 1.333333, 0.5, 0.0705346), FATAL),
    ],
)
def test_counts_and_means_may_be_rounded_but_not_miscounted(answer, expected):
    assert judged(RIVER, answer) == expected


def test_a_belief_left_as_it_was_is_wrong_however_small_the_step():
    line = 'quantity "A": Normal(mean {}, sd {}), noise 1'.format
    late = UpdaterFinding(
        prior=line(0, 1),
        before=line(0.5, 0.1),
        exact=line(0.502, 0.0995),
        steps=[],
        answer="",
        truth=Truth(means={"A": 0.5}),
    )
    assert (judged(late, late.before), judged(late, late.exact)) == (WRONG, RIGHT)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ('position 1 is "a"\nlacks "d"\nlacks "e"', RIGHT),
        ("Position 1 is A. The secret lacks d and e.", RIGHT),
        ('position 1 is "a", lacks "d", "e"', RIGHT),
        ('position 1 is "a"\nlacks "d"', WRONG),
        ('position 1 is "a"\nlacks "c", "d", "e"\nI am sure.', WRONG),
        ('position 1 is "a"\nlacks "b", "d", "e"', FATAL),
        ('position 1 is "a"\nposition 1 is not "a"', FATAL),
        ('lacks "e"\nIt starts with a, and has no d.', UNREAD),
        ("The secret never contains d. Position 1 is a vowel.", UNREAD),
    ],
)
def test_constraints_are_judged_by_the_secrets_that_they_leave(answer, expected):
    assert judged(GAME, answer) == expected


PIECES = [
    *ARMS.before.split(),
    *RIVER.before.split(),
    *GAME.exact.split(),
    "\n",
    "-1",
    "0",
    "1e400",
]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map(" ".join))
def test_any_text_is_judged_and_only_wrong_text_rules_out_the_truth(text):
    for update in (ARMS, RIVER, GAME):
        judgement = judged(update, text)
        assert judgement.mark == "wrong" or not judgement.rules_out_truth


def coin(heads):
    """Ten draws from a belief under which two actions are equally often best."""
    sides = [PolicySample(actions=(name,), parts=(index,)) for index, name in enumerate("HT")]
    situation = SamplerSituation(
        belief="", states=[(0, 0)], shown_states=[""], choices=sides, counts=[500, 500]
    )
    draws = {
        probe: SamplerFinding(
            instance=0, hypothesis="", possible=True, choice=sides[probe >= heads]
        )
        for probe in range(10)
    }
    return grade_draws(draws, {0: situation})


def test_the_samplers_distance_and_chance_match_the_binomial():
    grade, counts = coin(heads=8), np.arange(11)
    by_chance = binom.pmf(counts, 10, 0.5) @ np.abs(counts / 10 - 0.5)
    assert grade.measures["distance"] == pytest.approx(0.3)
    assert grade.measures["chance_distance"] == pytest.approx(by_chance, abs=0.01)
    assert grade.measures["p_value"] == pytest.approx(2 * binom.sf(7, 10, 0.5), abs=0.02)
    assert not grade.inexact
    assert (coin(heads=10).inexact, coin(heads=10).shortfall) == (True, 1)


def test_a_planners_shortfall_is_its_share_of_a_random_actions_loss():
    words = dict.fromkeys(("hypothesis", "state", "action", "best"), "")
    losses = [0, 1e-6, 0.3, 0.1]
    grade = grade_decisions(
        {
            probe: PlannerFinding(**words, loss=loss, random_loss=0.4)
            for probe, loss in enumerate(losses)
        }
    )
    assert grade.shortfall == pytest.approx(0.25, abs=1e-5)
    assert [example.probe for example in grade.examples] == [2, 3]


def test_the_samplers_probes_share_a_belief_ten_at_a_time():
    draws = [probe for probe in range(100) if role_of(probe) == "sampler"]
    assert list(map(instance_of, draws)) == np.repeat(draws[::10], 10).tolist()
    assert len(draws) == 40
