"""SMPL's joints as a humanoid rig, as animation programs expect one."""

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, PARENTS, SIDES, joints_named

# Mixamo's and MotionBuilder's names, which Unity, Godot and Blender's add-ons map by themselves.
_NAMES = {
    "pelvis": "Hips", "spine1": "Spine", "spine2": "Spine1", "spine3": "Spine2",
    "neck": "Neck", "head": "Head",
}  # fmt: skip
_LIMB_NAMES = {
    "hip": "UpLeg", "knee": "Leg", "ankle": "Foot", "foot": "ToeBase", "collar": "Shoulder",
    "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand", "hand": "HandMiddle1",
}  # fmt: skip
_NAMES |= {f"{s}_{joint}": s.title() + name for s in SIDES for joint, name in _LIMB_NAMES.items()}
BONE_NAMES = tuple(_NAMES[name] for name in JOINT_NAMES)

# The child that each bone points at. Of several, it is the one that continues the spine.
_TIPS = {parent: joint for joint, parent in enumerate(PARENTS[1:], start=1)} | {
    JOINT["pelvis"]: JOINT["spine1"],
    JOINT["spine3"]: JOINT["neck"],
}
_UP, _FORWARD = (0, 1, 0), (0, 0, 1)


def bone_axes(rest_joints: Float[np.ndarray, "24 3"]) -> Float[np.ndarray, "24 3 3"]:
    """Each bone's axes at rest, as columns. Y runs along it, and Z forward or, in the feet, up."""
    along = rest_joints - rest_joints[list(PARENTS)]  # the last of a chain goes straight on
    along[list(_TIPS)] = rest_joints[list(_TIPS.values())] - rest_joints[list(_TIPS)]
    along[JOINT["head"]], along[joints_named("foot")] = _UP, _FORWARD
    facing = np.tile(_FORWARD, (len(along), 1))
    facing[joints_named("ankle", "foot")] = _UP
    y = unit(along)
    x = unit(np.cross(y, facing))
    return np.stack([x, y, np.cross(x, y)], axis=-1)
