"""Pinhole cameras in OpenCV's frame: x right, y down, z forward."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

NEAREST_M = 0.2
# The body model is Y-up and faces +Z, so this shows it upright and from the front.
R_CAMERA_FRONTAL = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class Camera:
    focal_px: float
    centre_px: tuple[float, float]

    @classmethod
    def for_image(cls, width: int, height: int, focal_px: float | None = None) -> "Camera":
        """With no focal length, take a normal lens: one as long as the image's diagonal."""
        return cls(focal_px or float(np.hypot(width, height)), (width / 2, height / 2))

    @property
    def matrix(self) -> Float[np.ndarray, "3 3"]:
        x, y = self.centre_px
        return np.array([[self.focal_px, 0, x], [0, self.focal_px, y], [0, 0, 1]])


def project(
    points_camera: Float[np.ndarray, "*batch 3"], camera: Camera
) -> Float[np.ndarray, "*batch 2"]:
    """Pinhole projection to pixels. Points must lie in front of the camera."""
    return camera.focal_px * points_camera[..., :2] / points_camera[..., 2:] + camera.centre_px


def project_in_front(
    points_camera: Float[np.ndarray, "*batch 3"], camera: Camera
) -> Float[np.ndarray, "*batch 2"]:
    """For fitted bodies, whose unseen limbs may reach behind the camera."""
    return project(np.maximum(points_camera, (-np.inf, -np.inf, NEAREST_M)), camera)


def unproject(
    pixels: Float[np.ndarray, "*batch 2"], camera: Camera
) -> Float[np.ndarray, "*batch 3"]:
    """The point at depth one on each pixel's ray."""
    plane = (pixels - camera.centre_px) / camera.focal_px
    return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)
