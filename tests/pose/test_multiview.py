import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from raybody.mocap.pose_set import cmu_poses
from raybody.pose.multiview import depth, twin_gp
from raybody.pose.multiview.limits import are_possible, limb_bones
from raybody.pose.multiview.model import FILE_NAME, MultiviewModel
from raybody.pose.multiview.views import normalised, seen_from
from raybody.synthesis.projected_poses import frontal_poses
from raybody.weights import Weights


@pytest.fixture(scope="module")
def fitted():
    return MultiviewModel.from_bytes(Weights.open().files[FILE_NAME])


@pytest.fixture(scope="module")
def joints(body):
    keypoints, _ = frontal_poses(body, cmu_poses("test"), 200, np.random.default_rng(0))
    return normalised(keypoints[:, 5:])[0]


@pytest.mark.parametrize("view", [0, 3, 8, 12])
def test_the_viewpoint_is_found_within_one_step(fitted, joints, view):
    off = (fitted.mixtures.likeliest_view(seen_from(joints, view)) - view + 8) % 16 - 8
    assert np.mean(abs(off) <= 1) > 0.8


def test_the_twin_gp_minimises_its_divergence():
    rng = np.random.default_rng(0)
    inputs, query = rng.normal(size=(40, 3)), rng.normal(size=3)
    outputs = np.tanh(inputs @ rng.normal(size=(3, 3))) + inputs

    def kernel(a, b):
        return np.exp(-twin_gp._GAMMA * np.square(a[..., None, :] - b).sum(axis=-1))

    ridge = twin_gp._RIDGE
    u = np.linalg.solve(kernel(inputs, inputs) + ridge * np.eye(40), kernel(query, inputs))
    eta = 1 + ridge - kernel(query, inputs) @ u
    inverse = np.linalg.inv(kernel(outputs, outputs) + ridge * np.eye(40))

    def divergence(y):
        k = kernel(y, outputs)
        return -2 * k @ u - eta * np.log(1 + ridge - k @ inverse @ k)

    ours = twin_gp.predict(query[None], inputs[None], outputs[None])[0]
    assert np.allclose(ours, minimize(divergence, np.zeros(3), tol=1e-12).x, atol=0.01)


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_factorisation_recovers_a_rigid_shape(seed, count):
    shape = np.random.default_rng(seed).normal(size=(2, 12, 3))
    views = np.stack([seen_from(shape, view) for view in range(count)], axis=1)
    assert np.allclose(depth.factorise(views), shape)


def test_the_limits_admit_real_legs_and_no_knee_that_bends_forwards(fitted, joints):
    bones = limb_bones(joints)
    assert are_possible(fitted.limits, joints, bones).mean() > 0.98
    bones[:, 2:] = (0, 1, 0), (0, 0, -1)  # thighs down, and shins towards the camera
    assert are_possible(fitted.limits, joints, bones)[:, 2:].mean() < 0.2


def test_bones_borrow_their_direction_from_a_turned_view(fitted, joints):
    views = np.stack([seen_from(joints, view) for view in range(4)], axis=1)
    flat = joints.copy()
    flat[:, [2, 3, 4, 5], 2], flat[:, [8, 9, 10, 11], 2] = (
        joints[:, [0, 1] * 2, 2],
        joints[:, [6, 7] * 2, 2],
    )
    ours = limb_bones(depth.constrained(views, flat, fitted.bone_lengths_m, fitted.limits))[..., 2]
    true = limb_bones(joints)[..., 2]
    decided = (abs(true) > 0.3) & (ours != 0)
    assert decided.sum() > 100 and np.mean(np.sign(ours[decided]) == np.sign(true[decided])) > 0.95
