"""Linear layers for x86 CPUs, with weights laid out once in the order that oneDNN reads them.

`Int8Linear` rotates before it rounds, as in Ashkboos et al. (2024), "QuaRot".
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

from llmpsrl.llm.local.calls import Checkpoint

_TYPICAL_ROWS = 64
_ROTATED_TOGETHER = 64
_LARGEST = 127
_ZERO_POINT = 128


def has_fast_bfloat16() -> bool:
    return _has_any("avx512_bf16", "amx_bf16")


def has_fast_int8() -> bool:
    """Whether the CPU has VNNI or AMX. Without them, 8-bit sums saturate at 16 bits."""
    return _has_any("avx512_vnni", "avx_vnni", "amx_int8")


def _has_any(*features: str) -> bool:
    present = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(map(present.get, features))


@torch.no_grad()
def repack(model: nn.Module, checkpoint: Checkpoint, *, int8: bool) -> None:
    """Replace the model's linear layers with faster ones, where this CPU has them."""
    names = [name for name, layer in model.named_modules() if type(layer) is nn.Linear]
    for name in names:
        checkpoint()
        layer = model.get_submodule(name)
        assert isinstance(layer, nn.Linear)
        if int8:
            model.set_submodule(name, Int8Linear(layer))
        elif layer.weight.dtype == torch.bfloat16 and has_fast_bfloat16():
            model.set_submodule(name, PackedLinear(layer))
    if any(isinstance(layer, _Repacked) for layer in model.modules()):
        # What remains would keep the whole of the weights' files mapped beside the new copy.
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()


class _Repacked(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.bias = layer.bias
        # Some models read a layer's dtype and device from its weight.
        self.weight = layer.weight.new_empty(0)


class PackedLinear(_Repacked):
    """The same numbers as `nn.Linear`, which lays its weights out again on every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._packed, self.bias, "none", [], ""
        )
        return outputs


class Int8Linear(_Repacked):
    """Weights in 8 bits with a scale for each output, and inputs with a scale for each token.

    A few huge features would leave the rest of a token with hardly any bits. Rotating inputs and
    weights alike spreads those features out, and does not change the product.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._rotation = _hadamard(math.gcd(layer.in_features, _ROTATED_TOGETHER))
        rounded = torch.empty(layer.weight.shape, dtype=torch.int8)
        self._scales = torch.empty(layer.out_features)
        for start in range(0, layer.out_features, 256):
            rows = slice(start, start + 256)
            rotated = _rotate(layer.weight[rows].float(), self._rotation)
            scales = _scales_of(rotated)
            rounded[rows] = rotated.div_(scales).round_()
            self._scales[rows] = scales[:, 0] / len(self._rotation)
        self._rotation = self._rotation.to(layer.weight.dtype)
        self._zero_points = torch.zeros(layer.out_features, dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, [_TYPICAL_ROWS, layer.in_features])

    def forward(self, inputs: Tensor) -> Tensor:
        rotated = _rotate(inputs.flatten(end_dim=-2), self._rotation).float()
        scales = _scales_of(rotated)
        # The cast rounds down, so half is added first.
        rounded = rotated.div_(scales).add_(_ZERO_POINT + 0.5).to(torch.uint8)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(rounded, 1.0, _ZERO_POINT),
            *(self._packed, self._scales, self._zero_points),
            *(None, 1.0, 0, torch.float32),
            *("none", [], ""),
        )
        outputs.mul_(scales)
        if self.bias is not None:
            outputs.add_(self.bias)
        return outputs.to(inputs.dtype).view(*inputs.shape[:-1], -1)


@cache
def _hadamard(size: int) -> Tensor:
    """A matrix of ±1 whose square is `size` times the identity. `size` is a power of two."""
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2))


def _rotate(rows: Tensor, rotation: Tensor) -> Tensor:
    return (rows.reshape(-1, len(rotation)) @ rotation).view(rows.shape)


def _scales_of(rows: Tensor) -> Tensor:
    """`(rows, 1)`: what a step of the 8-bit grid is worth in each row."""
    largest = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
    return largest.clamp_(min=1e-20).div_(_LARGEST)
