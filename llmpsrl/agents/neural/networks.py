"""Q(s, a; z) for three kinds of index z, and the random prior that is added to two of them.

Ensembles: Osband, Blundell, Pritzel and Van Roy 2016. Priors: Osband, Aslanides and Cassirer 2018.
Epinets: Osband et al. 2023. Dropout: Gal and Ghahramani 2016.

Every tensor's first axis is the trial, so that a block of trials is one computation.
Activations are leaky, because torch takes the gradient of a plain ReLU three times as slowly.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch.optim.adam import adam

from llmpsrl.agents.neural.coding import Coding, Inputs
from llmpsrl.agents.neural.options import DRAWS, PRIOR_WIDTH
from llmpsrl.core.protocols import Array

_SPREAD = 0.3
"""The spread of initial weights. It is small, so an untrained network adds little to its prior."""


def tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread. Sums split between threads round differently by machine."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


class Weights:
    """Makes a network's tensors from the block's generator, never from torch's."""

    def __init__(self, trials: int, rng: np.random.Generator) -> None:
        self.trials, self.rng = trials, rng
        self.tensors: list[Tensor] = []

    def normal(self, spread: float, *shape: int) -> Tensor:
        """`(trials, *shape)`."""
        self.tensors.append(tensor(self.rng.normal(0, spread, (self.trials, *shape))))
        return self.tensors[-1]


class InputLayer:
    """An affine map of the inputs, in `copies` independent versions."""

    def __init__(
        self, weights: Weights, coding: Coding, width: int, spread: float, copies: int = 1
    ) -> None:
        self._dense = weights.normal(spread / coding.features**0.5, copies, coding.features, width)
        # A one-hot input picks a row of biases. Without one, there is a single row.
        rows = max(coding.categories, 1)
        self._biases = weights.normal(spread, copies, rows, width)
        self._first_rows = rows * np.arange(weights.trials * copies).reshape(-1, copies, 1)

    def __call__(self, inputs: Inputs) -> Tensor:
        """`(trials, copies, rows, width)`."""
        sums = tensor(inputs.features[:, None]) @ self._dense
        if inputs.category is None:
            return sums + self._biases
        rows = torch.from_numpy((self._first_rows + inputs.category[:, None]).ravel())
        return sums + self._biases.flatten(0, 2).index_select(0, rows).view_as(sums)


class AdamW:
    """AdamW. Its update is elementwise, so trials that share a tensor stay independent.

    The classes of `torch.optim` would import torch's compiler, which takes seconds.
    """

    def __init__(self, tensors: list[Tensor], lr: float, decay: float) -> None:
        self._tensors = [each.requires_grad_() for each in tensors]
        self._means = [torch.zeros_like(each) for each in tensors]
        self._squares = [torch.zeros_like(each) for each in tensors]
        self._steps = [each.new_zeros(()) for each in tensors]
        self._lr, self._decay = lr, decay

    def minimise(self, loss: Tensor) -> None:
        # The fused kernel reads memory in order, whatever a tensor's strides say.
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._tensors)]
        with torch.no_grad():
            adam(
                self._tensors,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                decoupled_weight_decay=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._lr,
                weight_decay=self._decay / self._lr,
                eps=1e-8,
                maximize=False,
            )


class Indexed(ABC):
    """A network whose values depend on a random index. Indices are `(trials, draws, size)`."""

    def __init__(self, weights: Weights, size: int) -> None:
        self.size, self._trials, self._rng = size, weights.trials, weights.rng

    @abstractmethod
    def draw(self, count: int) -> Tensor: ...

    def training_indices(self) -> Tensor:
        return self.draw(DRAWS)

    @abstractmethod
    def __call__(self, inputs: Inputs, indices: Tensor) -> Tensor:
        """`(trials, draws, actions, rows)`."""


def mix(indices: Tensor, values: Tensor) -> Tensor:
    """Each index's weighted sum of `(trials, size, ...)`, as `(trials, draws, ...)`."""
    return (indices @ values.flatten(2)).view(*indices.shape[:2], *values.shape[2:])


class Perceptrons:
    """Independent networks with one hidden layer, computed together."""

    def __init__(self, weights: Weights, coding: Coding, width: int, copies: int = 1) -> None:
        self._first = InputLayer(weights, coding, width, _SPREAD, copies)
        self._last = weights.normal(_SPREAD / width**0.5, copies, coding.actions, width)
        self._bias = weights.normal(0, copies, coding.actions, 1)

    def hidden(self, inputs: Inputs) -> Tensor:
        """`(trials, copies, rows, width)`."""
        return leaky_relu(self._first(inputs))

    def values(self, hidden: Tensor, masks: Tensor | None = None) -> Tensor:
        """`(trials, copies, actions, rows)`. Masks `(trials, copies, width)` copy one network."""
        last = self._last if masks is None else self._last * masks[:, :, None]
        return (hidden @ last.mT).mT + self._bias


class Ensemble(Indexed):
    """An ensemble of networks. The index is one-hot, and picks a member."""

    def __init__(self, weights: Weights, coding: Coding, width: int, members: int) -> None:
        super().__init__(weights, members)
        self._members = Perceptrons(weights, coding, width, members)
        self._every = tensor(np.eye(members))

    def draw(self, count: int) -> Tensor:
        return self._every[self._rng.integers(self.size, size=(self._trials, count))]

    def training_indices(self) -> Tensor:
        return self._every.expand(self._trials, -1, -1)

    def __call__(self, inputs: Inputs, indices: Tensor) -> Tensor:
        return mix(indices, self._members.values(self._members.hidden(inputs)))


class Epinet(Indexed):
    """A base network, plus a second that sees the inputs, the base's features and a normal index.

    The second gives a vector for each action, whose product with the index is added to the base.
    """

    def __init__(self, weights: Weights, coding: Coding, width: int, dimensions: int) -> None:
        super().__init__(weights, dimensions)
        self._base = Perceptrons(weights, coding, width)
        self._from_inputs = InputLayer(weights, coding, width, _SPREAD)
        self._from_base = weights.normal(1 / width**0.5, 1, width, width)
        self._from_index = weights.normal(_SPREAD, dimensions, 1, width)
        self._last = weights.normal(_SPREAD / width**0.5, dimensions, width, coding.actions)

    def draw(self, count: int) -> Tensor:
        """Normal indices, scaled to a length of about 1 like a one-hot index."""
        return tensor(self._rng.normal(0, self.size**-0.5, (self._trials, count, self.size)))

    def __call__(self, inputs: Inputs, indices: Tensor) -> Tensor:
        features = self._base.hidden(inputs)
        shared = self._from_inputs(inputs) + features.detach() @ self._from_base
        hidden = leaky_relu(shared + mix(indices, self._from_index))
        return self._base.values(features) + (hidden @ mix(indices, self._last)).mT


class Dropout(Indexed):
    """One network, whose index is a dropout mask on the hidden layer."""

    def __init__(self, weights: Weights, coding: Coding, width: int, rate: float) -> None:
        super().__init__(weights, width)
        self._network = Perceptrons(weights, coding, width)
        self._keep = 1 - rate

    def draw(self, count: int) -> Tensor:
        kept = self._rng.random((self._trials, count, self.size)) < self._keep
        return tensor(kept / self._keep)

    def __call__(self, inputs: Inputs, indices: Tensor) -> Tensor:
        return self._network.values(self._network.hidden(inputs), indices)


class Prior:
    """One fixed random function for each part of an index. They share a wide hidden layer."""

    def __init__(self, weights: Weights, coding: Coding, size: int, spread: float) -> None:
        # A hidden unit's mean square is half its input's variance, which is 1 for each source.
        sources = 1 if coding.categories else 2
        self._first = InputLayer(weights, coding, PRIOR_WIDTH, (2 / sources) ** 0.5)
        self._last = weights.normal(spread / PRIOR_WIDTH**0.5, size * coding.actions, PRIOR_WIDTH)
        self._shape = (weights.trials, size, coding.actions, -1)

    def __call__(self, inputs: Inputs) -> Tensor:
        """`(trials, size, actions, rows)`."""
        return (self._last @ leaky_relu(self._first(inputs))[:, 0].mT).view(self._shape)
