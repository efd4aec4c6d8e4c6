"""Score many replies to one prompt. Their tokens form a tree, and shared tokens are read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from llmpsrl.llm.local.calls import Checkpoint
from llmpsrl.llm.local.memory import KeyValueCache, shared_length
from llmpsrl.llm.local.network import Decoder, Feed


@dataclass
class _Tree:
    """The tokens of one pass. A reply's last token is scored, and need not be read."""

    tokens: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    """-1 for the root."""
    scored: list[tuple[int, int, int]] = field(default_factory=list)
    """For each token of each reply: the reply, the node before the token, and the token."""


def score_replies(
    decoder: Decoder,
    prompt: list[int],
    replies: Sequence[list[int]],
    pass_tokens: int,
    checkpoint: Checkpoint,
) -> tuple[NDArray[np.float64], int]:
    """Each reply's log-probability, up to one constant, and how many tokens were read.

    No other call shares these passes, so the same request always gives the same scores.
    """
    # What all replies begin with is read with the prompt. Its chance is the same for each.
    common = min(shared_length(min(replies), max(replies)), min(map(len, replies)) - 1)
    prompt, replies = prompt + replies[0][:common], [reply[common:] for reply in replies]
    memory, before = KeyValueCache(expected=len(prompt) + pass_tokens), prompt[:-1]
    for start in range(0, len(before), pass_tokens):
        decoder.read([Feed(memory, before[start : start + pass_tokens], False)], checkpoint)
    scores, read = np.zeros(len(replies)), len(before)
    for tree in _trees(prompt[-1], replies, pass_tokens):
        logits = decoder.read_tree(memory, tree.tokens, tree.parents, checkpoint)
        reply, node, token = torch.tensor(tree.scored, device=logits.device).T
        chances = logits[node, token] - logits.logsumexp(dim=1)[node]
        np.add.at(scores, reply.cpu().numpy(), chances.cpu().numpy())
        read += len(tree.tokens)
    return scores, read


def _trees(root: int, replies: Sequence[list[int]], size: int) -> Iterator[_Tree]:
    """In sorted order, a reply shares the most tokens with the one before it."""
    tree, path, last = _Tree([root], [-1]), [0], list[int]()
    for index in sorted(range(len(replies)), key=replies.__getitem__):
        reply = replies[index]
        del path[1 + shared_length(last, reply[:-1]) :]
        if tree.scored and len(tree.tokens) + len(reply) - len(path) > size:
            yield tree
            tree, path = _Tree([root], [-1]), [0]
        for token in reply[len(path) - 1 : -1]:
            tree.tokens.append(token)
            tree.parents.append(path[-1])
            path.append(len(tree.tokens) - 1)
        tree.scored += [(index, node, token) for node, token in zip(path, reply, strict=True)]
        last = reply[:-1]
    yield tree
