"""The network's ordinary layers, in NumPy. Training swaps in torch under the same network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Tensor = Any
"""A NumPy array or, in training, a torch tensor."""


class Layers:
    xp: Any = np

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def weight(self, name: str, shape: tuple[int, ...], sd: float, mean: Any = 0.0) -> Tensor:
        """The weight called `name`. `shape`, `sd` and `mean` say how training initialises it."""
        return self.weights[name]

    def linear(self, name: str, x: Tensor, width: int, gain: float = 1, bias: Any = 0.0) -> Tensor:
        inputs = x.shape[-1]
        matrix = self.weight(f"{name}.matrix", (inputs, width), gain / inputs**0.5)
        shift = self.weight(f"{name}.bias", (width,), 0, bias)
        return self.affine(x.reshape(-1, inputs), matrix, shift).reshape(*x.shape[:-1], width)

    def mlp(self, name: str, x: Tensor, hidden: int, width: int, gain: float = 0.5) -> Tensor:
        inner = self.silu(self.linear(f"{name}.in", x, hidden))
        return self.linear(f"{name}.out", inner, width, gain)

    def attention(self, name: str, tokens: Tensor, others: Tensor, heads: int) -> Tensor:
        """Softmax attention from `tokens` to `others`, both `(sets, count, width)`."""
        width = others.shape[-1]

        def split(part: str, x: Tensor) -> Tensor:
            projected = self.linear(f"{name}.{part}", x, width)
            return projected.reshape(*x.shape[:2], heads, width // heads).swapaxes(1, 2)

        scores = split("query", tokens) @ split("key", others).mT * (heads / width) ** 0.5
        mixed = (self.softmax(scores) @ split("value", others)).swapaxes(1, 2)
        joined = mixed.reshape(*tokens.shape[:2], width)
        return self.linear(f"{name}.out", joined, tokens.shape[-1], 0.5)

    def join(self, *parts: Tensor) -> Tensor:
        return self.xp.concatenate(parts, -1)

    def norm(self, x: Tensor) -> Tensor:
        return x * ((x * x).sum(-1, keepdims=True) / x.shape[-1] + 1e-6) ** -0.5

    def affine(self, x: Tensor, matrix: Tensor, shift: Tensor) -> Tensor:
        return x @ matrix + shift

    def sigmoid(self, x: Tensor) -> Tensor:
        return 0.5 + 0.5 * np.tanh(0.5 * x)

    def silu(self, x: Tensor) -> Tensor:
        return x * self.sigmoid(x)

    def softmax(self, x: Tensor) -> Tensor:
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)
