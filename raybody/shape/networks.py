"""Networks from what is seen of a person to a Gaussian over their betas."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from raybody.body.model import BETAS
from raybody.shape.image_features import FEATURES
from raybody.shape.silhouette import HEIGHT, MEASURES, WIDTH
from raybody.shape.widths import PROFILE_SIZE

# The mean, the covariance's lower Cholesky factor, and the means of any experts inside.
Gaussian = tuple[Float[Tensor, "batch ..."], ...]


class SpreadHead(nn.Linear):
    def __init__(self, features: int) -> None:
        super().__init__(features, BETAS * BETAS)
        nn.init.zeros_(self.weight)  # starts as the population: N(0, I)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Float[Tensor, "batch betas betas"]:
        square = super().forward(features).unflatten(1, (BETAS, BETAS))
        diagonal = torch.eye(BETAS, device=square.device) * square.clamp(-5, 2).exp()
        return 0.3 * square.tril(-1) + diagonal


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
        layers: list[nn.Module] = []
        channels = 2
        for width, stride in ((16, 2), (48, 2), (48, 1), (96, 2), (96, 1), (128, 2), (128, 2)):
            convolution = nn.Conv2d(channels, width, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels = width
        flat = channels * (HEIGHT // 32) * (WIDTH // 32)
        self.looking = nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, 160), nn.SiLU())
        self.reading = Perceptron(MEASURES, 160, blocks=2)
        self.heads = nn.ModuleList(_zeroed(nn.Linear(160, BETAS)) for _ in range(2))
        self.spread = SpreadHead(320)

    def forward(
        self, pictures: UInt8[Tensor, "batch 2 128 96"], measures: Float[Tensor, "batch measures"]
    ) -> Gaussian:
        seen = self.looking(pictures.contiguous(memory_format=torch.channels_last).float() / 255)
        with torch.autocast(seen.device.type, enabled=False):
            features = seen.float(), self.reading(measures)
            first, second = (head(own) for head, own in zip(self.heads, features, strict=True))
            return (first + second) / 2, self.spread(torch.cat(features, dim=1)), first, second

    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return np.zeros((2, 2, HEIGHT, WIDTH), np.uint8), np.zeros((2, MEASURES), np.float32)


class MaskNetwork(nn.Module):
    """For bare masks, which come with no keypoints."""

    def __init__(self) -> None:
        super().__init__()
        self.reading = Perceptron(PROFILE_SIZE, 192, blocks=3)
        self.head, self.spread = _zeroed(nn.Linear(192, BETAS)), SpreadHead(192)

    def forward(self, profiles: Float[Tensor, "batch profile"]) -> Gaussian:
        features = self.reading(profiles)
        return self.head(features), self.spread(features)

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


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
