"""One person's body, reduced to the points and turns that a motion is fitted by."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import FOOT_VERTICES, BodyModel
from raybody.geometry.rotations import axis_angle_from_matrix, matrix_from_axis_angle
from raybody.geometry.skeletons import JOINT_NAMES, MOVES_WITH

# How far the fit may turn each joint about its own x, y and z, in radians.
# Those with 0 move the points too little, or like another joint, and are only smoothed.
_SLACK_BY_PART = {
    "pelvis": (0.45, 0.45, 0.35), "hip": (0.9, 0.35, 0.45), "knee": (1, 0, 0),
    "ankle": (0.9, 0.45, 0.45), "spine1": (0.35, 0.35, 0.3), "neck": (0.45, 0.6, 0.3),
    "collar": (0, 0.25, 0.25), "shoulder": (0.9, 0.9, 0.9), "elbow": (0, 1.2, 0),
}  # fmt: skip
_ALL_SLACK = np.array([_SLACK_BY_PART.get(name.split("_")[-1], (0, 0, 0)) for name in JOINT_NAMES])
_JOINTS, _AXES = np.nonzero(_ALL_SLACK)
SLACK = _ALL_SLACK[_JOINTS, _AXES]
UNKNOWNS = len(SLACK) + 3  # those turns, and then the translation


@dataclass(frozen=True)
class Motion:
    rotations: Float[np.ndarray, "frames 24 3 3"]  # local; the first is in the camera frame
    translation: Float[np.ndarray, "frames 3"]

    def stepped(self, step: Float[np.ndarray, "frames unknowns"]) -> "Motion":
        turns = np.zeros(self.rotations.shape[:-1])
        turns[:, _JOINTS, _AXES] = step[:, :-3]
        rotations = self.rotations @ matrix_from_axis_angle(turns)
        return Motion(rotations, self.translation + step[:, -3:])

    def turns_from(self, other: "Motion") -> Float[np.ndarray, "frames turns"]:
        return axis_angle_from_matrix(other.rotations.mT @ self.rotations)[:, _JOINTS, _AXES]


class Puppet:
    """Its 23 points are those of POINT_NAMES: the keypoints, and then the feet."""

    def __init__(self, body: BodyModel, betas: Float[np.ndarray, " betas"]) -> None:
        self._joints = body.joints.at(betas).astype(np.float64)
        self._points = np.vstack([body.keypoints.at(betas), body.feet.at(betas)])
        self._weights = np.vstack([body.keypoint_weights, body.skin_weights[FOOT_VERTICES]])
        self._influence = (self._weights @ MOVES_WITH)[:, _JOINTS]
        self.standing_heights = self._points[:, 1] - body.vertices.at(betas)[:, 1].min()

    def points(self, motion: Motion) -> Float[np.ndarray, "frames 23 3"]:
        skeleton = pose_skeleton(self._joints, motion.rotations)
        return skeleton.skin(self._points, self._weights) + motion.translation[:, None]

    def points_and_slopes(
        self, motion: Motion
    ) -> tuple[Float[np.ndarray, "frames 23 3"], Float[np.ndarray, "frames 23 3 unknowns"]]:
        skeleton = pose_skeleton(self._joints, motion.rotations)
        points = skeleton.skin(self._points, self._weights)
        axes = skeleton.global_rotations.mT[:, _JOINTS, _AXES].mT[:, None]
        levers = points[..., None] - skeleton.joints[:, _JOINTS].mT[:, None]
        slopes = np.empty((*points.shape, UNKNOWNS))
        slopes[..., :-3] = np.cross(axes, levers, axis=2) * self._influence[:, None]
        slopes[..., -3:] = np.eye(3)
        return points + motion.translation[:, None], slopes
