"""Several estimates of one person's shape, made into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from raybody.geometry.arrays import Array, namespace_of
from raybody.shape.agreement import disagreement
from raybody.shape.estimate import ShapeEstimate

MAX_VIEWS = 500
VIEWS_PER_PERSON = 4  # in training
# Set on renders. Views share their clothes, and the network's blind spots.
_SHARED_EVIDENCE, _SHARED_ERROR = 0.1, 0.05
_DOUBT_WORTH_TELLING = 0.6
_COPY_DISTANCE = 1.1  # saving a photo again moves it by up to 1, and a new view by 1.2 or more


def fuse_estimates(estimates: Sequence[ShapeEstimate]) -> ShapeEstimate:
    """It keeps every view's caveats, and adds those about the views together."""
    estimate = _combined(estimates) if estimates[1:] else estimates[0]
    caveats = [caveat for one in (*estimates, estimate) for caveat in one.caveats]
    if all(one.is_side_view is False for one in estimates):
        caveats.append("no_side_view")
    if sum(one.looseness or 0 for one in estimates) > 0:
        caveats.append("loose_clothes")
    return estimate.with_caveats(*caveats)


def _combined(estimates: Sequence[ShapeEstimate]) -> ShapeEstimate:
    prior_mean, prior_precision = estimates[0].prior
    means = np.stack([estimate.mean for estimate in estimates])
    precisions = np.linalg.inv([estimate.covariance for estimate in estimates])
    weights = view_weights(means, precisions, np.ones(len(means)))
    mean, precision = fused(means - prior_mean, precisions, weights, prior_precision)
    of_one_view = np.linalg.inv(np.average(precisions, axis=0, weights=weights))
    covariance = (1 - _SHARED_ERROR) * np.linalg.inv(precision) + _SHARED_ERROR * of_one_view
    # Views that conflict do not confirm each other: any one of them may be the right one.
    gaps, doubt = means - prior_mean - mean, disagreement(estimates, weights)
    either = of_one_view + (weights * gaps.T) @ gaps / weights.sum()
    covariance = (1 - doubt) * covariance + doubt * either
    estimate = replace(estimates[0], mean=prior_mean + mean, covariance=covariance)
    return estimate.with_caveats("views_disagree") if doubt > _DOUBT_WORTH_TELLING else estimate


def view_weights(
    means: Float[Array, "*batch views betas"],
    precisions: Float[Array, "*batch views betas betas"],
    is_given: Float[Array, "*batch views"],
) -> Float[Array, "*batch views"]:
    """Views that say the same count as one."""
    xp = namespace_of(means)
    gaps = means[..., None, :] - means[..., None, :, :]
    squares = xp.sum(gaps * (gaps @ xp.mean(precisions, axis=-3, keepdims=True)), axis=-1)
    shared = _SHARED_EVIDENCE + (1 - _SHARED_EVIDENCE) * xp.exp(-(squares**2) / _COPY_DISTANCE**4)
    return is_given / xp.sum(shared * is_given[..., None, :], axis=-1)


def fused(
    offsets: Float[Array, "*batch views betas"],
    precisions: Float[Array, "*batch views betas betas"],
    weights: Float[Array, "*batch views"],
    prior_precision: Float[Array, "betas betas"],
) -> tuple[Float[Array, "*batch betas"], Float[Array, "*batch betas betas"]]:
    """Adds up what each view says beyond the prior. Offsets are from the prior's mean."""
    xp, weights = namespace_of(offsets), weights[..., None, None]
    precision = prior_precision + xp.sum(weights * (precisions - prior_precision), axis=-3)
    pull = xp.sum(weights * (precisions @ offsets[..., None]), axis=-3)
    return xp.linalg.solve(precision, pull)[..., 0], precision
