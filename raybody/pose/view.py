"""A virtual camera that looks straight at a person, so that lifting ignores where they stand."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import rotation_between, unit
from raybody.geometry.skeletons import KEYPOINTS
from raybody.pose.observation import Observation

TYPICAL_SIZE_M = 0.45


def feature_count(points: int) -> int:
    return 5 * points + 3


@dataclass(frozen=True)
class View:
    """Its unit of length is the person's size: how far their keypoints lie from the centre."""

    R_view_camera: Float[np.ndarray, "people 3 3"]
    radius: Float[np.ndarray, "people 1"]  # that size on the plane at depth one
    points: Float[np.ndarray, "people points 2"]  # zero where not given

    @classmethod
    def of(cls, seen: Observation) -> "View":
        # Unsure keypoints stray far, and would make the frame jitter.
        weights = np.minimum(seen.confidence, 0.6)[..., None] ** 2
        weights[:, KEYPOINTS.stop :] = 0
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        rays = np.where(seen.confidence[..., None] > 0, unit(seen.rays), 0)
        R_view_camera = rotation_between((weights * rays).sum(axis=1), np.array([0.0, 0, 1]))
        rays = rays @ R_view_camera.mT
        points = rays[..., :2] / np.maximum(rays[..., 2:], 0.05)
        radius = np.maximum(np.sqrt((weights * points**2).sum(axis=(1, 2))), 1e-6)[:, None]
        return cls(R_view_camera, radius, points / radius[..., None])

    def features(self, seen: Observation, points: int) -> Float[np.ndarray, "people features"]:
        """For a lifter that reads this many points."""
        given, has_camera = seen.confidence > 0, seen.has_camera[:, None]
        x, y = np.moveaxis(self.points.clip(-8, 8), -1, 0)
        known = np.stack([x, y, seen.confidence, given, 4 * seen.depth_m * given], axis=1)
        by_point = np.zeros((len(given), known.shape[1], points))
        by_point[..., : known.shape[2]] = known[..., :points]
        has_depth = seen.depth_m.any(axis=1, keepdims=True)
        columns = (
            by_point.reshape(len(given), -1),
            4 * self.radius * has_camera,
            has_camera,
            has_depth,
        )
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def to_camera(
        self, points: Float[np.ndarray, "people points 3"], size_m: Float[np.ndarray, "people 1"]
    ) -> Float[np.ndarray, "people points 3"]:
        """From this view's unit and centre to metres in the camera frame."""
        centre = np.pad(1 / self.radius, ((0, 0), (2, 0)))[:, None]
        return size_m[..., None] * (points + centre) @ self.R_view_camera
