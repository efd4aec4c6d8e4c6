"""A cut prompt is told from a cached one by the server's counts alone."""

import pytest

from llmpsrl.llm.model import Message
from llmpsrl.llm.providers.wire.cuts import CutWatch

STEP = "At 1, L: 0.5 -> (2). "
"""Six pieces, and 14 tokens to these servers."""


def first_cut(count, steps=range(100, 600, 6)):
    """The tokens of the first prompt that is found to be cut. `count` sees its own and the last."""
    watch, before = CutWatch(), 0
    for length in steps:
        messages = (Message("system", "The rules."), Message("user", STEP * length))
        watch.sending(messages)
        tokens = 14 * length
        if watch.evidence(messages, count(tokens, before)):
            return tokens
        before = tokens
    return None


def test_counts_that_stay_flat_while_prompts_grow_are_a_cut():
    # The count first reaches 4,096 at 298 steps. Those of 310 and 316 are clearly longer.
    assert first_cut(lambda tokens, _: min(tokens, 4096)) == 14 * 316


def test_a_prompt_that_is_cut_to_half_the_context_is_found_at_once():
    assert first_cut(lambda tokens, _: tokens if tokens <= 4096 else 2050) == 14 * 298


@pytest.mark.parametrize("steps", [range(100, 600, 6), [300, 300], [400, 500, 600, 700]])
def test_a_server_that_counts_only_uncached_tokens_has_cut_nothing(steps):
    assert first_cut(lambda tokens, before: max(25, tokens - before), steps) is None


def test_prompts_that_grow_and_shrink_are_no_cut():
    assert first_cut(lambda tokens, _: tokens, [300, 100, 300, 600, 150, 600, 600]) is None
