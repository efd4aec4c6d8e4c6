"""Cached attention keys and values: those of one call, and the prefixes that calls share."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

States = list[Tensor]
"""Keys and values of a run of tokens: for each layer, `(2, heads, tokens, head_size)`."""

_HEADROOM = 64


class KeyValueCache:
    """One call's cache. Each layer has room to grow, so a step copies only its new tokens."""

    def __init__(self, parts: Sequence[States] = (), expected: int = 0) -> None:
        """Begin with consecutive cached `parts`, and with room for `expected` tokens in all."""
        self.length = sum(part[0].shape[2] for part in parts)
        self._capacity = max(self.length, expected) + _HEADROOM
        self._layers = [_joined(runs, self._capacity) for runs in zip(*parts, strict=True)]

    def extend(self, layer: int, new: Tensor) -> Tensor:
        """Write a layer's `new` states after `length`, and return all of that layer's states."""
        end = self.length + new.shape[2]
        if end > self._capacity:
            self._capacity = end + max(_HEADROOM, end // 8)
        if layer == len(self._layers):
            self._layers.append(_joined([new[:, :, :0]], self._capacity))
        elif end > self._layers[layer].shape[2]:
            self._layers[layer] = _joined([self._layers[layer]], self._capacity)
        self._layers[layer][:, :, self.length : end] = new
        return self._layers[layer][:, :, :end]

    @property
    def states(self) -> States:
        return [layer[:, :, : self.length] for layer in self._layers]


def copy_of(states: States, start: int, end: int | None = None) -> States:
    """Copy the states of a run of tokens into new storage."""
    layout = torch.contiguous_format
    return [layer[:, :, start:end].clone(memory_format=layout) for layer in states]


def _joined(runs: Sequence[Tensor], capacity: int) -> Tensor:
    pair, heads, _, head_size = runs[0].shape
    joined = runs[0].new_empty(pair, heads, capacity, head_size)
    start = 0
    for run in runs:
        joined[:, :, start : start + run.shape[2]] = run
        start += run.shape[2]
    return joined


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


@dataclass(eq=False)
class _Node:
    tokens: list[int]
    states: States
    children: dict[int, "_Node"] = field(default_factory=dict)
    """By their first token."""

    @property
    def size(self) -> int:
        return sum(layer.nbytes for layer in self.states)


class PrefixCache:
    """A radix tree of recent token sequences and their states, as in SGLang (Zheng et al., 2024).

    A shared prefix is stored once. Beyond `budget` bytes, the least recently used leaves go.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.clear()

    def clear(self) -> None:
        self.size = 0
        self._root = _Node([], [])
        # In order of last use. A parent counts as used after its children, so a leaf is first.
        self._parents: OrderedDict[_Node, _Node] = OrderedDict()

    def known_length(self, tokens: list[int]) -> int:
        return sum(length for _, length in self._path(tokens))

    def find(self, tokens: list[int]) -> list[States]:
        """The states of the longest known prefix of `tokens`, in consecutive parts."""
        path = self._path(tokens)
        self._touch([node for node, _ in path])
        return [[layer[:, :, :length] for layer in node.states] for node, length in path]

    def add(self, tokens: list[int], states: States) -> None:
        path = self._path(tokens)
        known = sum(length for _, length in path)
        nodes = [node for node, _ in path]
        if known < len(tokens):
            if path and path[-1][1] < len(nodes[-1].tokens):
                nodes[-1] = self._split(*path[-1])
            leaf = _Node(tokens[known:], copy_of(states, known))
            self._attach(leaf, nodes[-1] if nodes else self._root)
            self.size += leaf.size
            nodes.append(leaf)
        self._touch(nodes)
        while self.size > self._budget:
            leaf, parent = self._parents.popitem(last=False)
            del parent.children[leaf.tokens[0]]
            self.size -= leaf.size

    def _path(self, tokens: list[int]) -> list[tuple[_Node, int]]:
        """The nodes that `tokens` passes through, each with how many of its tokens match."""
        path: list[tuple[_Node, int]] = []
        node, start = self._root, 0
        while start < len(tokens) and tokens[start] in node.children:
            node = node.children[tokens[start]]
            length = shared_length(node.tokens, tokens[start : start + len(node.tokens)])
            path.append((node, length))
            if length < len(node.tokens):
                break
            start += length
        return path

    def _split(self, node: _Node, length: int) -> _Node:
        """Move the node's first `length` tokens to a new parent, and return that."""
        head = _Node(node.tokens[:length], copy_of(node.states, 0, length))
        node.tokens, node.states = node.tokens[length:], copy_of(node.states, length)
        self._attach(head, self._parents[node])
        self._attach(node, head)
        return head

    def _attach(self, node: _Node, parent: _Node) -> None:
        parent.children[node.tokens[0]] = node
        self._parents[node] = parent

    def _touch(self, nodes: list[_Node]) -> None:
        for node in reversed(nodes):
            self._parents.move_to_end(node)
