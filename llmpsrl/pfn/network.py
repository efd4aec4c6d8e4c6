"""A prior-data fitted transformer (Müller et al. 2022) with a token for each row and each column.

In each block the columns read the labelled rows and attend to one another. They then set the rows'
keys, and the rows attend to the labelled rows. That last attention solves a least-squares problem
in place of a softmax (the mesa layer of von Oswald et al. 2023), so what it remembers of any number
of rows has one size. Arrays are `(sets, rows or columns, width)`, on standardised data.
"""

import math
from typing import NamedTuple

from llmpsrl.pfn.layers import Layers, Tensor

MAX_ROWS = 2048
MAX_COLUMNS = 64
"""The size of the largest data sets in training."""

_HEAD_WIDTHS = (12, 14, 18, 24)
"""The head width of each block. Two heads have linear keys, and two have sinusoidal keys."""
_HEADS = 4
_ROW, _COLUMN, _CELL, _LABEL, _VALUE = 32, 64, 8, 16, 4
_PITCHES = (0.9, 1.5, 1.8, 2.7, 2.7, 4.0, 4.0)
_PHASES = (1.57, 0.0, 1.57, 0.0, 1.57, 0.0, 1.57)
_KNEES = tuple(0.9 * math.asinh(knee) for knee in range(-4, 5))
_GATE_BIAS = [-1.0, *[-2.5] * (_CELL - 1)] * 2 + [-1.0, *[-4.0] * (_CELL - 1)] * 2


class KeyMap(NamedTuple):
    """How one block's column tokens turn a row into a key."""

    gates: Tensor
    """`(sets, heads, columns × cell)`"""
    gains: Tensor
    """The size of each number in a key, against a ridge of 1."""
    echo: Tensor
    """How much of the row's token enters its key."""
    keep: Tensor
    """How much of the earlier blocks' fit is kept."""
    shift: Tensor
    """Added to every row's token."""


class Attended(NamedTuple):
    """What one block remembers of the labelled rows."""

    key_map: KeyMap
    centre: Tensor
    solution: Tensor


class Memory(NamedTuple):
    """All that a prediction needs of the labelled rows."""

    blocks: tuple[Attended, ...]
    inverse: Tensor
    """The inverse of the last block's key products. Only `spreads` needs this and `summary`."""
    summary: Tensor


class Network(Layers):
    def encode(self, x: Tensor, y: Tensor, binary: Tensor) -> Memory:
        """x: `(sets, rows, columns)`. y: `(sets, rows, 1)`. binary: `(sets, 1, 1)`, 0 or 1."""
        xp, (sets, count, width) = self.xp, x.shape
        cells = self._cells(x)
        centred = cells - cells.mean(1, keepdims=True)
        spreads = (centred * centred).mean(1).reshape(sets, width, _CELL)
        columns = self.linear("column", spreads, _COLUMN)
        facts = self._facts(count, width, y, binary)
        summary = self.mlp("summary", facts, _COLUMN, _COLUMN)
        rows, fit = self._blank(x)
        slopes = xp.zeros((sets, width, 2 * _CELL), dtype=x.dtype)
        blocks = []
        for block in range(len(_HEAD_WIDTHS)):
            error, size = self._error(y, fit)
            seen = self.join(y, error, error * error, error * fit)
            labels = self.mlp(f"{block}.label", self.join(rows, xp.tanh(seen / 3)), _ROW, _LABEL)
            reports = self.join(seen, labels[..., _VALUE:_CELL])
            read = (centred.mT @ reports).reshape(sets, width, _CELL * _CELL) / count
            evidence = xp.asinh(self.join(read, slopes / size) * min(count, MAX_ROWS) ** 0.5)
            columns = columns + self.mlp(f"{block}.read", evidence, _COLUMN, _COLUMN)
            summary = summary + self.attention(f"{block}.pool", self.norm(summary), labels, 2)
            summary = summary + self.linear(f"{block}.error", xp.log(size), _COLUMN, 0.5)
            summary, columns = self._mix_columns(block, summary, columns)

            key_map = self._key_map(block, summary, columns)
            features = self._features(block, key_map, cells, rows)
            centre = features.mean(1, keepdims=True)
            keys = self._keys(key_map, features, centre)
            values = self.join(y - key_map.keep * fit, labels[..., : _VALUE - 1] * size)
            inverse, solution, attended = self._attend_to_others(keys, values)
            rows, fit = self._absorb(block, key_map, rows, fit, attended)
            blocks.append(Attended(key_map, centre, solution))
            if block + 1 < len(_HEAD_WIDTHS):
                slopes = self._slopes(block, key_map, features, solution).reshape(slopes.shape)
        closing = self.join(self.norm(summary), facts, xp.log(self._error(y, fit)[1]))
        return Memory(tuple(blocks), inverse, closing)

    def decode(self, blocks: tuple[Attended, ...], x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mean at unlabelled rows, and their last tokens and keys."""
        cells, (rows, fit) = self._cells(x), self._blank(x)
        for block, (key_map, centre, solution) in enumerate(blocks):
            keys = self._keys(key_map, self._features(block, key_map, cells, rows), centre)
            rows, fit = self._absorb(block, key_map, rows, fit, keys @ solution)
        return fit, rows, keys

    def spreads(self, memory: Memory, rows: Tensor, keys: Tensor) -> Tensor:
        """The logarithms of two standard deviations: of the mean's error and of an outcome's."""
        novelty = self.xp.log(self._leverage(keys, memory.inverse) + 1e-6) / 2
        inner = self.linear("spread.row", self.join(self.norm(rows), novelty), _ROW)
        inner = self.silu(inner + self.linear("spread.summary", memory.summary, _ROW))
        typical = memory.summary[..., -1:]
        return self.linear("spread.out", inner, 2, 0.1) + typical + self.join(novelty, 0 * novelty)

    def _facts(self, count: int, width: int, y: Tensor, binary: Tensor) -> Tensor:
        count, ones = min(count, MAX_ROWS), self.xp.ones_like(binary)
        sizes = (math.log(count) / 2 - 2, 2 / count**0.5, math.log1p(width) - 2)
        return self.join(*(size * ones for size in sizes), binary, y.mean(1, keepdims=True))

    def _blank(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fit = self.xp.zeros((*x.shape[:2], 1), dtype=x.dtype)
        return fit + self.weight("row", (_ROW,), 0.3), fit

    def _error(self, y: Tensor, fit: Tensor) -> tuple[Tensor, Tensor]:
        error = y - fit
        size = ((error * error).mean(1, keepdims=True) + 1e-4) ** 0.5
        return error / size, size

    def _cells(self, x: Tensor) -> Tensor:
        """Each value with learnt nonlinear features of it, `(sets, rows, columns × cell)`."""
        pitch = self.weight("cell.pitch", (_CELL - 1,), 0, _PITCHES)
        phase = self.weight("cell.phase", (_CELL - 1,), 0, _PHASES)
        knees = self.weight("cell.knees", (len(_KNEES),), 0, _KNEES)
        values = x[..., None]
        steps = self.xp.tanh(3 * (values - knees))
        curves = self.xp.sin(values * pitch + phase) + self.linear("cell", steps, _CELL - 1, 0.3)
        cells = self.join(values, curves)
        return cells.reshape(*x.shape[:2], x.shape[2] * _CELL)

    def _mix_columns(self, block: int, summary: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        tokens = self.xp.concatenate([summary, columns + summary], 1)
        normed = self.norm(tokens)
        tokens = tokens + self.attention(f"{block}.confer", normed, normed, _HEADS)
        tokens = tokens + self.mlp(f"{block}.think", self.norm(tokens), 2 * _COLUMN, _COLUMN)
        return tokens[:, :1], tokens[:, 1:] - summary

    def _key_map(self, block: int, summary: Tensor, columns: Tensor) -> KeyMap:
        xp, (sets, width, _) = self.xp, columns.shape
        raw = self.linear(f"{block}.gate", self.norm(columns), _HEADS * _CELL, 0.3, _GATE_BIAS)
        gates = 3 * self.sigmoid(2 * raw + 2 - math.log1p(width) / 2)
        gates = gates.reshape(sets, width, _HEADS, _CELL).swapaxes(1, 2)
        dials = self.linear(f"{block}.dial", self.norm(summary), _HEADS + 3 + _ROW, 0.2)
        gains = xp.exp(4 * xp.tanh(dials[..., : _HEADS + 1] / 2))
        head = _HEAD_WIDTHS[block]
        owners = [owner for owner in (0, 1, 2, 3, 2, 3) for _ in range(head)]
        return KeyMap(
            gates.reshape(sets, _HEADS, width * _CELL),
            self.join(gains[..., owners] / head**0.5, gains[..., _HEADS:]),
            dials[..., _HEADS + 1 : _HEADS + 2],
            self.sigmoid(2 * dials[..., _HEADS + 2 : _HEADS + 3]),
            dials[..., _HEADS + 3 :],
        )

    def _directions(self, block: int, inputs: int) -> Tensor:
        shape = (_HEADS, MAX_COLUMNS * _CELL, _HEAD_WIDTHS[block])
        return self.weight(f"{block}.directions", shape, 1)[:, :inputs]

    def _projection(self, block: int, key_map: KeyMap) -> Tensor:
        sets, _, inputs = key_map.gates.shape
        gated = key_map.gates[..., None] * self._directions(block, inputs)
        return gated.swapaxes(1, 2).reshape(sets, inputs, _HEADS * _HEAD_WIDTHS[block])

    def _features(self, block: int, key_map: KeyMap, cells: Tensor, rows: Tensor) -> Tensor:
        (sets, count, inputs), half = cells.shape, 2 * _HEAD_WIDTHS[block]
        if count == 1:
            # The same product, in the order that is cheaper for one row.
            gated = (key_map.gates * cells).swapaxes(0, 1)
            mixed = (gated @ self._directions(block, inputs)).swapaxes(0, 1).reshape(sets, 1, -1)
        else:
            mixed = cells @ self._projection(block, key_map)
        angles = mixed[..., half:]
        if block:
            angles = angles + key_map.echo * self.linear(f"{block}.echo", rows, half, 0.3)
        return self.join(mixed[..., :half], self.xp.sin(angles), self.xp.cos(angles))

    def _keys(self, key_map: KeyMap, features: Tensor, centre: Tensor) -> Tensor:
        return self.join(features - centre, self.xp.ones_like(features[..., :1])) * key_map.gains

    def _leverage(self, keys: Tensor, inverse: Tensor) -> Tensor:
        return (keys @ inverse * keys).sum(-1, keepdims=True)

    def _attend_to_others(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Least-squares attention. Each row leaves itself out, and so is treated as a new row."""
        identity = self.xp.eye(keys.shape[-1], dtype=keys.dtype)
        # The relative ridge keeps the inverse accurate in single precision.
        inverse = self.xp.linalg.inv(keys.mT @ keys * (1 + 1e-4 * identity) + identity)
        solution = inverse @ (keys.mT @ values)
        leverage = self._leverage(keys, inverse).clip(0, 0.995)
        return inverse, solution, (keys @ solution - leverage * values) / (1 - leverage)

    def _absorb(
        self, block: int, key_map: KeyMap, rows: Tensor, fit: Tensor, attended: Tensor
    ) -> tuple[Tensor, Tensor]:
        fit = key_map.keep * fit + attended[..., :1]
        rows = rows + key_map.shift + self.linear(f"{block}.absorb", self.join(attended, fit), _ROW)
        rows = rows + self.mlp(f"{block}.row", self.norm(rows), _ROW, _ROW)
        return rows, fit + 0.1 * self.linear(f"{block}.fit", rows, 1, 0)

    def _slopes(self, block: int, key_map: KeyMap, features: Tensor, solution: Tensor) -> Tensor:
        """How the fit moves with each cell: on average, and by how much that varies over rows."""
        half = 2 * _HEAD_WIDTHS[block]
        pull = key_map.gains * solution[..., :1].mT
        sines, cosines = features[..., half : 2 * half], features[..., 2 * half :]
        turns = pull[..., half : 2 * half] * cosines - pull[..., 2 * half : -1] * sines
        usual = turns.mean(1, keepdims=True)
        projection, swings = self._projection(block, key_map), turns - usual
        mean = projection @ self.join(pull[..., :half], usual).mT
        covariance = swings.mT @ swings / features.shape[1]
        variance = self._leverage(projection[..., half:], covariance).clip(0, None)
        return self.join(mean, (variance + 1e-8) ** 0.5)
