"""Where people who take photos put the camera."""

import numpy as np
from jaxtyping import Float

from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import matrix_from_euler


def sample_views(
    rng: np.random.Generator,
    count: int,
    frontal: float | np.ndarray,
    spread: float | np.ndarray = 1.0,
) -> Float[np.ndarray, "count 3 3"]:
    """R_camera_world. A `frontal` share face the person; `spread` scales the pitch and roll."""
    yaw = np.where(
        rng.random(count) < frontal, rng.normal(0, 28, count), rng.uniform(0, 360, count)
    )
    pitch, roll = rng.normal(6, 8 * spread, count), rng.normal(0, 2.5 * spread, count)
    return R_CAMERA_FRONTAL @ matrix_from_euler("yxz", np.stack([yaw, pitch, roll], axis=1))
