"""The learned lifter: 2D keypoints to joint rotations and the camera."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.geometry.skeletons import JOINT_NAMES
from raybody.pose.view import FEATURES

_WIDTH, _BLOCKS, _JOINTS = 448, 4, len(JOINT_NAMES)

Lifted = tuple[Float[Tensor, "batch 24 6"], Float[Tensor, "batch 3"]]


class LiftingNetwork(nn.Module):
    """A View's features -> 6D local rotations in that view, and the pelvis's encoded position."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(_WIDTH),
                nn.Linear(_WIDTH, _WIDTH),
                nn.SiLU(),
                nn.Linear(_WIDTH, _WIDTH),
            )
            for _ in range(_BLOCKS)
        )
        self.norm = nn.LayerNorm(_WIDTH)
        self.head = nn.Linear(_WIDTH, 6 * _JOINTS + 3)
        with torch.no_grad():  # start near the rest pose
            self.head.weight *= 0.1
            self.head.bias.copy_(torch.tensor([1, 0, 0, 0, 1, 0] * _JOINTS + [0, 0, 0]))

    def forward(self, features: Float[Tensor, "batch features"]) -> Lifted:
        hidden = self.embed(features).float()
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with torch.autocast(features.device.type, enabled=False):
            values = self.head(self.norm(hidden))
        return values[:, :-3].unflatten(1, (_JOINTS, 6)), values[:, -3:]

    @staticmethod
    def example_input() -> np.ndarray:
        return np.zeros((2, FEATURES), np.float32)
