"""The skeletons that mocap files use, and how their joints map to SMPL's."""

import re
from dataclasses import dataclass, field

from raybody.geometry.skeletons import SIDES

_TRUNK = ("pelvis", "spine1", "spine2", "spine3", "neck", "head")
_LIMBS = ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
_NAMESPACE = re.compile(r"^(.*[:|]|mixamorig\d*_?)")


@dataclass(frozen=True)
class Rig:
    trunk: str  # its names for _TRUNK
    limbs: str  # and for _LIMBS, after a side's prefix
    prefixes: tuple[str, str]
    level_head_pitch_degrees: float = 0.0
    arm_twist_degrees: float = 0.0  # of the elbow's hinge about the arm, from SMPL's
    # Left-side directions that replace the rest pose's, by the joint at which the bone starts.
    bone_directions: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    def joint_names(self) -> dict[str, str]:
        names = dict(zip(_TRUNK, self.trunk.split(), strict=True))
        for side, prefix in zip(SIDES, self.prefixes, strict=True):
            for part, name in zip(_LIMBS, self.limbs.split(), strict=True):
                names[f"{side}_{part}"] = prefix + name
        return names


_RIGS = (
    Rig(  # CMU's ASF
        "root lowerback upperback thorax upperneck head",
        "femur tibia foot humerus radius hand",
        ("l", "r"),
        level_head_pitch_degrees=16,
        arm_twist_degrees=-30,
    ),
    Rig(  # CMU's, as BVH for MotionBuilder
        "hips lowerback spine spine1 neck1 head",
        "upleg leg foot arm forearm fingerbase",
        ("left", "right"),
        level_head_pitch_degrees=16,
        arm_twist_degrees=-30,
    ),
    Rig(  # CMU's, as BVH for Daz
        "hip abdomen abdomen chest neck head",
        "thigh shin foot shldr forearm hand",
        ("l", "r"),
        arm_twist_degrees=-30,
        # That conversion copied rotations between T-poses, so its own bones are up to 20° off.
        bone_directions={
            "hip": (-0.01, -1, -0.1),
            "knee": (-0.01, -1, -0.08),
            "shoulder": (1, -0.14, 0),
            "elbow": (1, -0.14, 0),
        },
    ),
    Rig(  # Daz's Genesis 3 and 8
        "pelvis abdomenlower abdomenupper chestupper necklower head",
        "thighbend shin foot shldrbend forearmbend hand",
        ("l", "r"),
    ),
    Rig("hips spine spine1 spine2 neck head", "upleg leg foot arm forearm hand", ("left", "right")),
    Rig("hips spine spine1 spine1 neck head", "upleg leg foot arm forearm hand", ("left", "right")),
)


def match_rig(names: tuple[str, ...]) -> tuple[Rig, dict[str, int]]:
    """The rig, and the index of its joint for each of ours. Raises ValueError."""
    index = {_NAMESPACE.sub("", name.lower()): joint for joint, name in enumerate(names)}

    def missing(rig: Rig) -> list[str]:
        return [ours for ours, theirs in rig.joint_names().items() if theirs not in index]

    rig = min(_RIGS, key=lambda rig: len(missing(rig)))
    if missing(rig):
        wanted = ", ".join(f"{ours} ({rig.joint_names()[ours]})" for ours in missing(rig))
        raise ValueError(
            f"its rig is not CMU's, Daz's or Mixamo's: nothing matches {wanted}. "
            "Give those joints the names in brackets"
        )
    return rig, {ours: index[theirs] for ours, theirs in rig.joint_names().items()}
