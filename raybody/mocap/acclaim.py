"""CMU's Acclaim files: an ASF skeleton and an AMC motion."""

import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.rotations import matrix_from_euler
from raybody.mocap.motion import RigMotion


@dataclass(frozen=True)
class _Bone:
    offset: Float[np.ndarray, " 3"]
    R_rest_axes: Float[np.ndarray, "3 3"]
    channels: list[str]


def parse_acclaim(asf: str, amc: str) -> RigMotion:
    """Each joint is the start of the bone of its name. Raises ValueError for a damaged file."""
    sections = dict(re.findall(r"^\s*:(\w+)(.*?)(?=^\s*:|\Z)", _uncommented(asf), re.M | re.S))
    if missing := {"root", "bonedata", "hierarchy"} - sections.keys():
        raise ValueError(f"its skeleton has no :{min(missing)} section")
    bones = _parse_bones(sections["root"], sections["bonedata"])
    values = _parse_frames(amc, bones)
    frames = len(values["root"])
    degrees_per_unit = np.degrees(1) if ":RADIANS" in amc.upper() else 1.0

    def local_rotation(name: str) -> np.ndarray:
        bone, angles = bones[name], np.zeros((frames, 3))
        for column, channel in enumerate(bone.channels):
            if channel.startswith("r"):
                angles[:, "xyz".index(channel[1])] = values[name][:, column] * degrees_per_unit
        return bone.R_rest_axes @ matrix_from_euler("xyz", angles) @ bone.R_rest_axes.T

    positions, rotations = {"root": np.zeros(3)}, {"root": local_rotation("root")}
    parents = {"root": -1}
    for parent, children in _fields(sections["hierarchy"]).items():
        for child in children:
            if child not in bones or parent not in positions:
                raise ValueError(f"its skeleton does not define {parent} and {child}")
            parents[child] = [*positions].index(parent)
            positions[child] = positions[parent] + bones[parent].offset
            rotations[child] = rotations[parent] @ local_rotation(child)
    rest, turns = np.stack([*positions.values()]), np.stack([*rotations.values()], axis=1)
    return RigMotion(tuple(parents), tuple(parents.values()), rest, turns)


def _parse_bones(root: str, bonedata: str) -> dict[str, _Bone]:
    try:
        bones = {"root": _Bone(np.zeros(3), np.eye(3), _fields(root.lower())["order"])}
        for block in re.findall(r"\bbegin\b(.*?)\bend\b", bonedata, re.S):
            fields = _fields(block)
            *angles, order = fields["axis"]
            bones[fields["name"][0]] = _Bone(
                np.array(fields["direction"], float) * float(fields["length"][0]),
                matrix_from_euler(order.lower(), [float(angle) for angle in angles]),
                [channel.lower() for channel in fields.get("dof", [])],
            )
    except KeyError as error:
        raise ValueError(f"a bone of its skeleton has no {error} line") from error
    return bones


def _parse_frames(amc: str, bones: dict[str, _Bone]) -> dict[str, np.ndarray]:
    frames = re.split(r"^\s*\d+\s*$", _uncommented(amc), flags=re.M)[1:]
    if not frames:
        raise ValueError("it has no frames")
    values: dict[str, list[list[str]]] = {name: [] for name in bones if bones[name].channels}
    for number, frame in enumerate(map(_fields, frames), start=1):
        for name, rows in values.items():
            if len(frame.get(name, [])) != len(bones[name].channels):
                raise ValueError(f"it is cut short or damaged at {name} in frame {number}")
            rows.append(frame[name])
    return {name: np.array(rows, float) for name, rows in values.items()}


def _fields(text: str) -> dict[str, list[str]]:
    return {words[0]: words[1:] for words in map(str.split, text.splitlines()) if words}


def _uncommented(text: str) -> str:
    return re.sub(r"#.*", "", text)
