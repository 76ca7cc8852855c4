"""What is known about people before they are lifted."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.skeletons import KEYPOINTS, MIRRORED_POINTS


@dataclass(frozen=True)
class Observation:
    """The points are COCO's 17 keypoints, and then the feet's 6 if there are any."""

    rays: Float[np.ndarray, "people points 3"]  # through each, in the camera frame
    confidence: Float[np.ndarray, "people points"]  # 0 is "not given", and its ray is ignored
    depth_m: Float[np.ndarray, "people points"]  # the person network's guess, or all zero
    has_camera: Bool[np.ndarray, " people"]  # if not, the rays' spread says nothing about distance

    def with_mirror_images(self) -> "Observation":
        """Twice as many people: these, and then each one mirrored."""
        order = MIRRORED_POINTS[: self.rays.shape[1]]
        rays = self.rays[:, order] * (-1, 1, 1)
        mirrored = rays, self.confidence[:, order], self.depth_m[:, order], self.has_camera
        return Observation(*map(np.concatenate, zip(vars(self).values(), mirrored, strict=True)))

    def without_feet(self) -> "Observation":
        columns = (one[:, KEYPOINTS] for one in (self.rays, self.confidence, self.depth_m))
        rays, confidence, depth_m = columns
        return Observation(rays, confidence, depth_m, self.has_camera)
