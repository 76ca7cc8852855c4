"""A track for a spreadsheet: a row for each frame, with the joints' angles and positions."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from raybody.body.kinematics import PosedSkeleton
from raybody.export.performance import Performance
from raybody.geometry.rotations import degrees_between, rotate, unit
from raybody.geometry.skeletons import JOINT, JOINT_NAMES, SIDES, joints_named
from raybody.records.track import Track

_UP = np.array([0.0, 1, 0])


def joint_table(track: Track, performance: Performance) -> pd.DataFrame:
    skeleton = performance.skeleton()
    columns = {
        "track": track.id,
        "frame": track.frames,
        "time_s": track.times_s.round(6),
        "confidence": track.confidence.round(3),
        "space": performance.space,
    }
    columns |= {f"{name}_deg": one.round(1) for name, one in _angles(skeleton).items()}
    for name, positions in zip(JOINT_NAMES, np.unstack(skeleton.joints, axis=1), strict=True):
        axes = zip("xyz", positions.T.round(4), strict=True)
        columns |= {f"{name}_{axis}_m": values for axis, values in axes}
    return pd.DataFrame(columns)


def _angles(skeleton: PosedSkeleton) -> dict[str, Float[np.ndarray, " frames"]]:
    """Each is about zero for someone who stands straight, with hanging arms."""
    shoulders, hips = (
        skeleton.joints[:, joints_named(part)].mean(axis=1) for part in ("shoulder", "hip")
    )
    angles = {"trunk_lean": degrees_between(shoulders - hips, _UP)}
    for side in SIDES:
        limbs = _limb_angles(skeleton, side, down_the_trunk=hips - shoulders)
        angles |= {f"{side}_{name}": values for name, values in limbs.items()}
    return angles


def _limb_angles(
    skeleton: PosedSkeleton, side: str, down_the_trunk: Float[np.ndarray, "frames 3"]
) -> dict[str, Float[np.ndarray, " frames"]]:
    def bone(start: str, end: str) -> Float[np.ndarray, "frames 3"]:
        joints = skeleton.joints
        return joints[:, JOINT[f"{side}_{end}"]] - joints[:, JOINT[f"{side}_{start}"]]

    axes = dict(zip(JOINT_NAMES, np.unstack(skeleton.global_rotations, axis=1), strict=True))
    thigh, shin, arm = bone("hip", "knee"), bone("knee", "ankle"), bone("shoulder", "elbow")
    left, up, forward = unit(rotate(axes["pelvis"].mT, thigh)).T
    shin_up, along_the_sole = axes[f"{side}_knee"][..., 1], axes[f"{side}_ankle"][..., 2]
    return {
        "hip_flexion": np.degrees(np.arctan2(forward, -up)),
        "hip_abduction": np.degrees(np.arcsin(left if side == "left" else -left)),
        "knee_flexion": degrees_between(thigh, shin),
        "ankle_dorsiflexion": 90 - degrees_between(shin_up, along_the_sole),
        "shoulder_elevation": degrees_between(down_the_trunk, arm),
        "elbow_flexion": degrees_between(arm, bone("elbow", "wrist")),
    }
