"""The finder: for every 8 x 8 pixels, whether a person is there, and where their box ends."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from raybody.perception.backbones import MobileNet, Standardise

_FINE, _MIDDLE, _COARSE = 64, 96, 128  # channels at strides 8, 16 and 32
_TYPICAL_REACH_PX = 32


class FinderOutputs(NamedTuple):
    logits: Float[Tensor, "batch rows columns"]  # of the box's expected IoU with a person's
    reaches: Float[Tensor, "batch rows columns 4"]  # from the cell's middle: left, up, right, down


class FinderNetwork(nn.Module):
    """Any height and width that are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        _, fine, middle, coarse = MobileNet.CHANNELS
        self.standardise, self.backbone = Standardise(), MobileNet()
        self.coarse = nn.Sequential(
            _convolution(coarse, _COARSE), _Bottleneck(_COARSE, 7, 3), _Bottleneck(_COARSE, 7, 3)
        )
        self.from_coarse, self.from_middle = (_convolution(n, _MIDDLE) for n in (_COARSE, middle))
        self.middle = nn.Sequential(
            _Bottleneck(_MIDDLE, 5, 2), _Bottleneck(_MIDDLE, 5, 2), _convolution(_MIDDLE, _FINE)
        )
        self.from_fine = _convolution(fine, _FINE)
        self.fine = _Bottleneck(_FINE, 5, 2)
        self.logits, self.reaches = (
            nn.Sequential(
                _convolution(_FINE, _FINE, 3, groups=_FINE),
                _convolution(_FINE, _FINE),
                nn.ReLU(),
                nn.Conv2d(_FINE, outputs, 1),
            )
            for outputs in (1, 4)
        )

    def forward(self, pictures: UInt8[Tensor, "batch height width 3"]) -> FinderOutputs:
        _, fine, middle, coarse = self.backbone(self.standardise(pictures))
        maps = _doubled(self.from_coarse(self.coarse(coarse))) + self.from_middle(middle)
        maps = self.fine(_doubled(self.middle(maps)) + self.from_fine(fine))
        reaches = _TYPICAL_REACH_PX * self.reaches(maps).float().clamp(max=4).exp()
        # Nearly every cell is background, so that is where training starts.
        return FinderOutputs(self.logits(maps)[:, 0].float() - 4, reaches.permute(0, 2, 3, 1))

    def load_pretrained(self) -> None:
        self.backbone.load_imagenet()

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return (np.zeros((2, 256, 352, 3), np.uint8),)


class _Bottleneck(nn.Module):
    def __init__(self, channels: int, kernel: int, widening: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            _convolution(channels, channels, kernel, groups=channels),
            _convolution(channels, widening * channels),
            nn.ReLU(),
            _convolution(widening * channels, channels),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.change(maps)


def _convolution(inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)
