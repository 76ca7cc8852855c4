"""Errors between predicted and true bodies, in numpy or torch, over any batch axes."""

import numpy as np
from array_api_compat import array_namespace
from jaxtyping import Float

from raybody.geometry.rotations import Array

Points = Float[Array, "*batch points 3"]


def mean_distance(predicted: Points, true: Points) -> Float[Array, "*batch"]:
    """MPVE on vertices, and MPJPE on joints."""
    xp = array_namespace(predicted, true)
    return xp.mean(xp.linalg.vector_norm(predicted - true, axis=-1), axis=-1)


def scale_corrected_distance(predicted: Points, true: Points) -> Float[Array, "*batch"]:
    """The mean distance after matching the centroid and the RMS radius."""
    predicted, true = _centred(predicted), _centred(true)
    return mean_distance(predicted * (_rms(true) / _rms(predicted)), true)


def aligned_distance(
    predicted: Float[np.ndarray, "*batch points 3"], true: Float[np.ndarray, "*batch points 3"]
) -> Float[np.ndarray, "*batch"]:
    """The mean distance after the best rotation, translation and scale (Umeyama, 1991)."""
    predicted, true = _centred(predicted), _centred(true)
    left, _, right = np.linalg.svd(predicted.mT @ true)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    turned = predicted @ left @ right
    scale = np.mean(turned * true, axis=(-2, -1), keepdims=True) / _rms(turned) ** 2
    return mean_distance(scale * turned, true)


def _centred(points: Points) -> Points:
    return points - array_namespace(points).mean(points, axis=-2, keepdims=True)


def _rms(points: Points) -> Float[Array, "*batch 1 1"]:
    return array_namespace(points).mean(points * points, axis=(-2, -1), keepdims=True) ** 0.5
