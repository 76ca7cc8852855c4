"""A skinned body as binary glTF 2.0, which Blender opens with an armature."""

import json
import struct
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from raybody.body.model import BodyModel
from raybody.geometry.skeletons import JOINT_NAMES, PARENTS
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
    """The mesh is bound in T-pose, and the bones hold the pose. glTF has no pose blend shapes."""
    vertices, joints = body.vertices.at(betas).astype(np.float32), body.joints.at(betas)
    strongest = np.argsort(-body.skin_weights, axis=1)[:, :4]
    weights = np.take_along_axis(body.skin_weights, strongest, axis=1)
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(joints), 1, 1))
    unbind[:, 3, :3] = -joints  # column-major
    arrays = [
        vertices,
        vertex_normals(vertices, body.faces),
        (strongest * (weights > 0)).astype(np.uint8),
        weights / weights.sum(axis=1, keepdims=True),
        body.faces.astype(np.uint32).ravel(),
        unbind,
        (painted_sportswear(body, betas, MANNEQUIN_BLUE) ** 2.2).astype(np.float32),  # linear
    ]
    offsets = joints - joints[list(PARENTS)]
    offsets[0] = joints[0] + translation
    bones: list[dict[str, Any]] = [
        {"name": name, "translation": offset.tolist(), "rotation": turn.as_quat().tolist()}
        for name, offset, turn in zip(
            JOINT_NAMES, offsets, Rotation.from_rotvec(axis_angles), strict=True
        )
    ]
    for joint, parent in enumerate(PARENTS[1:], start=1):
        bones[parent].setdefault("children", []).append(joint)
    attributes = {"POSITION": 0, "NORMAL": 1, "JOINTS_0": 2, "WEIGHTS_0": 3, "COLOR_0": 6}
    document = {
        "asset": {"version": "2.0", "generator": "raybody"},
        "scene": 0,
        "scenes": [{"nodes": [0, len(bones)]}],
        "nodes": [*bones, {"name": "body", "mesh": 0, "skin": 0}],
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
