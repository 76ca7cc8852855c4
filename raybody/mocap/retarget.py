"""Carries a clip from its own rig onto a body model's skeleton."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float

from raybody.body.kinematics import local_from_global
from raybody.body.model import BodyModel
from raybody.errors import MocapError
from raybody.geometry.rotations import (
    axis_angle_from_matrix,
    matrix_from_axis_angle,
    matrix_from_euler,
    rotate,
    rotation_between,
)
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, PARENTS, SIDES
from raybody.mocap.acclaim import parse_acclaim
from raybody.mocap.bvh import parse_bvh
from raybody.mocap.motion import Motion

Poses = Float[np.ndarray, "frames 24 3 3"]

_TRUNK = ("pelvis", "spine1", "spine2", "spine3", "neck", "head")
_LIMBS = ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
_BONES = (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
# These rigs barely move their collars, which leaves the shoulders square when the arms hang.
_COLLAR_SHARE_OF_ARM_SWING = 0.22


@dataclass(frozen=True)
class _Rig:
    trunk: str  # its names for _TRUNK
    limbs: str  # and for _LIMBS, after a side's prefix
    prefixes: tuple[str, str]
    level_head_pitch_degrees: float = 0.0
    # Left-side directions that replace the rest pose's, by the joint at which the bone starts.
    bone_directions: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def joint_names(self) -> dict[str, str]:
        names = dict(zip(_TRUNK, self.trunk.split(), strict=True))
        for side, prefix in zip(SIDES, self.prefixes, strict=True):
            for part, name in zip(_LIMBS, self.limbs.split(), strict=True):
                names[f"{side}_{part}"] = prefix + name
        return names


_RIGS = (
    _Rig(  # CMU's ASF
        "root lowerback upperback thorax upperneck head",
        "femur tibia foot humerus radius hand",
        ("l", "r"),
        level_head_pitch_degrees=16,
    ),
    _Rig(  # CMU's, as BVH for MotionBuilder
        "hips lowerback spine spine1 neck1 head",
        "upleg leg foot arm forearm fingerbase",
        ("left", "right"),
        level_head_pitch_degrees=16,
    ),
    _Rig(  # CMU's, as BVH for Daz
        "hip abdomen abdomen chest neck head",
        "thigh shin foot shldr forearm hand",
        ("l", "r"),
        # That conversion copied rotations between T-poses, so its own bones are up to 20° off.
        bone_directions={
            "hip": (-0.01, -1, -0.1),
            "knee": (-0.01, -1, -0.08),
            "shoulder": (1, -0.14, 0),
            "elbow": (1, -0.14, 0),
        },
    ),
)


def read_poses(path: Path, body: BodyModel) -> Poses:
    """Local joint rotations for each frame of a .bvh, or of an .amc with its .asf beside it."""
    try:
        if path.suffix.lower() == ".bvh":
            return retarget(parse_bvh(_read_text(path)), body)
        return retarget(parse_acclaim(_read_text(_skeleton_of(path)), _read_text(path)), body)
    except (ValueError, OSError) as error:
        raise MocapError(f"Cannot use {path}: {error}.") from error


def retarget(motion: Motion, body: BodyModel) -> Poses:
    """Limbs point where the rig's do, whatever its rest pose. The trunk copies its rotations."""
    rig, source = _match_rig(motion)
    if not np.isfinite(motion.global_rotations).all():
        raise ValueError("some of its angles are not numbers")
    rest = body.joints.template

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
    return local_from_global(rotations)


def _match_rig(motion: Motion) -> tuple[_Rig, dict[str, int]]:
    index = {name.lower(): joint for joint, name in enumerate(motion.names)}

    def missing(rig: _Rig) -> list[str]:
        return [ours for ours, theirs in rig.joint_names().items() if theirs not in index]

    rig = min(_RIGS, key=lambda rig: len(missing(rig)))
    if missing(rig):
        raise ValueError(
            f"its rig is not CMU's or Daz's: nothing matches {', '.join(missing(rig))}"
        )
    return rig, {ours: index[theirs] for ours, theirs in rig.joint_names().items()}


def _skeleton_of(amc: Path) -> Path:
    """CMU keeps 07.asf beside 07_01.amc."""
    skeletons = {path.stem: path for path in amc.parent.glob("*.[aA][sS][fF]")}
    for stem in (amc.stem, amc.stem.partition("_")[0]):
        if stem in skeletons:
            return skeletons[stem]
    raise ValueError(f"its skeleton {amc.stem.partition('_')[0]}.asf is not in the same folder")


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
