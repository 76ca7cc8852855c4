"""A virtual camera that looks straight at a person, so that lifting ignores where they stand."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import rotation_between, unit

FEATURES = 17 * 4 + 1
_TYPICAL_RADIUS_M = 0.45


@dataclass(frozen=True)
class View:
    R_view_camera: Float[np.ndarray, "people 3 3"]
    radius: Float[np.ndarray, "people 1"]  # of the given keypoints, on the plane at depth one
    features: Float[np.ndarray, "people features"]

    @classmethod
    def of(
        cls, rays: Float[np.ndarray, "people 17 3"], confidence: Float[np.ndarray, "people 17"]
    ) -> "View":
        """Keypoints with confidence zero are not given, and their rays are ignored."""
        given = confidence > 0
        rays = np.where(given[..., None], unit(rays), 0)
        R_view_camera = rotation_between(rays.sum(axis=1), np.array([0.0, 0, 1]))
        rays = rays @ R_view_camera.mT
        points = rays[..., :2] / np.maximum(rays[..., 2:], 0.05)
        radius = np.sqrt(np.square(points).sum(axis=(1, 2)) / np.maximum(given.sum(axis=1), 1))
        radius = np.maximum(radius, 1e-6)[:, None]
        columns = [points[..., 0] / radius, points[..., 1] / radius, confidence, given, 4 * radius]
        return cls(R_view_camera, radius, np.concatenate(columns, axis=1, dtype=np.float32))

    def encode_position(
        self, camera: Float[np.ndarray, "people 3"]
    ) -> Float[np.ndarray, "people 3"]:
        """A point in the camera frame, as offset and log depth in units of the person's size."""
        x, y, z = (self.R_view_camera @ camera[..., None]).transpose(1, 0, 2)
        size = z * self.radius
        return np.hstack([x / size, y / size, np.log(size / _TYPICAL_RADIUS_M)])

    def decode_position(self, code: Float[np.ndarray, "people 3"]) -> Float[np.ndarray, "people 3"]:
        size = _TYPICAL_RADIUS_M * np.exp(code[:, 2:])
        view = np.hstack([code[:, :2] * size, size / self.radius])
        return (self.R_view_camera.mT @ view[..., None])[..., 0]
