"""SMPL's 24 joints and COCO's 17 keypoints. Left and right are the person's."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

JOINT_NAMES = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee",
    "spine2", "left_ankle", "right_ankle", "spine3", "left_foot", "right_foot",
    "neck", "left_collar", "right_collar", "head", "left_shoulder", "right_shoulder",
    "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand",
)  # fmt: skip
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)

MOVES_WITH = np.eye(len(PARENTS))  # [joint, itself or an ancestor]
for _joint, _parent in enumerate(PARENTS[1:], start=1):
    MOVES_WITH[_joint] += MOVES_WITH[_parent]

KEYPOINT_NAMES = (
    "nose", "left_eye", "right_eye", "left_ear", "right_ear",
    "left_shoulder", "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist",
    "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle",
)  # fmt: skip
KEYPOINT = {name: index for index, name in enumerate(KEYPOINT_NAMES)}
FACE_KEYPOINTS = slice(0, 5)
LIMB_KEYPOINTS = slice(5, 17)
SHOULDER_KEYPOINTS = slice(5, 7)
HIP_KEYPOINTS = slice(11, 13)
KNEE_KEYPOINTS = slice(13, 15)
ANKLE_KEYPOINTS = slice(15, 17)
LIMB_JOINTS = [JOINT[name] for name in KEYPOINT_NAMES[LIMB_KEYPOINTS]]
KEYPOINT_BONES = (
    (5, 7), (7, 9), (6, 8), (8, 10), (11, 13), (13, 15), (12, 14), (14, 16),
    (5, 6), (11, 12), (5, 11), (6, 12), (0, 3), (0, 4),
)  # fmt: skip

# The person network's points: the keypoints, and then the feet in COCO-WholeBody's order.
FOOT_NAMES = (
    "left_big_toe", "left_small_toe", "left_heel", "right_big_toe", "right_small_toe", "right_heel",
)  # fmt: skip
POINT_NAMES = KEYPOINT_NAMES + FOOT_NAMES
KEYPOINTS = slice(0, len(KEYPOINT_NAMES))

COCO_FROM_OPENPOSE_25 = [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11]
COCO_FROM_OPENPOSE_18 = [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]

SIDES = ("left", "right")


def joints_named(*words: str) -> list[int]:
    """The joints whose names contain any of the words."""
    return [JOINT[name] for name in JOINT_NAMES if any(word in name for word in words)]


def _mirror_order(names: Sequence[str]) -> Int[np.ndarray, " n"]:
    swapped = [
        name.replace("left", "right") if "left" in name else name.replace("right", "left")
        for name in names
    ]
    return np.array([names.index(name) for name in swapped])


MIRRORED_JOINTS = _mirror_order(JOINT_NAMES)
MIRRORED_KEYPOINTS = _mirror_order(KEYPOINT_NAMES)
MIRRORED_POINTS = _mirror_order(POINT_NAMES)
