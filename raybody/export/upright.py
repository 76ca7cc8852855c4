"""Takes the camera's tilt out of a pose, so that a person seen from above does not lean."""

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    degrees_between,
    matrix_from_axis_angle,
    matrix_from_euler,
    unit,
)
from raybody.geometry.skeletons import HIP_KEYPOINTS, KEYPOINT, SHOULDER_KEYPOINTS, SIDES
from raybody.records.person import Person

_KNEES = [KEYPOINT[f"{side}_knee"] for side in SIDES]
_ANKLES = [KEYPOINT[f"{side}_ankle"] for side in SIDES]
_MAX_KNEE_BEND_DEG, _MAX_HIP_BEND_DEG = 60, 50
# Beyond these, the person is more likely to lie than the camera to be tilted so far.
_MAX_PITCH_DEG, _MAX_ROLL_DEG = 60, 35


def upright(person: Person, body: BodyModel) -> Person:
    """With the parameters that a level camera on the floor below the pelvis would give.

    The keypoints and the box stay the photo's.
    """
    R_level_camera = matrix_from_euler("x", [-camera_pitch_deg(person.keypoints_3d)])
    rotations = matrix_from_axis_angle(person.axis_angles)
    rotations[0] = R_level_camera @ rotations[0]
    pelvis = body.joints.at(person.shape.betas)[0]
    floor = body.posed_vertices(person.shape.betas, rotations)[:, 1].max()  # y points down
    return person.model_copy(
        update={
            "global_orient": axis_angle_from_matrix(rotations[0]),
            "transl": -np.array([pelvis[0], floor, pelvis[2]]),
        }
    )


def camera_pitch_deg(keypoints_camera: Float[np.ndarray, "17 3"]) -> float:
    """How far the camera looks down, or 0 unless the person stands.

    Whoever stands has their weight above the feet that carry them, so that line is vertical.
    """
    hips, knees, ankles = (keypoints_camera[part] for part in (HIP_KEYPOINTS, _KNEES, _ANKLES))
    trunk = keypoints_camera[SHOULDER_KEYPOINTS].mean(axis=0) - hips.mean(axis=0)
    is_straight = degrees_between(hips - knees, knees - ankles) < _MAX_KNEE_BEND_DEG
    is_under_trunk = degrees_between(hips - ankles, trunk) < _MAX_HIP_BEND_DEG
    if not (carrying := is_straight & is_under_trunk).any():
        return 0.0
    centre_of_mass = hips.mean(axis=0) + trunk / 4
    right, down, away = unit(centre_of_mass - ankles[carrying].mean(axis=0))
    pitch, roll = np.degrees([np.arctan2(-away, -down), np.arcsin(right)])
    return float(pitch) if abs(pitch) < _MAX_PITCH_DEG and abs(roll) < _MAX_ROLL_DEG else 0.0
