"""Networks from a picture of a person to a Gaussian over their betas."""

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from raybody.body.model import BETAS
from raybody.shape.silhouette import HEIGHT, WIDTH

Gaussian = tuple[Float[Tensor, "batch betas"], Float[Tensor, "batch betas betas"]]


class GaussianHead(nn.Linear):
    """Features -> the mean, and the lower Cholesky factor of the covariance."""

    def __init__(self, features: int) -> None:
        super().__init__(features, BETAS + BETAS * BETAS)
        nn.init.zeros_(self.weight)  # starts as the population: N(0, I)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Gaussian:  # type: ignore[override]
        with torch.autocast(features.device.type, enabled=False):
            values = super().forward(features.float())
        square = values[:, BETAS:].unflatten(1, (BETAS, BETAS))
        diagonal = torch.eye(BETAS, device=values.device) * square.clamp(-5, 2).exp()
        return values[:, :BETAS], 0.3 * square.tril(-1) + diagonal


class SilhouetteNetwork(nn.Module):
    """It sees no colours, so what it learns on renders carries over to photos."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 2
        for width, stride in ((16, 2), (48, 2), (48, 1), (96, 2), (96, 1), (128, 2), (128, 2)):
            convolution = nn.Conv2d(channels, width, 3, stride, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            channels = width
        flat = channels * (HEIGHT // 32) * (WIDTH // 32)
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, 192), nn.SiLU())
        self.head = GaussianHead(192)

    def forward(self, silhouettes: UInt8[Tensor, "batch 2 128 96"]) -> Gaussian:
        pixels = silhouettes.contiguous(memory_format=torch.channels_last).float() / 255
        return self.head(self.features(pixels))

    @staticmethod
    def example_input() -> np.ndarray:
        return np.zeros((2, 2, HEIGHT, WIDTH), np.uint8)
