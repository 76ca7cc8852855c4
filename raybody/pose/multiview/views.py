"""Skeletons as the method sees them: from 16 sides, around the hips, at one size."""

import numpy as np
from jaxtyping import Float

VIEWS = 16
STEP_RADIANS = 2 * np.pi / VIEWS
SHOULDERS, HIPS = slice(0, 2), slice(6, 8)

Skeletons = Float[np.ndarray, "*batch 12 2"]


def seen_from(joints: Float[np.ndarray, "*batch 12 3"], view: int) -> Skeletons:
    """Weak perspective, after `view` turns about the camera's y axis."""
    angle = view * STEP_RADIANS
    x = joints[..., 0] * float(np.cos(angle)) + joints[..., 2] * float(np.sin(angle))
    return np.stack([x, joints[..., 1]], axis=-1)


def normalised(points: Float[np.ndarray, "*batch 12 n"]) -> tuple[np.ndarray, np.ndarray]:
    """Centred, and divided by a size that all views share, which is also returned.

    One scale serves the whole skeleton. Scaling each bone would erase its foreshortening.
    """
    centred = points - points.mean(axis=-2, keepdims=True)
    size = np.maximum(centred[..., 1].std(axis=-1), 1e-6)[..., None, None]
    return centred / size, size
