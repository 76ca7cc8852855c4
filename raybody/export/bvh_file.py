"""A performance as Biovision BVH: in metres and Y up, with a T-pose at rest."""

import io
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from raybody.export.performance import Performance
from raybody.export.rig import BONE_NAMES, bone_axes
from raybody.geometry.skeletons import JOINT, PARENTS

_AXES = "ZXY"
_POSITIONS = [f"{axis}position" for axis in "XYZ"]
_ROTATIONS = [f"{axis}rotation" for axis in _AXES]
_HEAD_M, _FINGERS_AND_TOES_M = 0.18, 0.07  # the bones that end a chain


def to_bvh(performance: Performance) -> bytes:
    even = performance.evenly_timed()
    degrees = _continuous_euler_degrees(even.rotations[:, list(_depth_first())])
    lines = [
        "HIERARCHY",
        *_hierarchy(even.rest_joints, JOINT["pelvis"]),
        "MOTION",
        f"Frames: {len(degrees)}",
        f"Frame Time: {even.frame_s:.9f}",
    ]
    values = np.hstack([even.pelvis, degrees.reshape(len(degrees), -1)])
    np.savetxt(file := io.BytesIO(), values, "%.4f", header="\n".join(lines), comments="")
    return file.getvalue()


def _hierarchy(rest_joints: Float[np.ndarray, "24 3"], joint: int) -> list[str]:
    """The root has no offset, since some readers add it to the positions and others do not."""
    is_root = PARENTS[joint] < 0
    offset = np.zeros(3) if is_root else rest_joints[joint] - rest_joints[PARENTS[joint]]
    channels = _POSITIONS + _ROTATIONS if is_root else _ROTATIONS
    inside = [_offset_line(offset), f"CHANNELS {len(channels)} {' '.join(channels)}"]
    for child in _children(joint):
        inside += _hierarchy(rest_joints, child)
    if not _children(joint):
        length = _HEAD_M if joint == JOINT["head"] else _FINGERS_AND_TOES_M
        inside += _block("End Site", [_offset_line(length * bone_axes(rest_joints)[joint, :, 1])])
    return _block(f"{'ROOT' if is_root else 'JOINT'} {BONE_NAMES[joint]}", inside)


def _block(title: str, lines: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in lines), "}"]


def _offset_line(offset: Float[np.ndarray, " 3"]) -> str:
    return "OFFSET {:.6f} {:.6f} {:.6f}".format(*offset)


def _children(joint: int) -> list[int]:
    return [child for child, parent in enumerate(PARENTS) if parent == joint]


def _depth_first(joint: int = JOINT["pelvis"]) -> Iterator[int]:
    yield joint
    for child in _children(joint):
        yield from _depth_first(child)


def _continuous_euler_degrees(
    rotations: Float[np.ndarray, "frames joints 3 3"],
) -> Float[np.ndarray, "frames joints 3"]:
    """Players blend these between frames, so of equal angles each is the nearest to the last."""
    degrees = Rotation.from_matrix(rotations).as_euler(_AXES, degrees=True, suppress_warnings=True)
    # (a, b, c) and (a + 180, 180 - b, c + 180) are the same rotation.
    both = np.stack([degrees, degrees * (1, -1, 1) + 180], axis=1)
    for frame in range(1, len(degrees)):
        steps = (both[frame] - degrees[frame - 1] + 180) % 360 - 180
        sizes = abs(steps).sum(axis=-1, keepdims=True)
        degrees[frame] = degrees[frame - 1] + np.where(sizes[0] <= sizes[1], *steps)
    return degrees
