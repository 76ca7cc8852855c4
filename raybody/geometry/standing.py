"""Which way is up, judged by a person who stands."""

import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.rotations import degrees_between, unit
from raybody.geometry.skeletons import (
    ANKLE_KEYPOINTS,
    HIP_KEYPOINTS,
    KNEE_KEYPOINTS,
    SHOULDER_KEYPOINTS,
)

_MAX_KNEE_BEND_DEG, _MAX_HIP_BEND_DEG = 60, 50
# Beyond these, the person is more likely to lie than the camera to be tilted so far.
_MAX_PITCH_DEG, _MAX_ROLL_DEG = 60, 35


def standing_up(
    keypoints_camera: Float[np.ndarray, "*batch 17 3"],
) -> tuple[Float[np.ndarray, "*batch 3"], Bool[np.ndarray, "*batch"]]:
    """The upward direction, and whether the person stands, without which it means nothing.

    Whoever stands has their weight above the feet that carry them, so that line is vertical.
    """
    shoulders, hips, knees, ankles = (
        keypoints_camera[..., part, :]
        for part in (SHOULDER_KEYPOINTS, HIP_KEYPOINTS, KNEE_KEYPOINTS, ANKLE_KEYPOINTS)
    )
    trunk = (shoulders - hips).mean(axis=-2, keepdims=True)
    is_straight = degrees_between(hips - knees, knees - ankles) < _MAX_KNEE_BEND_DEG
    is_carrying = is_straight & (degrees_between(hips - ankles, trunk) < _MAX_HIP_BEND_DEG)
    centre_of_mass = hips.mean(axis=-2, keepdims=True) + trunk / 4
    up = unit(((centre_of_mass - ankles) * is_carrying[..., None]).sum(axis=-2))
    roll_deg = np.degrees(np.arcsin(up[..., 0]))
    is_plausible = (abs(pitch_deg(up)) < _MAX_PITCH_DEG) & (abs(roll_deg) < _MAX_ROLL_DEG)
    return up, is_carrying.any(axis=-1) & is_plausible


def pitch_deg(up_camera: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch"]:
    """How far the camera looks down."""
    return np.degrees(np.arctan2(-up_camera[..., 2], -up_camera[..., 1]))
