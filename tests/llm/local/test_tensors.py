"""The prefix cache and the repacked linear layers, against plain versions."""

import itertools
import random

import pytest

pytestmark = pytest.mark.local

BYTES_A_TOKEN = 16


def states_of(tokens):
    """One layer in which each position's state depends on all the tokens up to it."""
    import torch

    sums = list(itertools.accumulate(tokens, lambda total, token: total * 4 + token))
    return [torch.tensor(sums).view(1, 1, -1, 1).repeat(2, 1, 1, 1)]


@pytest.mark.parametrize("budget", [0, 20 * BYTES_A_TOKEN, 10**9])
def test_the_cache_returns_true_states_within_its_budget(budget):
    from llmpsrl.llm.local.memory import KeyValueCache, PrefixCache

    cache, generator, added = PrefixCache(budget), random.Random(0), [[]]
    for _ in range(300):
        tokens = generator.choices([1, 2, 3], k=generator.randint(1, 8))
        found = KeyValueCache(cache.find(tokens))
        if found.length:
            assert found.states[0].equal(states_of(tokens[: found.length])[0])
        if budget == 10**9:
            assert found.length == max(len(tokens[:n]) for n in range(9) if tokens[:n] in added)
        cache.add(tokens, states_of(tokens))
        added += [tokens[:n] for n in range(9)]
        assert cache.size <= budget


def test_a_shared_prefix_is_held_once_and_the_least_recent_end_goes_first():
    from llmpsrl.llm.local.memory import PrefixCache

    cache = PrefixCache(8 * BYTES_A_TOKEN)
    first, second, third = ([1, 1, 1, 1, end, end] for end in (1, 2, 3))
    cache.add(first, states_of(first))
    cache.add(second, states_of(second))
    cache.find(first)
    cache.add(third, states_of(third))
    assert [cache.known_length(tokens) for tokens in (first, second, third)] == [6, 4, 6]


@pytest.mark.parametrize(
    ("int8", "dtype", "tolerance"),
    [(False, "bfloat16", 0.005), (True, "bfloat16", 0.015), (True, "float32", 0.015)],
)
def test_repacked_layers_stay_close_despite_huge_features(int8, dtype, tolerance):
    import torch

    from llmpsrl.llm.local.linear import has_fast_bfloat16, has_fast_int8, repack

    if not (has_fast_int8() if int8 else has_fast_bfloat16()):
        pytest.skip("this CPU lacks the instructions")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(576, 300)).requires_grad_(False)
    inputs = torch.randn(1, 5, 576)
    inputs[..., 7] = 30
    expected = model(inputs)
    model, inputs = model.to(getattr(torch, dtype)), inputs.to(getattr(torch, dtype))

    repack(model, lambda: None, int8=int8)

    assert not isinstance(model[0], torch.nn.Linear)
    assert (model(inputs) - expected).norm() / expected.norm() < tolerance
    torch.testing.assert_close(model(inputs[:, 2:3]), model(inputs)[:, 2:3])
