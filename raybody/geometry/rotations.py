"""Conversions between rotation representations, over any batch axes."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from jaxtyping import Float
from scipy.spatial.transform import Rotation

# A numpy array or a torch tensor: training and inference share the functions that take one.
Array = Any


def matrix_from_axis_angle(
    axis_angle: Float[np.ndarray, "*batch 3"],
) -> Float[np.ndarray, "*batch 3 3"]:
    flat = Rotation.from_rotvec(np.array(axis_angle, dtype=np.float64).reshape(-1, 3))
    return flat.as_matrix().reshape(*np.shape(axis_angle), 3)


def axis_angle_from_matrix(
    matrix: Float[np.ndarray, "*batch 3 3"],
) -> Float[np.ndarray, "*batch 3"]:
    flat = Rotation.from_matrix(matrix.reshape(-1, 3, 3), assume_valid=True)
    return flat.as_rotvec().reshape(matrix.shape[:-1])


def matrix_from_euler(
    axes: str, degrees: Float[np.ndarray, "*batch axes"] | list[float]
) -> Float[np.ndarray, "*batch 3 3"]:
    """Upper-case `axes` turn with the body (intrinsic), and lower-case ones stay fixed."""
    angles = np.asarray(degrees, dtype=np.float64)
    flat = Rotation.from_euler(axes, angles.reshape(-1, len(axes)), degrees=True)
    return flat.as_matrix().reshape(*angles.shape[:-1], 3, 3)


def matrix_from_6d(columns: Float[Array, "*batch 6"]) -> Float[Array, "*batch 3 3"]:
    """Gram-Schmidt on the first two columns (Zhou et al., CVPR 2019)."""
    xp = array_namespace(columns)
    first = unit(columns[..., :3])
    along = xp.sum(first * columns[..., 3:], axis=-1, keepdims=True)
    second = unit(columns[..., 3:] - along * first)
    return xp.stack([first, second, xp.linalg.cross(first, second)], axis=-1)


def rotation_between(
    source: Float[np.ndarray, "*batch 3"], target: Float[np.ndarray, "*batch 3"]
) -> Float[np.ndarray, "*batch 3 3"]:
    """The shortest turn of one direction onto another, which must not be its opposite."""
    source, target = unit(source), unit(target)
    axis = np.cross(source, target)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), np.sum(source * target, axis=-1))
    return matrix_from_axis_angle(unit(axis) * angle[..., None])


def rotate(
    matrix: Float[Array, "*batch 3 3"], vectors: Float[Array, "*batch 3"]
) -> Float[Array, "*batch 3"]:
    return (matrix @ vectors[..., None])[..., 0]


def unit(vectors: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    """Scale to length one. Zero vectors stay zero."""
    xp = array_namespace(vectors)
    return vectors / xp.sqrt(xp.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-24)
