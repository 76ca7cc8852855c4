"""Stand-ins for SMPL's licensed files: the open body's arrays, pickled as Python 2 did."""

import struct

import numpy as np
import scipy.sparse

from raybody.body.family import BodyFamily

NAMES = {
    "female": "basicModel_f_lbs_10_207_0_v1.0.0.pkl",
    "male": "basicmodel_m_lbs_10_207_0_v1.0.0.pkl",
    "neutral": "basicModel_neutral_lbs_10_207_0_v1.0.0.pkl",
}


def write_smpl_files(folder):
    folder.mkdir(parents=True)
    for gender, body in BodyFamily.open(None).by_gender.items():
        extra_betas = 290 if gender == "male" else 0
        shapedirs = np.pad(body.vertices.shapedirs, ((0, 0), (0, 0), (0, extra_betas)))
        fields = {
            "v_template": body.vertices.template.astype("f8") + np.array([0, 0.01, 0]),
            "shapedirs": Object("chumpy.ch\nCh", {"x": shapedirs, "_dirty_vars": ()}),
            "posedirs": np.random.default_rng(0).normal(0, 2e-4, (6890, 3, 207)).astype("f4"),
            "weights": body.skin_weights,
            "J_regressor": _sparse(body.joint_regressor),
            "f": body.faces[::-1].astype("u4"),  # another mesh, as SMPL's is
            "bs_type": "lrotmin",
        }
        (folder / NAMES[gender]).write_bytes(b"\x80\x02" + _pickled(fields) + b".")


class Object:
    def __init__(self, class_name, state):
        self.class_name, self.state = class_name, state


def _sparse(dense):
    matrix = scipy.sparse.csc_matrix(dense)
    state = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "_shape")}
    return Object("scipy.sparse.csc\ncsc_matrix", state)


def _pickled(value):
    """Protocol 2's opcodes, with bytes and text both as Python 2's `str`."""
    match value:
        case None:
            return b"N"
        case str():
            return _pickled(value.encode())
        case bytes():
            return b"T" + struct.pack("<i", len(value)) + value
        case int():
            return b"J" + struct.pack("<i", value)
        case tuple():
            return b"(" + b"".join(map(_pickled, value)) + b"t"
        case dict():
            return b"}(" + b"".join(_pickled(k) + _pickled(v) for k, v in value.items()) + b"u"
        case Object():
            return f"c{value.class_name}\n)".encode() + b"\x81" + _pickled(value.state) + b"b"
        case np.dtype():
            state = (3, "<", None, None, None, -1, -1, 0)
            return (
                b"cnumpy\ndtype\n" + _pickled((value.str[1:], 0, 1)) + b"R" + _pickled(state) + b"b"
            )
    start = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n" + _pickled((0,)) + b"U\x01btR"
    )
    return start + _pickled((1, value.shape, value.dtype, 0, value.tobytes())) + b"b"
