"""The same convolutions on a map whose lower half is stacked onto its upper half, as channels.

BlazePose draws its mask with eight channels, which fill half of a CPU's vector. Folded, those
layers take less than half as long.
"""

import torch
from torch import Tensor, nn

_OVERLAP = 3  # rows, which must cover what the folded layers see around a pixel


def fold_and_double(maps: Tensor) -> Tensor:
    rows = maps.shape[2] // 2 + _OVERLAP
    folded = torch.cat([maps[:, :, :rows], maps[:, :, -rows:]], dim=1)
    return nn.functional.interpolate(folded, scale_factor=2.0, mode="bilinear")


def unfold(maps: Tensor) -> Tensor:
    """Of a map with one channel."""
    rows, middle = maps.flatten(1, 2), maps.shape[2]
    upper, lower = rows[:, : middle - 2 * _OVERLAP], rows[:, middle + 2 * _OVERLAP :]
    return torch.cat([upper, lower], dim=1)[:, None]


def folded_convolution(layer: nn.Conv2d) -> nn.Module:
    assert layer.bias is not None
    weight, bias = layer.weight.detach(), layer.bias.detach().repeat(2)
    if layer.groups > 1:
        return _convolution(weight.repeat(2, 1, 1, 1), bias, 2 * layer.groups)
    if layer.kernel_size == (1, 1):
        return _convolution(torch.block_diag(*[weight[..., 0, 0]] * 2)[..., None, None], bias, 1)
    # With one output it would fill a sixteenth of a vector, so each channel is filtered alone.
    (kernels,) = weight
    sums = torch.eye(2).repeat_interleave(len(kernels), dim=1)[..., None, None]
    alone = _convolution(kernels[:, None].repeat(2, 1, 1, 1), None, 2 * len(kernels))
    return nn.Sequential(alone, _convolution(sums, bias, 1))


def _convolution(weight: Tensor, bias: Tensor | None, groups: int) -> nn.Conv2d:
    outputs, inputs, size, _ = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, size, padding=size // 2, groups=groups)
    layer.weight, layer.bias = nn.Parameter(weight), None if bias is None else nn.Parameter(bias)
    return layer
