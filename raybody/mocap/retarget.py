"""Carries a clip from its own rig onto a body model's skeleton."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import local_from_global
from raybody.body.model import BodyModel
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
    rotate,
    rotation_between,
    unit,
)
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, PARENTS, SIDES
from raybody.mocap.motion import RigMotion
from raybody.mocap.rigs import match_rig

_BONES = (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
# Most rigs barely move their collars, which leaves the shoulders square when the arms hang.
_COLLAR_SHARE_OF_ARM_SWING = 0.22
_R_Y_UP_Z_UP = matrix_from_euler("x", [-90])


@dataclass(frozen=True)
class Retargeted:
    local_rotations: Float[np.ndarray, "frames 24 3 3"]  # Y is up
    # Rest joints that, posed by those rotations, give the performer's own, at our body's size.
    skeleton: Float[np.ndarray, "24 3"]


def retarget(motion: RigMotion, body: BodyModel) -> Retargeted:
    """Limbs point where the rig's do, whatever its rest pose. The trunk copies its rotations."""
    rig, source = match_rig(motion.names)
    if not (
        np.isfinite(motion.global_rotations).all() and np.isfinite(motion.rest_positions).all()
    ):
        raise ValueError("some of its values are not numbers")
    motion, rest = _in_our_axes(motion, source), body.joints.template

    def alignment(side: str, start: str, end: str, axes: tuple[int, ...] = (1, 1, 1)) -> np.ndarray:
        first, last = f"{side}_{start}", f"{side}_{end}"
        theirs = motion.rest_positions[source[last]] - motion.rest_positions[source[first]]
        if start in rig.bone_directions:
            theirs = np.multiply(rig.bone_directions[start], (1 if side == "left" else -1, 1, 1))
        return rotation_between((rest[JOINT[last]] - rest[JOINT[first]]) * axes, theirs * axes)

    R_rig_body = {"head": matrix_from_euler("x", [-rig.level_head_pitch_degrees])}
    for side in SIDES:
        R_rig_body |= {f"{side}_{start}": alignment(side, start, end) for start, end in _BONES}
        R_rig_body[f"{side}_ankle"] = alignment(side, "hip", "ankle", axes=(1, 1, 0))
        R_rig_body[f"{side}_wrist"] = R_rig_body[f"{side}_elbow"]
        for name in (f"{side}_shoulder", f"{side}_elbow"):
            R_rig_body[name] = R_rig_body[name] @ matrix_from_euler("x", [rig.arm_twist_degrees])

    rotations = np.empty((len(motion.global_rotations), len(JOINT_NAMES), 3, 3))
    for joint, name in enumerate(JOINT_NAMES):
        if name in source:
            aligned = motion.global_rotations[:, source[name]] @ R_rig_body.get(name, np.eye(3))
            rotations[:, joint] = aligned
        else:
            rotations[:, joint] = rotations[:, PARENTS[joint]]
    chest = rotations[:, JOINT["spine3"]]
    for side, outwards in zip(SIDES, np.array([[1.0, 0, 0], [-1.0, 0, 0]]), strict=True):
        arm = rotate(chest.mT @ rotations[:, JOINT[f"{side}_shoulder"]], outwards)
        swing = axis_angle_from_matrix(rotation_between(outwards, arm))
        lift = matrix_from_axis_angle(_COLLAR_SHARE_OF_ARM_SWING * swing)
        rotations[:, JOINT[f"{side}_collar"]] = chest @ lift
    return Retargeted(local_from_global(rotations), _own_skeleton(motion, source, rotations, rest))


def from_smpl(axis_angles: Float[np.ndarray, "frames 22 3"], body: BodyModel) -> Retargeted:
    """AMASS is Z-up, and its joints after the wrists are fingers."""
    rotations = matrix_from_axis_angle(np.pad(axis_angles, ((0, 0), (0, 2), (0, 0))))
    rotations[:, 0] = _R_Y_UP_Z_UP @ rotations[:, 0]
    return Retargeted(rotations, body.joints.template - body.joints.template[0])


def _in_our_axes(motion: RigMotion, source: dict[str, int]) -> RigMotion:
    """Exporters differ in which axis is up, for the rest pose and for the motion."""
    at = {name: motion.rest_positions[index] for name, index in source.items()}
    up = _nearest_axis(at["head"] - (at["left_ankle"] + at["right_ankle"]) / 2)
    left = _nearest_axis(at["left_elbow"] - at["right_elbow"])
    thighs = unit(np.stack([at[f"{side}_knee"] - at[f"{side}_hip"] for side in SIDES]))
    if not left.any() or left @ up or (thighs @ up > -0.5).any():
        raise ValueError("its rest pose is not a standing person. Export it with a T-pose at rest")
    R_ours_rest = np.stack([left, up, np.cross(left, up)])
    # A clip that is spent lying down says nothing, so the rest pose's axis has the benefit.
    spine = rotate(motion.global_rotations[:, source["pelvis"]], up).mean(axis=0)
    is_y_up = (spine[1] > 0.7) if up[2] else True
    R_ours_world = np.eye(3) if is_y_up else _R_Y_UP_Z_UP
    return replace(
        motion,
        rest_positions=motion.rest_positions @ R_ours_rest.T,
        global_rotations=R_ours_world @ motion.global_rotations @ R_ours_rest.T,
    )


def _nearest_axis(direction: Float[np.ndarray, " 3"]) -> Float[np.ndarray, " 3"]:
    return np.sign(direction) * (np.arange(3) == abs(direction).argmax())


def _own_skeleton(
    motion: RigMotion,
    source: dict[str, int],
    global_rotations: Float[np.ndarray, "frames 24 3 3"],
    body_joints: Float[np.ndarray, "24 3"],
) -> Float[np.ndarray, "24 3"]:
    # A collar of no length undoes the swing that we add to it.
    source = source | {f"{side}_collar": source[f"{side}_shoulder"] for side in SIDES}
    positions, skeleton = motion.positions(), np.zeros((len(JOINT_NAMES), 3))
    for joint, parent in enumerate(PARENTS[1:], start=1):
        skeleton[joint] = skeleton[parent]
        if JOINT_NAMES[joint] in source:
            start, end = source[JOINT_NAMES[parent]], source[JOINT_NAMES[joint]]
            bone = positions[:, end] - positions[:, start]
            skeleton[joint] += rotate(global_rotations[:, parent].mT, bone).mean(axis=0)
    return skeleton * _leg_length(body_joints) / _leg_length(skeleton)


def _leg_length(joints: Float[np.ndarray, "24 3"]) -> float:
    chains = [[JOINT[f"{side}_{part}"] for part in ("hip", "knee", "ankle")] for side in SIDES]
    legs = joints[chains]
    return float(np.linalg.norm(np.diff(legs, axis=1), axis=-1).sum())
