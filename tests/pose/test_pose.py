import numpy as np
import pytest

from raybody.body.population import sample_betas
from raybody.datasets.lifting_tests import project_mocap
from raybody.errors import RaybodyError
from raybody.evaluation.pose import both_methods, held_out_mocap, score_lifting
from raybody.geometry.camera import R_CAMERA_FRONTAL, Camera, project
from raybody.geometry.metrics import mean_distance
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT, MIRRORED_KEYPOINTS
from raybody.mocap.pose_set import cmu_poses
from raybody.mocap.sampling import sample_poses
from raybody.pose.estimator import PoseEstimator
from raybody.pose.keypoints import observe_keypoints
from raybody.pose.marks import Marks
from raybody.pose.poses import Lifted
from raybody.pose.refine import fit_body
from raybody.runtime import Runtime
from raybody.weights import Weights

CAMERA = Camera.for_image(1000, 1000)
METHODS = ["learned", "multiview"]


@pytest.fixture(scope="module")
def truth(body):
    """Betas, rotations, and keypoints from between the hips."""
    rng = np.random.default_rng(0)
    betas, rotations = sample_betas(body, rng, 100), sample_poses(rng, 100, cmu_poses("test"), 0, 0)
    rotations[:, 0] = R_CAMERA_FRONTAL @ rotations[:, 0]
    keypoints = body.posed_keypoints(betas, rotations)
    return betas, rotations, keypoints - keypoints[:, 11:13].mean(axis=1, keepdims=True)


def marked(points, place=(0, 0, 5)):
    return np.insert(project(np.add(points, place), CAMERA), 2, 1, axis=-1)


def test_the_shipped_methods_beat_a_flat_skeleton_on_unseen_walkers():
    lifters = both_methods(PoseEstimator(Weights.open(), Runtime()))
    noisy, removed, *_ = score_lifting(lifters, held_out_mocap(300, seed=5)).values()
    learned, multiview, flat = (row["aligned_mm"] for row in noisy.values())
    assert learned < multiview < 55 < flat and learned < 43
    assert noisy["learned"]["unaligned_mm"] < 58 and noisy["multiview"]["unaligned_mm"] < 80
    assert removed["learned"]["aligned_mm"] < 1.3 * learned
    assert removed["learned"]["hidden_mm"] > removed["learned"]["visible_mm"]


@pytest.mark.parametrize(
    ("method", "aside_m", "ahead_m", "lying_m"),
    [("learned", 0.05, 0.062, 0.113), ("multiview", 0.093, 0.103, 0.104)],
)
def test_lift_answers_in_camera_axes_wherever_the_person_stands(
    model, truth, method, aside_m, ahead_m, lying_m
):
    joints = truth[2]
    aside = model.lift(marked(joints, (2, 0, 4)), method, CAMERA)
    assert mean_distance(aside, joints).mean() < aside_m
    assert mean_distance(model.lift(marked(joints), method), joints).mean() < ahead_m
    lying = joints @ matrix_from_axis_angle(np.array([0, 0, 1.5]))
    assert mean_distance(model.lift(marked(lying), method), lying).mean() < lying_m


@pytest.mark.parametrize("method", METHODS)
def test_lift_ignores_keypoints_that_are_not_given(model, truth, method):
    keypoints = marked(truth[2][:3])
    keypoints[:, [0, 1, 9, 16], 2] = 0
    garbled = keypoints.copy()
    garbled[:, [0, 1, 9, 16], :2] = np.nan
    assert np.allclose(model.lift(keypoints, method), model.lift(garbled, method))
    only_a_face, one_spot = marked(truth[2][:1]), np.ones((1, 17, 3))
    only_a_face[:, 5:, 2] = 0
    assert np.isfinite(model.lift(np.vstack([only_a_face, one_spot]), method)).all()
    with pytest.raises(RaybodyError, match="Person 0 has 0 keypoints"):
        model.lift(np.zeros((1, 17, 3)), method)
    with pytest.raises(RaybodyError, match=r"Give \(people, 17, 3\)"):
        model.lift(np.zeros((17, 2)), method)


def test_mirrored_keypoints_lift_to_the_mirrored_pose(model):
    keypoints = project_mocap(cmu_poses("test"), 20, np.random.default_rng(0)).keypoints()
    mirrored = model.lift(keypoints[:, MIRRORED_KEYPOINTS] * (-1, 1, 1))
    assert np.allclose(
        mirrored[:, MIRRORED_KEYPOINTS] * (-1, 1, 1), model.lift(keypoints), atol=1e-4
    )


def test_the_person_network_s_depths_inform_the_pose(body, truth):
    betas, rotations, joints = truth
    hips = body.posed_keypoints(betas, rotations)[:, 11:13].mean(axis=1, keepdims=True)
    points = np.concatenate([joints, body.posed_feet(betas, rotations) - hips], axis=1)
    estimator = PoseEstimator(Weights.open(), Runtime())

    def error_m(depths_m):
        marks = Marks(
            points=marked(points)[..., :2] + 0.5,
            confidence=np.full((100, 23), 0.8),
            hidden=np.zeros((100, 17), bool),
            depths_m=depths_m,
            bounds=np.tile([0, 0, 1000, 1000], (100, 1)),
        )
        people = estimator.estimate(marks, [CAMERA] * 100, betas, "learned")
        found = np.array([person["keypoints_3d"] for person in people])
        return mean_distance(found - found[:, 11:13].mean(axis=1, keepdims=True), joints).mean()

    assert error_m(points[..., 2]) < 0.65 * error_m(np.zeros((100, 23)))


def test_fitting_pulls_a_disturbed_pose_onto_its_keypoints_within_the_limits(body, truth):
    betas, rotations, joints = truth
    rough = rotations @ matrix_from_axis_angle(
        np.random.default_rng(1).normal(0, 0.15, (100, 24, 3))
    )
    lifted = Lifted(body.posed_keypoints(betas, rough) + np.array([0, 0, 5]), rough)
    pixels = marked(joints)
    fitted = fit_body(lifted, observe_keypoints(pixels, CAMERA), body, betas)

    def pixel_error(points):
        return mean_distance(project(points, CAMERA), pixels[..., :2]).mean()

    assert pixel_error(fitted.keypoints(body, betas)) < 0.05 * pixel_error(lifted.keypoints)
    bends = axis_angle_from_matrix(fitted.local_rotations)
    assert bends[:, [JOINT["left_knee"], JOINT["right_knee"]], 0].min() > -1e-6
    assert bends[:, JOINT["left_elbow"], 1].max() < 1e-6 > -bends[:, JOINT["right_elbow"], 1].min()
