"""Bends a lifted pose as little as it can, until its keypoints lie on the detected ones."""

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.geometry.rotations import matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT_NAMES, PARENTS
from raybody.pose.lifter import Poses

_STEPS = 4
_NEAREST_M = 0.2
# How far each joint may be expected to turn about its own x, y and z, in radians.
_SLACK_BY_PART = {
    "pelvis": (0.1, 0.1, 0.15), "hip": (0.25, 0.12, 0.15), "knee": (0.25, 0, 0.02),
    "spine1": (0.06, 0.05, 0.05), "spine2": (0.06, 0.05, 0.05), "spine3": (0.04, 0.05, 0.04),
    "neck": (0.12, 0.15, 0.1), "head": (0.15, 0.2, 0.1), "collar": (0, 0.08, 0.08),
    "shoulder": (0.25, 0.25, 0.25), "elbow": (0, 0.3, 0.03),
}  # fmt: skip
_SLACK = np.ravel([_SLACK_BY_PART.get(name.split("_")[-1], (0, 0, 0)) for name in JOINT_NAMES])
_MOVES_WITH = np.eye(len(PARENTS))  # [joint, ancestor]
for _joint, _parent in enumerate(PARENTS[1:], start=1):
    _MOVES_WITH[_joint] += _MOVES_WITH[_parent]


def refine_poses(
    poses: Poses,
    body: BodyModel,
    betas: Float[np.ndarray, "people betas"],
    rays: Float[np.ndarray, "people 17 3"],
    confidence: Float[np.ndarray, "people 17"],
) -> Poses:
    """Gauss-Newton on the reprojection error, with a Gaussian prior around the lifted pose."""
    people = len(betas)
    rest_joints, rest_keypoints = body.joints.at(betas), body.keypoints.at(betas)
    influence = body.keypoint_weights @ _MOVES_WITH
    targets = np.where(confidence[..., None] > 0, rays[..., :2] / rays[..., 2:], 0)
    noise_m = 0.012 / np.maximum(confidence, 1e-3) ** 1.5
    shift_slack = poses.translation[:, 2:] * (0.1, 0.1, 0.15)
    variance = np.hstack([np.tile(_SLACK, (people, 1)), shift_slack]) ** 2

    def changed(change: np.ndarray) -> Poses:
        turns = matrix_from_axis_angle(change[:, :-3].reshape(people, -1, 3))
        translation = poses.translation + change[:, -3:]
        translation[:, 2] = np.maximum(translation[:, 2], 0.3 * poses.translation[:, 2])
        return Poses(poses.local_rotations @ turns, translation)

    change = np.zeros_like(variance)
    for step in range(_STEPS):
        current = changed(change)
        skeleton = pose_skeleton(rest_joints, current.local_rotations)
        points = skeleton.skin(rest_keypoints, body.keypoint_weights)
        levers = influence[..., None] * (points[:, :, None] - skeleton.joints[:, None])
        axes = skeleton.global_rotations.mT
        turning = np.cross(axes[:, None], levers[:, :, :, None]).reshape(people, 17, -1, 3)
        motion = np.concatenate([turning, np.broadcast_to(np.eye(3), (people, 17, 3, 3))], axis=2)

        # Errors are measured in metres, across the ray at each keypoint's depth.
        points = points + current.translation[:, None]
        depth = np.maximum(points[..., 2:], _NEAREST_M)
        projected = points[..., :2] / depth
        error_m = (targets - projected) * depth
        slopes = (motion[..., :2] - projected[:, :, None] * motion[..., 2:]).mT
        slopes = slopes.reshape(people, 34, -1)
        # Once the body is in place, far keypoints count less: they may be someone else's.
        outlying = np.square(error_m).sum(axis=-1) / 4 if step else 0
        noise = np.repeat(noise_m**2 + outlying / np.maximum(4 * confidence, 1), 2, axis=1)
        weighted = slopes * variance[:, None]
        system = weighted @ slopes.mT + noise[..., None] * np.eye(34)
        wanted = error_m.reshape(people, 34, 1) + slopes @ change[..., None]
        change = (weighted.mT @ np.linalg.solve(system, wanted))[..., 0]
    return changed(change)
