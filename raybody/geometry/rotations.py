"""Conversions between rotation representations, over any batch axes."""

from functools import reduce

import numpy as np
from jaxtyping import Float

from raybody.geometry.arrays import Array, namespace_of

RADIANS_PER_STEP = np.pi / 127  # of stored axis-angles
_IDENTITY = np.eye(3)
_CROSS = np.cross(_IDENTITY, _IDENTITY[:, None]).reshape(3, 9)  # vector -> cross-product matrix


def _quaternion_products(matrix: np.ndarray) -> np.ndarray:
    """4qqᵀ - I, with q as w, x, y, z."""
    trace, twist = np.trace(matrix), _CROSS @ matrix.ravel()
    return np.block([[trace, twist], [twist[:, None], matrix + matrix.T - trace * _IDENTITY]])


_OUTER = np.stack([_quaternion_products(one).ravel() for one in np.eye(9).reshape(9, 3, 3)])


def cross_matrix(vectors: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch 3 3"]:
    """`cross_matrix(a) @ b` is a x b, and `a @ cross_matrix(b)` is too."""
    return (vectors @ _CROSS).reshape(*vectors.shape, 3)


def matrix_from_axis_angle(
    axis_angle: Float[np.ndarray, "*batch 3"],
) -> Float[np.ndarray, "*batch 3 3"]:
    """Rodrigues' formula. scipy's costs several times as much for one person's joints."""
    vectors = np.asarray(axis_angle, np.float64)
    angles = np.sqrt(np.vecdot(vectors, vectors))[..., None, None] + 1e-30
    cross = cross_matrix(vectors) / angles
    return _IDENTITY + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)


def axis_angle_from_matrix(
    matrix: Float[np.ndarray, "*batch 3 3"],
) -> Float[np.ndarray, "*batch 3"]:
    """Through the quaternion q: 4qqᵀ is linear in the matrix, and its largest row is the surest."""
    outer = (matrix.reshape(-1, 9) @ _OUTER).reshape(-1, 4, 4) + np.eye(4)
    quaternions = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    cosines, axes = quaternions[:, :1], quaternions[:, 1:]
    sines = np.sqrt(np.vecdot(axes, axes))[:, None] + 1e-30
    angles = np.copysign(2 * np.arctan2(sines, abs(cosines)), cosines)
    return (axes * (angles / sines)).reshape(matrix.shape[:-1])


def as_int8(axis_angle: Float[np.ndarray, "*batch 3"]) -> np.ndarray:
    return np.round(axis_angle / RADIANS_PER_STEP).astype(np.int8)


def matrix_from_euler(
    axes: str, degrees: Float[np.ndarray, "*batch axes"] | list[float]
) -> Float[np.ndarray, "*batch 3 3"]:
    """Upper-case `axes` turn with the body (intrinsic), and lower-case ones stay fixed."""
    directions = _IDENTITY[["xyz".index(axis) for axis in axes.lower()]]
    turns = np.unstack(matrix_from_axis_angle(np.radians(degrees)[..., None] * directions), axis=-3)
    return reduce(np.matmul, turns if axes.isupper() else turns[::-1])


def matrix_from_6d(columns: Float[Array, "*batch 6"]) -> Float[Array, "*batch 3 3"]:
    """Gram-Schmidt on the first two columns (Zhou et al., CVPR 2019)."""
    xp = namespace_of(columns)
    first = unit(columns[..., :3])
    along = xp.sum(first * columns[..., 3:], axis=-1, keepdims=True)
    second = unit(columns[..., 3:] - along * first)
    return xp.stack([first, second, xp.linalg.cross(first, second)], axis=-1)


def rotation_between(
    source: Float[np.ndarray, "*batch 3"], target: Float[np.ndarray, "*batch 3"]
) -> Float[np.ndarray, "*batch 3 3"]:
    """The shortest turn of one direction onto another, which must not be its opposite."""
    source, target = unit(source), unit(target)
    axis = rotate(cross_matrix(source), target)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), np.sum(source * target, axis=-1))
    return matrix_from_axis_angle(unit(axis) * angle[..., None])


def degrees_between(
    first: Float[np.ndarray, "*batch 3"], second: Float[np.ndarray, "*batch 3"]
) -> Float[np.ndarray, "*batch"]:
    return np.degrees(np.arccos(np.clip(np.vecdot(unit(first), unit(second)), -1, 1)))


def rotate(
    matrix: Float[Array, "*batch 3 3"], vectors: Float[Array, "*batch 3"]
) -> Float[Array, "*batch 3"]:
    return (matrix @ vectors[..., None])[..., 0]


def unit(vectors: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    """Scale to length one. Zero vectors stay zero."""
    xp = namespace_of(vectors)
    return vectors / xp.sqrt(xp.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-24)
