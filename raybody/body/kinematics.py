"""Forward kinematics and linear blend skinning, as SMPL defines them, in numpy or torch."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from jaxtyping import Float

from raybody.geometry.rotations import Array, rotate
from raybody.geometry.skeletons import MIRRORED_JOINTS, PARENTS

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
        xp = array_namespace(self.joints)
        rotations = self.global_rotations
        shifts = self.joints - rotate(rotations, self.rest_joints)
        mixed = weights @ xp.reshape(rotations, (*rotations.shape[:-2], 9))
        mixed = xp.reshape(mixed, (*mixed.shape[:-1], 3, 3))
        turned = sum(mixed[..., axis] * rest_points[..., axis, None] for axis in range(3))
        return turned + weights @ shifts


def pose_skeleton(
    rest_joints: Float[Array, "*batch 24 3"], local_rotations: Float[Array, "*batch 24 3 3"]
) -> PosedSkeleton:
    """Chain the rotations from the pelvis outwards. The pelvis stays at its rest position."""
    xp = array_namespace(rest_joints, local_rotations)
    local = xp.unstack(local_rotations, axis=-3)
    rest = xp.unstack(rest_joints, axis=-2)
    rotations = [local[0]]
    joints = [rest[0] + xp.zeros_like(local[0][..., 0])]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        rotations.append(rotations[parent] @ local[joint])
        joints.append(joints[parent] + rotate(rotations[parent], rest[joint] - rest[parent]))
    return PosedSkeleton(rest_joints, xp.stack(joints, axis=-2), xp.stack(rotations, axis=-3))


def mirrored(rotations: Float[np.ndarray, "poses 24 3 3"]) -> Float[np.ndarray, "poses 24 3 3"]:
    return rotations[:, MIRRORED_JOINTS] * _MIRROR_SIGNS


def local_from_global(
    global_rotations: Float[np.ndarray, "*batch 24 3 3"],
) -> Float[np.ndarray, "*batch 24 3 3"]:
    local = global_rotations[..., PARENTS, :, :].mT @ global_rotations
    local[..., 0, :, :] = global_rotations[..., 0, :, :]
    return local
