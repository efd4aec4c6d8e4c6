"""Reduce along a short axis. NumPy's own reductions pay a fixed cost for each short row."""

from functools import reduce

import numpy as np

from llmpsrl.core.protocols import Array

_SHORT = 12
_ROWS_WORTH_A_CALL = 30


def fold(combine: np.ufunc, values: Array, axis: int) -> Array:
    """`combine.reduce(values, axis, keepdims=True)`."""
    length = values.shape[axis]
    if length > _SHORT or values.size < (length - 2) * length * _ROWS_WORTH_A_CALL:
        folded: Array = combine.reduce(values, axis, keepdims=True)
        return folded
    before = (slice(None),) * (axis % values.ndim)
    return reduce(combine, [values[*before, at : at + 1] for at in range(length)])
