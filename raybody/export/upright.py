"""Takes the camera's tilt out of a pose, so that a person seen from above does not lean."""

import numpy as np
from jaxtyping import Float

from raybody.body.model import BodyModel
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
)
from raybody.geometry.standing import pitch_deg, standing_up
from raybody.records.person import Person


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
    """How far the camera looks down, or 0 unless the person stands."""
    up, is_standing = standing_up(keypoints_camera)
    return float(pitch_deg(up)) if is_standing else 0.0
