import numpy as np
import pytest

from raybody.export.previews import beside_studio_views
from raybody.export.upright import camera_pitch_deg, upright
from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
)
from raybody.geometry.skeletons import joints_named
from raybody.mocap.pose_set import cmu_poses
from raybody.records.person import Person, Shape

BETAS = np.zeros(10)
STANDING = np.zeros((24, 3))
SEATED = STANDING.copy()
SEATED[joints_named("hip"), 0], SEATED[joints_named("knee"), 0] = -1.5, 1.5


def seen(body, axis_angles, pitch=0, yaw=0, roll=0):
    rotations = matrix_from_axis_angle(axis_angles)
    facing = R_CAMERA_FRONTAL @ matrix_from_euler("y", [yaw])
    rotations[0] = matrix_from_euler("xz", [pitch, roll]) @ facing @ rotations[0]
    return Person.model_construct(
        keypoints_3d=body.posed_keypoints(BETAS, rotations),
        global_orient=axis_angle_from_matrix(rotations[0]),
        body_pose=axis_angles[1:].ravel(),
        transl=np.array([0, 0, 3.0]),
        shape=Shape.model_construct(betas=BETAS, measurements=None),
    )


@pytest.mark.parametrize("pitch", [-20, 0, 35])
def test_the_camera_s_pitch_is_found_from_real_motion(body, pitch):
    rng, poses = np.random.default_rng(0), cmu_poses("test")
    people = [
        seen(body, axis_angles, pitch, yaw=rng.uniform(0, 360))
        for axis_angles in poses.axis_angles[poses.draw(rng, 200)]
    ]
    errors = [abs(camera_pitch_deg(person.keypoints_3d) - pitch) for person in people]
    assert np.median(errors) < 5 and np.percentile(errors, 85) < 12


@pytest.mark.parametrize(
    ("axis_angles", "view"),
    [(SEATED, {"pitch": 20}), (STANDING, {"pitch": -80}), (STANDING, {"pitch": 20, "roll": 80})],
)
def test_whoever_sits_or_lies_is_not_turned(body, axis_angles, view):
    assert camera_pitch_deg(seen(body, axis_angles, **view).keypoints_3d) == 0


def test_seen_from_above_a_person_stands_on_the_floor_as_seen_level(body):
    level, from_above = (seen(body, STANDING, pitch, yaw=40) for pitch in (0, 35))
    stood = upright(from_above, body)
    vertices = body.posed_vertices(BETAS, matrix_from_axis_angle(stood.axis_angles)) + stood.transl
    height = np.ptp(body.vertices.template[:, 1])
    assert np.allclose((vertices[:, 1].min(), vertices[:, 1].max()), (-height, 0), atol=0.02)
    overlay = np.zeros((1, 1, 3), np.uint8)
    first, second = (beside_studio_views(overlay, one, body) for one in (level, from_above))
    assert np.abs(first.astype(int) - second).mean() < 0.01
