"""A track's glimpses, lifted and on consecutive frames."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
    rotate,
)
from raybody.geometry.skeletons import HIP_KEYPOINTS
from raybody.tracking.glimpses import Bodies, Glimpses


@dataclass(frozen=True)
class Evidence:
    """A frame that missed the person repeats the one before, with no trust and no confidence."""

    times_s: Float[np.ndarray, " frames"]
    trust: Float[np.ndarray, " frames"]  # in the frame's rotations and depths, up to 1
    keypoints: Float[np.ndarray, "frames 17 3"]
    confidence: Float[np.ndarray, "frames 17"]
    occluded: Bool[np.ndarray, "frames 17"]
    axis_angles: Float[np.ndarray, "frames 24 3"]

    @classmethod
    def of(
        cls, glimpses: Glimpses, bodies: Bodies, times_s: Float[np.ndarray, " frames"]
    ) -> "Evidence":
        frames = glimpses.frames[0] + np.arange(len(times_s))
        rows = np.searchsorted(glimpses.frames, frames, "right") - 1
        is_seen = glimpses.frames[rows] == frames
        return cls(
            times_s=times_s,
            trust=is_seen * glimpses.sureness[rows] ** 2,
            keypoints=bodies.keypoints_3d[rows],
            confidence=is_seen[:, None] * glimpses.keypoint_confidence[rows],
            occluded=~is_seen[:, None] | glimpses.hidden[rows],
            axis_angles=bodies.axis_angles[rows],
        )

    def tilted(self, legs_deg: float, trunk_deg: float) -> "Evidence":
        """Towards the camera, as far as the picture allows: each keypoint stays on its ray."""
        hips = self.keypoints[:, HIP_KEYPOINTS].mean(axis=1, keepdims=True)
        degrees = np.where(np.arange(17) < HIP_KEYPOINTS.start, trunk_deg, legs_deg)
        turned = hips + rotate(matrix_from_euler("x", degrees[:, None]), self.keypoints - hips)
        keypoints = self.keypoints * turned[..., 2:] / self.keypoints[..., 2:]
        axis_angles, turn = (
            self.axis_angles.copy(),
            matrix_from_euler("x", [(legs_deg + trunk_deg) / 2]),
        )
        axis_angles[:, 0] = axis_angle_from_matrix(turn @ matrix_from_axis_angle(axis_angles[:, 0]))
        return replace(self, keypoints=keypoints, axis_angles=axis_angles)

    def __getitem__(self, frames: slice) -> "Evidence":
        return Evidence(*(column[frames] for column in vars(self).values()))
