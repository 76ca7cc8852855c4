"""DINOv2-small (Oquab et al., 2023), pooled over bands of an upright person."""

from typing import Any

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from raybody.perception.backbones import Standardise, dinov2, load_dinov2

_PATCH = 14


class Dinov2Features(nn.Module):
    def __init__(self, size: tuple[int, int], layers: list[int], bands: int) -> None:
        super().__init__()
        self._layers, self._bands = layers, bands
        self.standardise, self.transformer = Standardise(), dinov2(size, _PATCH)
        load_dinov2(self.transformer)

    def forward(
        self, crops: UInt8[Tensor, "batch height width 3"]
    ) -> tuple[Float[Tensor, "batch n"]]:
        pixels = self.standardise(crops)
        layers: Any = self.transformer.forward_intermediates(
            pixels, self._layers, True, norm=True, output_fmt="NLC", intermediates_only=True
        )
        pooled = [
            torch.cat([summary, patches.unflatten(1, (self._bands, -1)).mean(dim=2)], dim=1)
            for patches, summary in layers
        ]
        return (torch.cat(pooled, dim=1).flatten(1),)
