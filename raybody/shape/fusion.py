"""Several estimates of one person's shape, made into one."""

from collections.abc import Sequence

import numpy as np

from raybody.body.population import prior
from raybody.shape.estimate import ShapeEstimate

MAX_VIEWS = 500
# Set on renders. Views share their clothes, and the network's blind spots.
_SHARED_EVIDENCE, _SHARED_ERROR = 0.1, 0.3
_COPY_DISTANCE = 0.7


def fuse_estimates(estimates: Sequence[ShapeEstimate]) -> ShapeEstimate:
    """Adds up what each view says beyond the prior. Views that say the same count as one."""
    body, (prior_mean, prior_covariance) = estimates[0].body, prior(estimates[0].body)
    means = np.stack([estimate.mean for estimate in estimates]) - prior_mean
    covariances = np.stack([estimate.covariance for estimate in estimates])
    precisions = np.linalg.inv(covariances)
    # No view may know less than the prior does, or it would count against the others.
    widest = np.linalg.eigvals(np.linalg.solve(prior_covariance, covariances)).real.max()
    prior_precision = np.linalg.inv(prior_covariance * max(widest, 1))

    gaps = means[:, None] - means
    distances = np.sqrt(np.vecdot(gaps, gaps @ precisions.mean(axis=0)))
    alike = np.exp(-((distances / _COPY_DISTANCE) ** 4))
    weights = 1 / (_SHARED_EVIDENCE + (1 - _SHARED_EVIDENCE) * alike).sum(axis=1)

    covariance = np.linalg.inv(
        prior_precision + np.tensordot(weights, precisions - prior_precision, 1)
    )
    mean = prior_mean + covariance @ (weights @ np.matvec(precisions, means))
    of_one_view = np.linalg.inv(np.average(precisions, axis=0, weights=weights))
    return ShapeEstimate(body, mean, (1 - _SHARED_ERROR) * covariance + _SHARED_ERROR * of_one_view)
