"""3D poses from 2D keypoints with the learned lifter."""

from dataclasses import dataclass, replace

import numpy as np

from raybody.geometry.rotations import matrix_from_6d
from raybody.geometry.skeletons import MIRRORED_JOINTS, MIRRORED_KEYPOINTS
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted
from raybody.pose.view import TYPICAL_SIZE_M, View, feature_count
from raybody.runtime import Network

_BATCH = 2048
_MIRRORED_COLUMNS = np.array([1, -1, -1, -1, 1, 1])


@dataclass(frozen=True)
class Reading:
    """What a lifter was trained to read."""

    points: int
    depth_scale: float = 1.0

    def of(self, seen: Observation) -> Observation:
        return replace(seen, depth_m=self.depth_scale * seen.depth_m)


ARCHITECTURE = "residual-mlp-feet"
# Version 1's lifter was trained on depths that fell short of the truth.
READINGS = {ARCHITECTURE: Reading(23), "residual-mlp": Reading(17, depth_scale=0.66)}


def one_person_shape(architecture: str) -> tuple[int, int]:
    """Of the network's input: the person, and their mirror image."""
    return 2, feature_count(READINGS[architecture].points)


def lift_learned(network: Network, seen: Observation, architecture: str = ARCHITECTURE) -> Lifted:
    """The mean over the keypoints and their mirror image, so that left and right fare alike."""
    reading = READINGS[architecture]
    both, count = reading.of(seen).with_mirror_images(), len(seen.rays)
    view = View.of(both)
    points, columns, log_size = (
        output.reshape(2, count, *output.shape[1:])
        for output in _run(network, view.features(both, reading.points))
    )
    view = View(*(values[:count] for values in vars(view).values()))
    rotations = matrix_from_6d(columns[0] + columns[1][:, MIRRORED_JOINTS] * _MIRRORED_COLUMNS)
    rotations[:, 0] = view.R_view_camera.mT @ rotations[:, 0]
    mean_points = (points[0] + points[1][:, MIRRORED_KEYPOINTS] * (-1, 1, 1)) / 2
    size_m = TYPICAL_SIZE_M * np.exp(log_size.mean(axis=0))
    return Lifted(view.to_camera(mean_points, size_m), rotations)


def _run(network: Network, features: np.ndarray) -> list[np.ndarray]:
    batches = [network(features[n : n + _BATCH]) for n in range(0, len(features), _BATCH)]
    return [np.concatenate(parts, dtype=np.float64) for parts in zip(*batches, strict=True)]
