"""What is known about people before they are lifted."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.skeletons import MIRRORED_KEYPOINTS


@dataclass(frozen=True)
class Observation:
    rays: Float[np.ndarray, "people 17 3"]  # through each keypoint, in the camera frame
    confidence: Float[np.ndarray, "people 17"]  # 0 is "not given", and its ray is ignored
    depth_m: Float[np.ndarray, "people 17"]  # the front end's guess, or all zero
    has_camera: Bool[np.ndarray, " people"]  # if not, the rays' spread says nothing about distance

    def with_mirror_images(self) -> "Observation":
        """Twice as many people: these, and then each one mirrored."""
        order = MIRRORED_KEYPOINTS
        rays = self.rays[:, order] * (-1, 1, 1)
        mirrored = rays, self.confidence[:, order], self.depth_m[:, order], self.has_camera
        return Observation(*map(np.concatenate, zip(vars(self).values(), mirrored, strict=True)))


def keypoint_error_m(confidence: Float[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch"]:
    """BlazePose's error along each axis, by heatmap peak. Measured on COCO train2017."""
    return np.clip(0.017 * np.exp(4.6 * (0.85 - confidence)), 0.012, 0.25)
