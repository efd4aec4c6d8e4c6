import asyncio
import math
import re

import numpy as np
import pytest

from llmpsrl import BadInput
from llmpsrl.families.contextual.functions import DEPTH, TREES_SD, Friedman, Linear, Trees
from llmpsrl.families.task import load_task
from llmpsrl.runs.events import Stepped
from tests.playing import play


def friedman(name, x):
    if name == "friedman1":
        return 10 * math.sin(math.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    z1, z2, z4 = 100 * x[0], 40 * math.pi + 520 * math.pi * x[1], 1 + 10 * x[3]
    g = z2 * x[2] - 1 / (z2 * z4)
    return math.sqrt(z1**2 + g**2) / 125 if name == "friedman2" else 10 * math.atan(g / z1)


@pytest.mark.parametrize(
    ("name", "features"), [("friedman1", 10), ("friedman2", 4), ("friedman3", 4)]
)
def test_the_friedman_arms_are_f_of_the_context_and_of_its_reverse(name, features):
    x = np.random.default_rng(0).random((2, features))
    means = Friedman(name, features, np.array([[False, True], [True, False]]))(x)
    assert means[0] == pytest.approx([friedman(name, x[0]), friedman(name, x[0, ::-1])])
    assert means[1] == pytest.approx([friedman(name, x[1, ::-1]), friedman(name, x[1])])


def test_a_linear_arm_has_two_standard_normal_coefficients():
    truth = Linear(0, range(500), arms=5, features=10)
    weights = truth(np.eye(10)[:, None].repeat(500, axis=1))
    assert ((weights != 0).sum(axis=0) == 2).all()
    assert weights[weights != 0].std() == pytest.approx(1, abs=0.04)


def test_the_trees_agree_with_a_walk_down_each_and_have_the_priors_spread():
    truth, x = Trees(0, range(300), arms=3, features=5), np.random.default_rng(0).random((300, 5))
    total = 0
    for tree in range(truth._cuts.shape[2]):
        node = 0
        while node < 2**DEPTH - 1 and truth._splits[at := (7, 2, tree, node)]:
            node = 2 * node + 1 + (x[7, truth._read[at]] > truth._cuts[at])
        total += truth._values[7, 2, tree, node]
    assert truth(x)[7, 2] == pytest.approx(total)
    assert truth(x).std() == pytest.approx(TREES_SD, rel=0.08)


def test_contexts_are_uniform_and_noise_is_standard_normal_however_far_they_are_drawn_ahead():
    loaded = load_task("friedman2", {})[0].loaded

    async def walk(trials):
        env, seen = loaded.environment(0, trials, None), []
        for episode in range(140):
            x = (await env.reset(episode)).value
            step, _ = await env.step(np.zeros(len(x), dtype=int))
            seen.append(np.column_stack([x, step.reward - env.truth(x)[:, 0]]))
        return np.array(seen)

    many = asyncio.run(walk(range(100)))
    assert (asyncio.run(walk(range(3, 4)))[:, 0] == many[:, 3]).all()
    assert many.mean(axis=(0, 1)) == pytest.approx([0.5] * 4 + [0], abs=0.03)
    assert np.cov(many.reshape(-1, 5).T) == pytest.approx(np.diag([1 / 12] * 4 + [1]), abs=0.04)


def test_a_prompted_agent_reads_the_context_and_the_truth_that_give_its_reward():
    trial_events = play("linear", ["naive"], trials=1, episodes=4, set={"noise": 0}).trial_events()
    formulas = dict(re.findall(r'"(\w)" has mean reward (.*)\.', trial_events[-1].truth))
    for step in (moment for moment in trial_events if isinstance(moment, Stepped)):
        x = dict(re.findall(r"(x\d+) = (\d(?:\.\d+)?)", step.state))
        terms = re.findall(r"(\S+) (x\d+)", formulas[step.action])
        assert len(x) == 10
        assert step.reward == pytest.approx(sum(float(w) * float(x[n]) for w, n in terms), abs=2e-3)


def test_the_guided_agent_draws_its_hypotheses_in_prose():
    played = play("trees", ["llm-psrl-guided"], trials=1, episodes=2)
    assert any("has probability" in getattr(moment, "text", "") for moment in played.trial_events())
    assert sum(isinstance(moment, Stepped) for moment in played.trial_events()) == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"arms": 3}, "has 2 arms"), ({"features": 4}, "at least 5"), ({"features": 10**6}, "200")],
)
def test_a_task_that_cannot_be_built_names_the_cause(given, cause):
    with pytest.raises(BadInput, match=cause):
        load_task("friedman1", given)
