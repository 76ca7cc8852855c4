"""Biovision BVH files."""

import re

import numpy as np

from raybody.geometry.rotations import matrix_from_euler
from raybody.mocap.motion import RigMotion

_NODE = re.compile(
    r"(?:(?:ROOT|JOINT)\s+(?P<name>[^{\n]*?)|End Site[^{]*)\s*\{"
    r"\s*OFFSET\s+(?P<offset>\S+\s+\S+\s+[^\s}]+)"
    r"(?:\s*CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*))?"
    r"|\}",
    re.I,
)
_MOTION = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d+)\s+Frame Time\s*:\s*\S+", re.I)


def parse_bvh(text: str) -> RigMotion:
    """Raises ValueError for a damaged file."""
    header = _MOTION.search(text)
    if header is None:
        raise ValueError("it has no MOTION section")
    names, parents, offsets, channels = _parse_hierarchy(text[: header.start()])
    frames, width = int(header[1]), sum(map(len, channels))
    values = np.array(text[header.end() :].split(), float)
    if values.size != frames * width or not values.size:
        raise ValueError(
            f"it is cut short or damaged: {frames} frames of {width} channels are announced, "
            f"and {values.size} numbers follow"
        )
    columns = np.split(values.reshape(frames, width), np.cumsum([*map(len, channels)]), axis=1)
    positions: list[np.ndarray] = []
    rotations: list[np.ndarray] = []
    for parent, offset, labels, data in zip(parents, offsets, channels, columns, strict=False):
        turning = [index for index, label in enumerate(labels) if label.endswith("ROTATION")]
        axes = "".join(labels[index][0] for index in turning)
        local = np.tile(np.eye(3), (frames, 1, 1))
        if axes:
            local = matrix_from_euler(axes, data[:, turning])
        positions.append(offset if parent < 0 else positions[parent] + offset)
        rotations.append(local if parent < 0 else rotations[parent] @ local)
    return RigMotion(tuple(names), tuple(parents), np.stack(positions), np.stack(rotations, axis=1))


def _parse_hierarchy(text: str) -> tuple[list[str], list[int], list[np.ndarray], list[list[str]]]:
    names: list[str] = []
    parents, offsets, channels = [], [], []
    open_joints = [-1]
    for node in _NODE.finditer(text):
        if not open_joints:
            break
        if node[0] == "}":
            open_joints.pop()
            continue
        parents.append(open_joints[-1])
        open_joints.append(len(names))
        names.append(node["name"] or "End Site")
        offsets.append(np.array(node["offset"].split(), float))
        channels.append((node["channels"] or "").upper().split())
    if open_joints != [-1] or not names:
        raise ValueError("the braces of its HIERARCHY do not match")
    return names, parents, offsets, channels
