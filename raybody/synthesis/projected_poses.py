"""Mocap on varied skeletons, before varied cameras."""

import numpy as np
from jaxtyping import Bool, Float

from raybody.body.kinematics import mirrored, pose_skeleton
from raybody.body.model import BodyModel
from raybody.body.population import sample_betas
from raybody.geometry.camera import R_CAMERA_FRONTAL
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
)
from raybody.geometry.skeletons import (
    FACE_KEYPOINTS,
    JOINT,
    KEYPOINT,
    LIMB_JOINTS,
    LIMB_KEYPOINTS,
    MIRRORED_JOINTS,
    MOVES_WITH,
    PARENTS,
    SHOULDER_KEYPOINTS,
    joints_named,
)
from raybody.mocap.pose_set import PoseSet
from raybody.mocap.sampling import ARMS, sample_poses
from raybody.rendering.views import sample_views

Rotations = Float[np.ndarray, "people 24 3 3"]
Keypoints = Float[np.ndarray, "people 17 3"]
Points = Float[np.ndarray, "people 23 3"]

_TILT_DEGREES = 5


def performer_keypoints(
    body: BodyModel, skeletons: Float[np.ndarray, "people 24 3"], rotations: Rotations
) -> Keypoints:
    """The mocap's own limb joints, under the body model's face. The pelvis is at the origin."""
    posed, head = pose_skeleton(skeletons, rotations), JOINT["head"]
    rest, neck = body.keypoints.template, body.joints.template[JOINT["neck"]]
    limbs, turns = posed.joints[:, LIMB_JOINTS], posed.global_rotations.mT
    to_head = (neck - rest[SHOULDER_KEYPOINTS].mean(axis=0)) @ turns[:, JOINT["spine3"]]
    to_head += (body.joints.template[head] - neck) @ turns[:, JOINT["neck"]]
    face = (rest[FACE_KEYPOINTS] - body.joints.template[head]) @ turns[:, head]
    return np.hstack([face + (limbs[:, :2].mean(axis=1) + to_head)[:, None], limbs])


def poses_before_cameras(
    body: BodyModel,
    mocap: PoseSet,
    is_labelled: Bool[np.ndarray, " people"],
    rng: np.random.Generator,
) -> tuple[Rotations, Points]:
    """Both in the camera frame. `is_labelled` people stand as in data sets, not as in photos."""
    count = len(is_labelled)
    on_rig = rng.random(count) < np.where(is_labelled, 0.8, 0.15)
    rotations, keypoints = np.empty((count, 24, 3, 3)), np.empty((count, 17, 3))
    rotations[on_rig], keypoints[on_rig] = _on_performers(body, mocap, int(on_rig.sum()), rng)
    rotations[~on_rig], keypoints[~on_rig] = _on_bodies(body, mocap, int((~on_rig).sum()), rng)
    keypoints = _with_feet(body, rotations, keypoints)
    turns = _cameras(is_labelled, rng)
    keypoints = (keypoints - keypoints[:, LIMB_KEYPOINTS].mean(axis=1, keepdims=True)) @ turns.mT
    keypoints[..., 2] += np.where(is_labelled, 2.2, 1.6)[:, None] * 8 ** rng.random((count, 1))
    rotations[:, 0] = turns @ rotations[:, 0]
    return rotations, keypoints


def _with_feet(body: BodyModel, rotations: Rotations, keypoints: Keypoints) -> Points:
    ankles = [KEYPOINT["left_ankle"]] * 3 + [KEYPOINT["right_ankle"]] * 3
    skeleton = pose_skeleton(body.joints.template, rotations)
    turns = skeleton.global_rotations[:, joints_named("ankle")]
    offsets = (body.feet.template - body.keypoints.template[ankles]).reshape(2, 3, 3)
    return np.hstack([keypoints, keypoints[:, ankles] + (offsets @ turns.mT).reshape(-1, 6, 3)])


def _cameras(
    is_labelled: Bool[np.ndarray, " people"], rng: np.random.Generator
) -> Float[np.ndarray, "people 3 3"]:
    count = len(is_labelled)
    tilts = rng.choice([1.0, 2.0, 6.0], count, p=(0.7, 0.26, 0.04))
    return sample_views(rng, count, frontal=np.where(is_labelled, 0.05, 0.35), spread=tilts)


def _on_bodies(
    body: BodyModel, mocap: PoseSet, count: int, rng: np.random.Generator
) -> tuple[Rotations, Keypoints]:
    rotations = sample_poses(rng, count, mocap, standing=0.2, seated=0.2)
    return rotations, body.posed_keypoints(sample_betas(body, rng, count), rotations)


def _on_performers(
    body: BodyModel, mocap: PoseSet, count: int, rng: np.random.Generator
) -> tuple[Rotations, Keypoints]:
    rows, others = mocap.draw(rng, count), mocap.draw(rng, count)
    axis_angles = mocap.axis_angles[rows]
    for joints, share in ((ARMS, 0.15), (ARMS[::2], 0.07)):
        borrowing = np.flatnonzero(rng.random(count) < share)[:, None]
        axis_angles[borrowing, joints] = mocap.axis_angles[others[borrowing], joints]
    looseness = np.where(np.isin(range(24), ARMS), 1.5, 0.7)[:, None]
    wobble = 0.15 * rng.random((count, 1, 1)) ** 4 * looseness
    rotations = matrix_from_axis_angle(axis_angles + wobble * rng.normal(size=axis_angles.shape))
    skeletons = mocap.skeletons[mocap.clip_numbers[np.where(rng.random(count) < 0.9, rows, others)]]
    skeletons = _varied(skeletons, rng)
    _mirror_half(rotations, skeletons, rng)
    return rotations, performer_keypoints(body, skeletons, rotations)


def _mirror_half(
    rotations: Rotations, skeletons: Float[np.ndarray, "people 24 3"], rng: np.random.Generator
) -> None:
    flipped = rng.random(len(rotations)) < 0.5
    rotations[flipped] = mirrored(rotations[flipped])
    skeletons[flipped] = skeletons[flipped][:, MIRRORED_JOINTS] * (-1, 1, 1)


def _varied(
    skeletons: Float[np.ndarray, "people 24 3"], rng: np.random.Generator
) -> Float[np.ndarray, "people 24 3"]:
    """People differ, and so do the places where data sets put the same joint."""
    count = len(skeletons)
    bones = skeletons - skeletons[:, np.maximum(PARENTS, 0)]
    amount = rng.choice([0.4, 1.2], (count, 1), p=(0.6, 0.4))
    stretch = rng.normal(0, 0.04 * amount, (count, 24))[:, np.minimum(range(24), MIRRORED_JOINTS)]
    bones *= 1 + stretch[..., None]
    bones[:, joints_named("hip"), 0] *= np.exp(rng.normal(0, 0.17 * amount))
    bones[:, joints_named("collar"), 0] *= np.exp(rng.normal(0, 0.09 * amount))
    bones[:, joints_named("collar"), 1:] += rng.normal(0, 0.02 * amount, (count, 2))[:, None]
    # Some skeletons have two wrist joints, a third of the forearm apart.
    bones[:, joints_named("wrist")] *= rng.choice([1, 0.7], (count, 1, 1), p=(0.75, 0.25))
    return MOVES_WITH @ bones


def frontal_poses(
    body: BodyModel, mocap: PoseSet, count: int, rng: np.random.Generator
) -> tuple[Keypoints, Float[np.ndarray, "people 24 3"]]:
    """Keypoints and axis-angle poses that face the camera, tilted as cameras are."""
    rows = mocap.draw(rng, count)
    rotations = matrix_from_axis_angle(mocap.axis_angles[rows])
    skeletons = mocap.skeletons[mocap.clip_numbers[rows]]
    _mirror_half(rotations, skeletons, rng)
    tilts = matrix_from_euler("xz", rng.normal(0, _TILT_DEGREES, (count, 2)))
    rotations[:, 0] = R_CAMERA_FRONTAL @ tilts @ rotations[:, 0]
    keypoints = performer_keypoints(body, _varied(skeletons, rng), rotations)
    return keypoints, axis_angle_from_matrix(rotations)


def projected_keypoints(
    body: BodyModel, mocap: PoseSet, count: int, rng: np.random.Generator
) -> Float[np.ndarray, "people 17 2"]:
    """Exact, and as photos show people."""
    _, keypoints = _on_bodies(body, mocap, count, rng)
    return (keypoints @ _cameras(np.zeros(count, bool), rng).mT)[..., :2]
