"""Forward kinematics and linear blend skinning, as SMPL defines them, in numpy or torch."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.arrays import Array, namespace_of
from raybody.geometry.rotations import rotate
from raybody.geometry.skeletons import MIRRORED_JOINTS, MOVES_WITH, PARENTS

_PARENTS = np.array(PARENTS[1:])
# The joints that have an ancestor 1, 2, 4 and 8 generations up, and those ancestors.
_GENERATIONS = []
_above = np.array(PARENTS)
while (_above >= 0).any():
    _GENERATIONS.append((np.flatnonzero(_above >= 0), _above[_above >= 0]))
    _above = np.where(_above >= 0, _above[_above], -1)
_MIRROR_SIGNS = np.array([[1, -1, -1], [-1, 1, 1], [-1, 1, 1]])


@dataclass(frozen=True)
class PosedSkeleton:
    rest_joints: Float[Array, "*batch 24 3"]
    joints: Float[Array, "*batch 24 3"]
    global_rotations: Float[Array, "*batch 24 3 3"]

    def skin(
        self, rest_points: Float[Array, "*batch points 3"], weights: Float[Array, "points 24"]
    ) -> Float[Array, "*batch points 3"]:
        """Move each point by its weighted mix of the joints' rigid motions."""
        xp = namespace_of(self.joints)
        rotations = self.global_rotations
        shifts = self.joints - rotate(rotations, self.rest_joints)
        # With the points along the last axis, numpy's inner loops are long.
        mixed = xp.reshape(rotations, (*rotations.shape[:-2], 9)).mT @ weights.mT
        rest, moved = rest_points.mT, shifts.mT @ weights.mT
        for axis in range(3):
            moved = moved + mixed[..., axis::3, :] * rest[..., axis : axis + 1, :]
        return moved.mT


def pose_skeleton(
    rest_joints: Float[Array, "*batch 24 3"], local_rotations: Float[Array, "*batch 24 3 3"]
) -> PosedSkeleton:
    """Chain the rotations from the pelvis outwards. The pelvis stays at its rest position."""
    xp = namespace_of(rest_joints)
    rotations = local_rotations * 1  # a copy
    # Each round doubles how many ancestors a joint's rotation takes in.
    for joints, ancestors in _GENERATIONS:
        rotations[..., joints, :, :] = (
            rotations[..., ancestors, :, :] @ rotations[..., joints, :, :]
        )
    bones = rest_joints[..., 1:, :] - rest_joints[..., _PARENTS, :]
    bones = rotate(rotations[..., _PARENTS, :, :], bones)
    chains = xp.asarray(MOVES_WITH[:, 1:], dtype=bones.dtype, device=bones.device)
    return PosedSkeleton(rest_joints, rest_joints[..., :1, :] + chains @ bones, rotations)


def mirrored(rotations: Float[np.ndarray, "poses 24 3 3"]) -> Float[np.ndarray, "poses 24 3 3"]:
    return rotations[:, MIRRORED_JOINTS] * _MIRROR_SIGNS


def local_from_global(
    global_rotations: Float[np.ndarray, "*batch 24 3 3"],
) -> Float[np.ndarray, "*batch 24 3 3"]:
    local = global_rotations[..., PARENTS, :, :].mT @ global_rotations
    local[..., 0, :, :] = global_rotations[..., 0, :, :]
    return local
