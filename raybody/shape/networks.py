"""Networks from what is seen of a person to a Gaussian over their betas."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from raybody.body.model import BETAS
from raybody.shape.image_features import FEATURES
from raybody.shape.silhouette import HEIGHT, MEASURES, WIDTH
from raybody.shape.widths import PROFILE_SIZE

# The mean, the evidence E, and the means of any experts inside. The precision is the
# population's plus E Eᵀ, so that views can be added up and none knows less than nothing.
Gaussian = tuple[Float[Tensor, "batch ..."], ...]


class EvidenceHead(nn.Sequential):
    def __init__(self, features: int) -> None:
        last = _zeroed(nn.Linear(128, BETAS * BETAS))
        last.bias.data += 0.5 * torch.eye(BETAS).flatten()
        super().__init__(nn.Linear(features, 128), nn.SiLU(), last, nn.Unflatten(1, (BETAS, BETAS)))


class Perceptron(nn.Module):
    """For measured widths, which differ by so little that they are standardised first."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.BatchNorm1d(inputs, 1e-4, affine=False), nn.Linear(inputs, width)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
            )
            for _ in range(blocks)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, values: Tensor) -> Tensor:
        hidden = self.embed(values)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.norm(hidden)


class SilhouetteNetwork(nn.Module):
    """Two experts, averaged: one looks at the silhouette, and one reads its widths.

    Neither sees colours, so what they learn on renders carries over to photos, and they go wrong
    in different ways.
    """

    def __init__(self) -> None:
        super().__init__()
        layers = [_convolution(2, 32, stride=4, kernel=8)]
        for narrow, wide in ((32, 64), (64, 96)):
            layers += [_convolution(narrow, wide, stride=2), _Residual(wide)]
        self.looking = nn.Sequential(
            *layers,
            _convolution(96, 128, stride=2),
            nn.Flatten(),
            nn.Linear(128 * (HEIGHT // 32) * (WIDTH // 32), 160),
            nn.SiLU(),
        )
        self.reading = Perceptron(MEASURES, 160, blocks=2)
        self.heads = nn.ModuleList(_zeroed(nn.Linear(160, BETAS)) for _ in range(2))
        self.evidence = EvidenceHead(320)

    def forward(
        self, pictures: UInt8[Tensor, "batch 2 128 96"], measures: Float[Tensor, "batch measures"]
    ) -> Gaussian:
        seen = self.looking(pictures.contiguous(memory_format=torch.channels_last).float() / 255)
        with torch.autocast(seen.device.type, enabled=False):
            features = seen.float(), self.reading(measures)
            first, second = (head(own) for head, own in zip(self.heads, features, strict=True))
            return (first + second) / 2, self.evidence(torch.cat(features, dim=1)), first, second

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return np.zeros((2, 2, HEIGHT, WIDTH), np.uint8), np.zeros((2, MEASURES), np.float32)


class MaskNetwork(nn.Module):
    """For bare masks, which come with no keypoints."""

    def __init__(self) -> None:
        super().__init__()
        self.reading = Perceptron(PROFILE_SIZE, 192, blocks=3)
        self.head, self.evidence = _zeroed(nn.Linear(192, BETAS)), EvidenceHead(192)

    def forward(self, profiles: Float[Tensor, "batch profile"]) -> Gaussian:
        features = self.reading(profiles)
        return self.head(features), self.evidence(features)

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return (np.zeros((2, PROFILE_SIZE), np.float32),)


class ImageFeatureNetwork(nn.Module):
    """Linear on DINOv2's features: anything richer would learn our renderer and not people."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = nn.Sequential(nn.BatchNorm1d(FEATURES, affine=False), nn.Dropout(0.6))
        self.head = _zeroed(nn.Linear(FEATURES, BETAS))

    def forward(self, features: Float[Tensor, "batch features"]) -> Gaussian:
        betas = self.head(self.standardise(features.float()) / 10)
        return betas, torch.eye(BETAS, device=betas.device).repeat(betas.shape[0], 1, 1)

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return (np.zeros((2, FEATURES), np.float32),)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.change = _convolution(channels, channels, stride=1)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.change(maps)


def _convolution(inputs: int, outputs: int, stride: int, kernel: int = 3) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
