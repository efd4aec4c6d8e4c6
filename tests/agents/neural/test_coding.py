"""How tasks are shown to a network."""

from dataclasses import replace

import numpy as np
import pytest

from llmpsrl.agents.neural.coding import ContextualCoding, TabularCoding
from llmpsrl.agents.neural.replay import Transitions
from llmpsrl.core.protocols import State, Step
from llmpsrl.families.contextual.problem import Contextual
from llmpsrl.families.tabular.env import RiverSwim


def test_transitions_find_their_ends_among_inputs_that_hold_each_situation_once():
    problem = replace(RiverSwim(states=4, horizon=5).load().problem, terminal=np.arange(4) == 3)
    coding, rng = TabularCoding(problem), np.random.default_rng(0)
    step, state, reached = (rng.integers(bound, size=(3, 40)) for bound in (5, 3, 4))
    layout = coding.lay_out(Transitions(step, state, step * 0, reached, step * 0, step * 0))
    goes_on, trial = (step < 4) & (reached != 3), np.arange(3)[:, None]
    assert (layout.steps_left == (4 - step) * goes_on).all()
    assert layout.inputs.category.shape[1] <= 5 * 3
    ends = zip(
        layout.inputs, coding.inputs(step, state), coding.inputs(step + 1, reached), strict=True
    )
    for shared, before, after in ends:
        assert (shared[trial, layout.before] == before).all()
        assert (shared[trial, layout.after] == after)[goes_on].all()


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_features_and_rewards_of_any_scale_are_standardised(scale, offset):
    unit = np.random.default_rng(0).normal(size=(2, 30))
    raw, coding = unit * scale + offset, ContextualCoding(Contextual(2, 2), trials=2)
    contexts = np.stack([raw, np.full_like(raw, 0.1)], axis=-1)
    for row in range(30):
        state, paid = State(0, contexts[:, row]), raw[:, row]
        coding.note(Step(state, np.zeros(2, dtype=int), paid, paid, state))
    standard = (unit - unit.mean(axis=1, keepdims=True)) / unit.std(axis=1, keepdims=True)
    features = coding.inputs(np.zeros((2, 30)), contexts).features
    assert features[..., 0] == pytest.approx(standard, abs=1e-5)
    assert (features[..., 1] == 0).all()
    assert coding.rewards(raw) == pytest.approx(standard, abs=1e-5)
