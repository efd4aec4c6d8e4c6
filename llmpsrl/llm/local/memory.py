"""The keys and values that attention remembers for one call."""

from collections.abc import Sequence

import torch
from torch import Tensor

States = list[Tensor]
"""Keys and values of a run of tokens: for each layer, `(2, heads, tokens, head_size)`."""

_HEADROOM = 64


class KeyValueCache:
    """Contiguous for each layer, with room to grow, so that a step copies only its new tokens."""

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
    """A run of tokens, in storage of its own."""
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
