"""Errors between predicted and true bodies, in numpy or torch, over any batch axes."""

from array_api_compat import is_torch_array
from jaxtyping import Float

from raybody.geometry.arrays import Array, namespace_of

Points = Float[Array, "*batch points 3"]


def mean_distance(predicted: Points, true: Points) -> Float[Array, "*batch"]:
    """MPVE on vertices, and MPJPE on joints."""
    xp = namespace_of(predicted)
    return xp.mean(xp.linalg.vector_norm(predicted - true, axis=-1), axis=-1)


def scale_corrected_distance(predicted: Points, true: Points) -> Float[Array, "*batch"]:
    """The mean distance after matching the centroid and the RMS radius."""
    predicted, true = _centred(predicted), _centred(true)
    return mean_distance(predicted * (_rms(true) / _rms(predicted)), true)


def aligned(predicted: Points, true: Points) -> Points:
    """`predicted` after the best rotation, translation and scale onto `true` (Umeyama, 1991)."""
    xp = namespace_of(predicted)
    centred, target = _centred(predicted), _centred(true)
    covariance = centred.mT @ target
    # The SVD's gradient is unstable, and at the best rotation it hardly matters.
    left, _, right = xp.linalg.svd(
        covariance.detach() if is_torch_array(covariance) else covariance
    )
    left[..., -1] *= xp.sign(xp.linalg.det(left @ right))[..., None]
    turned = centred @ (left @ right)
    scale = xp.mean(turned * target, axis=(-2, -1), keepdims=True) / _rms(turned) ** 2
    return scale * turned + (true - target)


def aligned_distance(predicted: Points, true: Points) -> Float[Array, "*batch"]:
    return mean_distance(aligned(predicted, true), true)


def _centred(points: Points) -> Points:
    return points - namespace_of(points).mean(points, axis=-2, keepdims=True)


def _rms(points: Points) -> Float[Array, "*batch 1 1"]:
    return namespace_of(points).mean(points * points, axis=(-2, -1), keepdims=True) ** 0.5
