"""Which side a skeleton is seen from: a Gaussian mixture for each view, and the likeliest wins."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from raybody.pose.multiview.views import Skeletons

COMPONENTS = 50
_NOISE_VARIANCE = 0.05**2  # of detected joints, in the skeletons' unit
_POSES_PER_COMPONENT = 20


@dataclass(frozen=True)
class Mixtures:
    means: Float[np.ndarray, "views components 24"]
    whitening: Float[np.ndarray, "views components 24 24"]  # Cholesky factors of the precisions
    log_weights: Float[np.ndarray, "views components"]

    @classmethod
    def fit(cls, skeletons: Skeletons) -> "Mixtures":
        """The mixture of one view."""
        from sklearn.mixture import GaussianMixture

        components = max(min(COMPONENTS, len(skeletons) // _POSES_PER_COMPONENT), 1)
        mixture = GaussianMixture(
            components, reg_covar=_NOISE_VARIANCE, max_iter=12, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # further rounds change no verdicts
            mixture.fit(skeletons.reshape(len(skeletons), -1))
        parts = mixture.means_, mixture.precisions_cholesky_, np.log(mixture.weights_)
        return cls(*(part[None].astype(np.float32) for part in parts))

    @classmethod
    def joined(cls, views: list["Mixtures"]) -> "Mixtures":
        return cls(
            np.concatenate([view.means for view in views]),
            np.concatenate([view.whitening for view in views]),
            np.concatenate([view.log_weights for view in views]),
        )

    def likeliest_view(self, skeletons: Skeletons) -> Int[np.ndarray, " people"]:
        flat = skeletons.reshape(len(skeletons), -1).astype(np.float32)
        whitening, whitened_means, log_scales = self._constants
        whitened = (flat @ whitening).reshape(len(flat), *whitened_means.shape) - whitened_means
        scores = log_scales - np.vecdot(whitened, whitened) / 2
        return np.exp(scores - scores.max(axis=(1, 2), keepdims=True)).sum(axis=-1).argmax(axis=-1)

    @cached_property
    def _constants(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log_determinants = np.log(np.diagonal(self.whitening, axis1=-2, axis2=-1)).sum(axis=-1)
        return (
            np.moveaxis(self.whitening, 2, 0).reshape(self.means.shape[-1], -1),
            np.vecmat(self.means, self.whitening),
            self.log_weights + log_determinants,
        )
