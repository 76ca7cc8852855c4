"""Which side a skeleton is seen from: a Gaussian mixture for each view, and the likeliest wins."""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp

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

    def likeliest_view(self, skeletons: Skeletons) -> Int[np.ndarray, " people"]:
        flat = skeletons.reshape(len(skeletons), -1).astype(np.float32)
        whitened = np.tensordot(flat, self.whitening, (1, 2))
        whitened -= np.einsum("vci,vcij->vcj", self.means, self.whitening)
        log_scales = np.log(np.diagonal(self.whitening, axis1=-2, axis2=-1)).sum(axis=-1)
        scores = self.log_weights + log_scales - np.einsum("...i,...i", whitened, whitened) / 2
        return logsumexp(scores, axis=-1).argmax(axis=-1)
