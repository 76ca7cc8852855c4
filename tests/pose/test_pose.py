import numpy as np
import pytest

from raybody.datasets.projected_poses import project_poses
from raybody.errors import RaybodyError
from raybody.evaluation.pose import score_lifting
from raybody.geometry.camera import Camera, project
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.metrics import mean_distance
from raybody.pose.lifter import Poses
from raybody.pose.refine import refine_poses
from raybody.pose.view import View
from raybody.runtime import Runtime
from raybody.weights import Weights

CAMERA = Camera.for_image(1000, 1000)


@pytest.fixture(scope="module")
def truth(body):
    return project_poses(body, "test", np.random.default_rng(0), 200)


def with_confidence(pixels):
    return np.insert(pixels, 2, 1, axis=-1)


def test_the_shipped_lifter_halves_the_error_of_a_flat_skeleton(body):
    (scores,) = score_lifting(Weights.open().load("pose", Runtime()), body).values()
    assert scores["model"]["aligned_mm"] < 0.5 * scores["flat skeleton"]["aligned_mm"]


def test_lift_answers_in_camera_axes_wherever_the_person_stands(model, truth):
    centred = truth.keypoints_3d - truth.keypoints_3d[:, 11:13].mean(axis=1, keepdims=True)
    aside = with_confidence(project(np.add(centred, (2, 0, 4)), CAMERA))
    assert mean_distance(model.lift(aside, camera=CAMERA), centred).mean() < 0.08
    ahead = with_confidence(project(np.add(centred, (0, 0, 5)), CAMERA))
    assert mean_distance(model.lift(ahead), centred).mean() < 0.08


def test_lift_ignores_keypoints_that_are_not_given(model, truth):
    keypoints = with_confidence(project(truth.keypoints_3d[:3], CAMERA))
    keypoints[:, :5, 2] = 0
    garbled = keypoints.copy()
    garbled[:, :5, :2] = np.nan
    assert np.allclose(model.lift(keypoints), model.lift(garbled))
    with pytest.raises(RaybodyError, match="Person 0 has 0 keypoints"):
        model.lift(np.zeros((1, 17, 3)))
    with pytest.raises(RaybodyError, match=r"Give \(people, 17, 3\)"):
        model.lift(np.zeros((17, 2)))


def test_positions_survive_encoding(truth):
    view, position = View.of(truth.rays, truth.confidence), np.add(truth.pelvis, 0.3)
    assert np.allclose(view.decode_position(view.encode_position(position)), position)


def test_refinement_pulls_a_disturbed_pose_onto_its_keypoints(body, truth):
    turns = matrix_from_axis_angle(np.random.default_rng(1).normal(0, 0.1, (200, 24, 3)))
    translation = truth.pelvis - body.joints.at(truth.betas)[:, 0]
    rough = Poses(truth.local_rotations @ turns, translation * 1.1)
    refined = refine_poses(rough, body, truth.betas, truth.keypoints_3d, np.ones((200, 17)))

    def pixel_error(poses):
        pixels = project(poses.keypoints(body, truth.betas), CAMERA)
        return mean_distance(pixels, project(truth.keypoints_3d, CAMERA)).mean()

    assert pixel_error(refined) < 0.1 * pixel_error(rough)
