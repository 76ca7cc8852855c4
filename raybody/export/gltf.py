"""A skinned body as binary glTF 2.0, which Blender opens with an armature."""

import json
import struct
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from raybody.body.kinematics import pose_skeleton
from raybody.body.model import BodyModel
from raybody.export.rig import BONE_NAMES, bone_axes
from raybody.geometry.rotations import matrix_from_axis_angle, rotate
from raybody.geometry.skeletons import PARENTS
from raybody.rendering.outfits import MANNEQUIN_BLUE, painted_sportswear
from raybody.rendering.rasteriser import vertex_normals

_COMPONENT_TYPES = {"float32": 5126, "uint32": 5125, "uint8": 5121}
_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}


def to_glb(
    body: BodyModel,
    betas: Float[np.ndarray, " betas"],
    axis_angles: Float[np.ndarray, "24 3"],
    translation: Float[np.ndarray, " 3"],
) -> bytes:
    """The mesh is bound in T-pose, and the bones hold the pose. glTF has no pose blend shapes.

    The armature is moved up or down until the body's lowest point is on the ground.
    """
    vertices, joints = body.vertices.at(betas).astype(np.float32), body.joints.at(betas)
    strongest = np.argsort(-body.skin_weights, axis=1)[:, :4]
    weights = np.take_along_axis(body.skin_weights, strongest, axis=1)
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(joints), 1, 1))
    axes, rotations = bone_axes(joints), matrix_from_axis_angle(axis_angles)
    unbind[:, :3, :3], unbind[:, 3, :3] = axes, -rotate(axes.mT, joints)  # column-major
    arrays = [
        vertices,
        vertex_normals(vertices, body.faces),
        (strongest * (weights > 0)).astype(np.uint8),
        weights / weights.sum(axis=1, keepdims=True),
        body.faces.astype(np.uint32).ravel(),
        unbind,
        (painted_sportswear(body, betas, MANNEQUIN_BLUE) ** 2.2).astype(np.float32),  # linear
    ]
    bones = _bones(joints, axes, rotations, translation)
    posed = pose_skeleton(joints, rotations).skin(vertices, body.skin_weights) + translation
    armature = {"name": "Armature", "children": [0], "translation": [0, -posed[:, 1].min(), 0]}
    attributes = {"POSITION": 0, "NORMAL": 1, "JOINTS_0": 2, "WEIGHTS_0": 3, "COLOR_0": 6}
    document = {
        "asset": {"version": "2.0", "generator": "raybody"},
        "scene": 0,
        "scenes": [{"nodes": [len(bones), len(bones) + 1]}],
        "nodes": [*bones, {"name": "body", "mesh": 0, "skin": 0}, armature],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": 4, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0}}],
        "skins": [{"joints": list(range(len(bones))), "inverseBindMatrices": 5}],
        "extras": {"body_model": body.id, "betas": betas.tolist()},
        **_layout(arrays),
    }
    text = json.dumps(document).encode()
    chunks = {
        b"JSON": text + b" " * (-len(text) % 4),
        b"BIN\0": b"".join(a.tobytes() for a in arrays),
    }
    contents = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks.items())
    return b"glTF" + struct.pack("<II", 2, 12 + len(contents)) + contents


def _bones(
    joints: Float[np.ndarray, "24 3"],
    axes: Float[np.ndarray, "24 3 3"],
    rotations: Float[np.ndarray, "24 3 3"],
    translation: Float[np.ndarray, " 3"],
) -> list[dict[str, Any]]:
    """Each is placed in its parent's axes."""
    R_parent_rest, offsets = axes[list(PARENTS)].mT, joints - joints[list(PARENTS)]
    R_parent_rest[0], offsets[0] = np.eye(3), joints[0] + translation
    turns = Rotation.from_matrix(R_parent_rest @ rotations @ axes).as_quat()
    bones: list[dict[str, Any]] = [
        {"name": name, "translation": offset.tolist(), "rotation": turn.tolist()}
        for name, offset, turn in zip(
            BONE_NAMES, rotate(R_parent_rest, offsets), turns, strict=True
        )
    ]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        bones[parent].setdefault("children", []).append(joint)
    return bones


def _layout(arrays: list[np.ndarray]) -> dict[str, Any]:
    """Every element is a multiple of four bytes long, so nothing needs padding."""
    starts = np.cumsum([0, *(array.nbytes for array in arrays)]).tolist()
    accessors: list[dict[str, Any]] = [
        {
            "bufferView": index,
            "componentType": _COMPONENT_TYPES[array.dtype.name],
            "type": _TYPES[array.shape[1:]],
            "count": len(array),
        }
        for index, array in enumerate(arrays)
    ]
    accessors[0] |= {"min": arrays[0].min(axis=0).tolist(), "max": arrays[0].max(axis=0).tolist()}
    views = [
        {"buffer": 0, "byteOffset": start, "byteLength": array.nbytes}
        for start, array in zip(starts, arrays, strict=False)
    ]
    return {"accessors": accessors, "bufferViews": views, "buffers": [{"byteLength": starts[-1]}]}
