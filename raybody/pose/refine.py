"""Puts a lifted pose on a body, within its joint limits, and onto the detected keypoints."""

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.geometry.camera import NEAREST_M
from raybody.geometry.rotations import axis_angle_from_matrix, cross_matrix, matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, LIMB_KEYPOINTS, MOVES_WITH
from raybody.perception.sighting import error_m_of
from raybody.pose.observation import Observation
from raybody.pose.poses import Lifted, Poses

_STEPS = 3
_LEAST_ERROR_M = 0.012
_LIFTED_ERROR_M = np.array([0.12, 0.12, 0.06])
# How far each joint may be expected to turn about its own x, y and z, in radians.
_SLACK_BY_PART = {
    "pelvis": (0.1, 0.1, 0.15), "hip": (0.3, 0.15, 0.2), "knee": (0.35, 0, 0.02),
    "spine1": (0.06, 0.05, 0.05), "spine2": (0.06, 0.05, 0.05), "spine3": (0.04, 0.05, 0.04),
    "neck": (0.12, 0.15, 0.1), "head": (0.15, 0.2, 0.1), "collar": (0, 0.1, 0.1),
    "shoulder": (0.35, 0.35, 0.35), "elbow": (0, 0.4, 0.03),
}  # fmt: skip
_SLACK = 1.5 * np.ravel(
    [_SLACK_BY_PART.get(name.split("_")[-1], (0, 0, 0)) for name in JOINT_NAMES]
)
# The lowest and highest axis-angle components of the hinges.
_LIMITS = {
    "left_knee": ((0, -0.3, -0.2), (2.7, 0.3, 0.2)),
    "right_knee": ((0, -0.3, -0.2), (2.7, 0.3, 0.2)),
    "left_elbow": ((-0.5, -2.7, -0.3), (0.5, 0, 0.3)),
    "right_elbow": ((-0.5, 0, -0.3), (0.5, 2.7, 0.3)),
}
_HINGES = [JOINT[name] for name in _LIMITS]
_LOWEST, _HIGHEST = np.swapaxes([*_LIMITS.values()], 0, 1)


def fit_body(
    lifted: Lifted, seen: Observation, body: BodyModel, betas: Float[np.ndarray, "people betas"]
) -> Poses:
    """Gauss-Newton on the reprojection error, with Gaussian priors around the lifted pose."""
    people, given = len(betas), seen.confidence[..., None] > 0
    rest_joints, rest_keypoints = body.joints.at(betas), body.keypoints.at(betas)
    start, shape = _placed(lifted, body, betas)
    # Each keypoint is drawn to its ray as far as it is sure, and else to where it was lifted.
    lifted_variance = np.broadcast_to(_LIFTED_ERROR_M**2, shape.shape)
    seen_variance = np.maximum(error_m_of(seen.confidence), _LEAST_ERROR_M)[..., None] ** 2
    trust = given * lifted_variance[..., :2] / (lifted_variance[..., :2] + seen_variance)
    rays = np.where(given, seen.rays, (0, 0, 1))
    targets = trust * rays[..., :2] / rays[..., 2:] + (1 - trust) * _projected(shape)
    noise = np.dstack([(1 - trust) * lifted_variance[..., :2], lifted_variance[..., 2:]])
    shift_slack = start.translation[:, 2:] * (0.1, 0.1, 0.2)
    variance = np.hstack([np.tile(_SLACK, (people, 1)), shift_slack]) ** 2
    influence = body.keypoint_weights @ MOVES_WITH

    def changed(change: np.ndarray) -> Poses:
        turns = matrix_from_axis_angle(change[:, :-3].reshape(people, -1, 3))
        translation = start.translation + change[:, -3:]
        translation[:, 2] = np.maximum(translation[:, 2], 0.3 * start.translation[:, 2])
        return Poses(_within_limits(start.local_rotations @ turns), translation)

    current, change = start, np.zeros_like(variance)
    for step in range(_STEPS):
        if step:  # the limits may have cut the last change short
            applied = axis_angle_from_matrix(start.local_rotations.mT @ current.local_rotations)
            change[:, :-3] = applied.reshape(people, -1)
        skeleton = pose_skeleton(rest_joints, current.local_rotations)
        points = skeleton.skin(rest_keypoints, body.keypoint_weights)
        levers = influence[..., None] * (points[:, :, None] - skeleton.joints[:, None])
        # Each joint's own axes, crossed with its levers.
        turning = skeleton.global_rotations.mT[:, None] @ cross_matrix(levers)
        turning = turning.reshape(people, 17, -1, 3)
        motion = np.concatenate([turning, np.broadcast_to(np.eye(3), (people, 17, 3, 3))], axis=2)

        # Errors are in metres: across the ray at each keypoint's depth, and in relative depth.
        points = points + current.translation[:, None]
        projected, depth = _projected(points), np.maximum(points[..., 2:], NEAREST_M)
        error_m = np.dstack([(targets - projected) * depth, _centred((shape - points)[..., 2:])])
        across = motion[..., :2] - projected[:, :, None] * motion[..., 2:]
        slopes = np.concatenate([across, _centred(motion[..., 2:])], axis=-1).mT
        slopes = slopes.reshape(people, 51, -1)
        weighted = slopes * variance[:, None]
        system = weighted @ slopes.mT + noise.reshape(people, 51, 1) * np.eye(51)
        wanted = error_m.reshape(people, 51, 1) + slopes @ change[..., None]
        change = (weighted.mT @ np.linalg.solve(system, wanted))[..., 0]
        current = changed(change)
    return current


def _placed(
    lifted: Lifted, body: BodyModel, betas: Float[np.ndarray, "people betas"]
) -> tuple[Poses, Float[np.ndarray, "people 17 3"]]:
    """A larger body in the same picture is further away. Also gives the keypoints at that size."""
    size = np.ptp(body.joints.at(betas)[..., 1], axis=-1) / np.ptp(body.joints.template[:, 1])
    keypoints, rotations = (
        size[:, None, None] * lifted.keypoints,
        _within_limits(lifted.local_rotations),
    )
    gaps = keypoints - body.posed_keypoints(betas, rotations)
    return Poses(rotations, gaps[:, LIMB_KEYPOINTS].mean(axis=1)), keypoints


def _within_limits(
    rotations: Float[np.ndarray, "people 24 3 3"],
) -> Float[np.ndarray, "people 24 3 3"]:
    limited = rotations.copy()
    bends = axis_angle_from_matrix(rotations[:, _HINGES]).clip(_LOWEST, _HIGHEST)
    limited[:, _HINGES] = matrix_from_axis_angle(bends)
    return limited


def _projected(points: Float[np.ndarray, "people 17 3"]) -> Float[np.ndarray, "people 17 2"]:
    return points[..., :2] / np.maximum(points[..., 2:], NEAREST_M)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)
