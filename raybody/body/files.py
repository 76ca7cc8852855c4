"""SMPL's files as they are downloaded: Python 2 pickles or npz, with 10 or 300 betas."""

import io
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.body.model import (
    BETAS,
    FORMAT_VERSION,
    BodyModel,
    ShapedPoints,
    fingerprint,
    open_body,
)
from raybody.errors import BodyError
from raybody.geometry.skeletons import (
    HIP_KEYPOINTS,
    LIMB_JOINTS,
    PARENTS,
)
from raybody.io.pickles import read_npz, read_pickle

_VERTICES, _JOINTS = 6890, len(PARENTS)
_SHAPES = {
    "v_template": (_VERTICES, 3),
    "shapedirs": (_VERTICES, 3, BETAS),
    "weights": (_VERTICES, _JOINTS),
    "J_regressor": (_JOINTS, _VERTICES),
    "posedirs": (_VERTICES, 3, 9 * (_JOINTS - 1)),
    "f": (13776, 3),
}
_FACE_VERTICES = (332, 2800, 6260, 583, 4071)  # SMPL's nose, eyes and ears, in COCO's order


def parse_body(data: bytes, name: str, kind: str = "smpl") -> BodyModel:
    """`name` is for messages. `kind` starts the id, unless raybody wrote the file."""
    try:
        fields = _fields(data)
        arrays = _checked(fields)
    except (ValueError, TypeError) as error:
        raise BodyError(f"Cannot use {name} as an SMPL model: {error}.") from error
    vertices = ShapedPoints(arrays["v_template"], arrays["shapedirs"])
    digest = fingerprint(vertices)
    if digest == fingerprint(open_body().vertices):
        return open_body()
    stored_id = str(fields.get("id"))
    return BodyModel(
        id=stored_id if stored_id.endswith(digest) else f"{kind}-{digest}",
        vertices=vertices,
        faces=arrays["f"].astype(np.int32),
        skin_weights=arrays["weights"],
        joint_regressor=arrays["J_regressor"],
        keypoint_regressor=_keypoint_regressor(vertices.template, arrays["J_regressor"]),
        population_betas=None,
        posedirs=arrays["posedirs"],
    )


def body_to_npz(body: BodyModel) -> bytes:
    """Under SMPL's own keys, so that `smplx` takes it too."""
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        format_version=FORMAT_VERSION,
        id=body.id,
        v_template=body.vertices.template,
        shapedirs=body.vertices.shapedirs,
        posedirs=np.zeros(_SHAPES["posedirs"], np.float32)
        if body.posedirs is None
        else body.posedirs,
        weights=body.skin_weights,
        J_regressor=body.joint_regressor,
        f=body.faces,
        kintree_table=np.array([PARENTS, range(_JOINTS)]),
    )
    return buffer.getvalue()


def _fields(data: bytes) -> dict[str, Any]:
    fields = read_npz(data) if data.startswith(b"PK") else read_pickle(data)
    if not isinstance(fields, dict):
        raise ValueError("it holds no named arrays")
    return fields


def _checked(fields: dict[str, Any]) -> dict[str, np.ndarray]:
    if missing := [key for key in _SHAPES if key not in fields]:
        raise ValueError(f"it has no {', '.join(missing)}")
    arrays = {key: np.asarray(fields[key]) for key in _SHAPES}
    arrays["shapedirs"] = np.atleast_1d(arrays["shapedirs"])[..., :BETAS]
    for key, shape in _SHAPES.items():
        if arrays[key].shape != shape:
            raise ValueError(
                f"its {key} has shape {arrays[key].shape}, and SMPL's has {shape}. "
                "SMPL+H, SMPL-X and STAR are other models"
            )
        arrays[key] = np.ascontiguousarray(arrays[key], np.float32)
        if not np.isfinite(arrays[key]).all():
            raise ValueError(f"its {key} is not all numbers")
    if not 0 <= arrays["f"].min() <= arrays["f"].max() < _VERTICES:
        raise ValueError("its faces name vertices that it does not have")
    return arrays


def _keypoint_regressor(
    template: Float[np.ndarray, "vertices 3"], joint_regressor: Float[np.ndarray, "24 vertices"]
) -> Float[np.ndarray, "17 vertices"]:
    face = np.zeros((len(_FACE_VERTICES), _VERTICES), np.float32)
    face[range(len(face)), _FACE_VERTICES] = 1
    limbs = joint_regressor[LIMB_JOINTS]
    regressor = np.vstack([face, limbs])
    # People label hips further apart than SMPL's joints. Spread them as on the open body.
    ours, hips = open_body(), regressor[HIP_KEYPOINTS]
    wanted = np.ptp(ours.keypoints.template[HIP_KEYPOINTS, 0]) / np.ptp(
        ours.vertices.template[:, 1]
    )
    spread = wanted * np.ptp(template[:, 1]) / np.ptp(hips @ template[:, 0])
    regressor[HIP_KEYPOINTS] = hips.mean(axis=0) + spread * (hips - hips.mean(axis=0))
    return regressor
