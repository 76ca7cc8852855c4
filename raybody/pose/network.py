"""The learned lifter: 2D keypoints to 3D keypoints, joint rotations and the person's size."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.geometry.skeletons import JOINT_NAMES, KEYPOINT_BONES
from raybody.pose.view import feature_count

_JOINTS = len(JOINT_NAMES)
_PAIRS = (*KEYPOINT_BONES, (5, 12), (6, 11), (5, 9), (6, 10), (11, 15), (12, 16))
_FOOT_PAIRS = ((19, 17), (17, 18), (22, 20), (20, 21))

# Keypoints in the View's frame and unit, 6D local rotations, and the log of the size.
Lifted = tuple[Float[Tensor, "batch 17 3"], Float[Tensor, "batch 24 6"], Float[Tensor, "batch 1"]]


class LiftingNetwork(nn.Module):
    ends: Tensor

    def __init__(self, points: int = 23, width: int = 448, blocks: int = 7) -> None:
        super().__init__()
        self._points, self._features = points, feature_count(points)
        pairs = [pair for pair in _PAIRS + _FOOT_PAIRS if max(pair) < points]
        ends = torch.eye(points)[torch.tensor(pairs)]
        self.register_buffer("ends", ends.permute(1, 2, 0).contiguous(), persistent=False)
        self.embed = nn.Linear(self._features + 3 * len(pairs), width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.SiLU(),
                nn.Linear(width, width),
            )
            for _ in range(blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 17 * 3 + 6 * _JOINTS + 1)
        with torch.no_grad():  # start flat, and near the rest pose
            self.head.weight *= 0.1
            self.head.bias.copy_(torch.tensor([0] * 51 + [1, 0, 0, 0, 1, 0] * _JOINTS + [0]))

    def forward(self, features: Float[Tensor, "batch features"]) -> Lifted:
        x, y, confidence, given = features[:, : 4 * self._points].split(self._points, dim=1)
        with torch.autocast(features.device.type, enabled=False):
            # Foreshortening is the depth signal, so the bones' lengths are spelled out.
            both = (given @ self.ends[0]) * (given @ self.ends[1])
            dx, dy = (2 * both * (axis @ (self.ends[1] - self.ends[0])) for axis in (x, y))
            hidden = self.embed(torch.cat([features, dx, dy, (dx * dx + dy * dy).sqrt()], dim=1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        with torch.autocast(features.device.type, enabled=False):
            offsets, columns, size = self.head(self.norm(hidden)).split([51, 6 * _JOINTS, 1], dim=1)
        flat = torch.stack([x * confidence, y * confidence, torch.zeros_like(x)], dim=-1)[:, :17]
        return flat + offsets.unflatten(1, (17, 3)), columns.unflatten(1, (_JOINTS, 6)), size

    def example_inputs(self) -> tuple[np.ndarray, ...]:
        return (np.zeros((2, self._features), np.float32),)


class FootlessLiftingNetwork(LiftingNetwork):
    """That of version 1 weights."""

    def __init__(self) -> None:
        super().__init__(points=17, width=320, blocks=6)
