"""3D poses from 2D keypoints with the learned lifter."""

import numpy as np

from raybody.geometry.rotations import matrix_from_6d
from raybody.geometry.skeletons import MIRRORED_JOINTS, MIRRORED_KEYPOINTS
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted
from raybody.pose.view import TYPICAL_SIZE_M, View
from raybody.runtime import Network

_BATCH = 2048
_MIRRORED_COLUMNS = np.array([1, -1, -1, -1, 1, 1])


def lift_learned(network: Network, seen: Observation) -> Lifted:
    """The mean over the keypoints and their mirror image, so that left and right fare alike."""
    both, count = seen.with_mirror_images(), len(seen.rays)
    view = View.of(both)
    points, columns, log_size = (
        output.reshape(2, count, *output.shape[1:]) for output in _run(network, view.features(both))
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
