import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl.agents.contextual.warmup import WarmedUp
from llmpsrl.agents.exact.simple import Fixed
from llmpsrl.bayes.regression import Regressions
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.task import load_task
from llmpsrl.runs.play.blocks import Block, play_block

WEIGHTS = np.array([[1.0, -2.0, 0.0], [0.0, 1.0, 3.0]])


def sample(rows, trials=1, seed=0):
    rng = np.random.default_rng(seed)
    x, arms = rng.random((rows, trials, 3)), rng.integers(2, size=(rows, trials))
    return x, arms, 4 + np.vecdot(x, WEIGHTS[arms]) + rng.standard_normal((rows, trials))


def fitted(x, arms, y):
    regressions = Regressions(x.shape[1], 2, x.shape[2])
    for row in zip(x, arms, y, strict=True):
        regressions.observe(*row)
    return regressions


def regret(task, agent, trials, episodes):
    block = Block(agent, 0, range(trials), episodes)
    return play_block(load_task(task, {})[0], block).regret


def test_with_many_rows_the_posterior_is_that_of_least_squares():
    x, arms, y = sample(700)
    mean, sd = fitted(x, arms, y).predict(np.array([[0.9, 0.2, 0.4]]))
    at = np.array([1, 0.9, 0.2, 0.4])
    for arm in range(2):
        design = np.column_stack([np.ones(700), x[:, 0]])[arms[:, 0] == arm]
        weights = np.linalg.lstsq(design, y[arms == arm])[0]
        assert mean[0, arm] == pytest.approx(at @ weights, abs=0.015)
        assert sd[0, arm] == pytest.approx(
            (at @ np.linalg.solve(design.T @ design, at)) ** 0.5, 0.06
        )


def test_its_intervals_cover_the_true_mean():
    at = np.random.default_rng(1).random((400, 3))
    mean, sd = fitted(*sample(80, trials=400)).predict(at)
    assert (abs(mean - 4 - at @ WEIGHTS.T) < 1.96 * sd).mean() == pytest.approx(0.95, abs=0.025)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.lists(st.tuples(st.integers(-30, 30), st.floats(-1e6, 1e6)), min_size=4, max_size=4))
def test_no_scale_or_offset_of_a_feature_or_of_the_rewards_changes_a_prediction(changes):
    powers, offsets = np.array(changes).T
    scales = 10.0**powers
    x, arms, y = sample(40)
    moved = (x + offsets[:3]) * scales[:3]
    mean, sd = fitted(x, arms, y).predict(x[0])
    theirs = fitted(moved, arms, (y + offsets[3]) * scales[3]).predict(moved[0])
    assert theirs[0] / scales[3] - offsets[3] == pytest.approx(mean, abs=1e-6)
    assert theirs[1] / scales[3] == pytest.approx(sd, abs=1e-6)


def test_constant_and_repeated_features_and_noiseless_rewards_give_the_exact_means():
    x, arms, _ = sample(150)
    wide = np.concatenate([x, x[..., :1], np.full((150, 1, 1), 7.0)], axis=-1)
    mean, sd = fitted(wide, arms, np.vecdot(x, WEIGHTS[arms])).predict(wide[0])
    assert mean == pytest.approx(x[0] @ WEIGHTS.T, abs=0.005)
    assert ((sd > 0) & (sd < 0.05)).all()


def test_the_warm_up_counts_pulls_that_were_observed_and_not_those_proposed():
    state = State(0, np.zeros((2, 1)))
    agent = WarmedUp(Fixed(lambda state: np.array([9, 9])), trials=2, arms=2, pulls=1)

    async def proposals():
        seen = [await agent.act(state), await agent.act(state)]
        for pulled in ([0, 0], [1, 0], [0, 1]):
            await agent.observe(Step(state, np.array(pulled), None, None, state))
            seen.append(await agent.act(state))
        return np.array(seen).tolist()

    assert asyncio.run(proposals()) == [[0, 0], [0, 0], [1, 1], [9, 1], [9, 9]]


def test_agents_share_the_warm_up_and_then_part():
    sampling, optimistic = (regret("linear", agent, 5, 40) for agent in ("lin-ts", "lin-ucb"))
    assert (sampling[:, :25] == optimistic[:, :25]).all()
    assert (sampling[:, 25:] != optimistic[:, 25:]).any()


@pytest.mark.parametrize("agent", ["lin-ts", "lin-ucb", "lin-ts,warmup=0"])
def test_regret_on_a_linear_task_falls_to_a_small_share_of_random_plays(agent):
    late = regret("linear", agent, 10, 600)[:, 400:].mean()
    assert late < 0.2 * regret("linear", "random", 10, 200).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "known"), {"friedman1": 830, "friedman2": 289, "friedman3": 296}.items()
)
def test_the_better_linear_agent_is_as_strong_as_an_independent_simulation_of_lints(task, known):
    best = min(regret(task, agent, 40, 2000).sum(axis=1).mean() for agent in ("lin-ts", "lin-ucb"))
    assert 0.6 * known < best < 1.04 * known
