"""From the network's Gaussian over betas to a Shape with measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import MEASUREMENT_NAMES, measure, measurement_slopes
from raybody.body.model import BodyModel
from raybody.records.person import Measurement, Shape

_STANDARD_DEVIATIONS_IN_90_PERCENT = 1.645
# What even the best betas miss, as a share of each measurement: ten betas leave about 2.5 cm of
# girth, and a tape's place and the breath add a little. More would overshoot 90% on renders.
_UNMODELLED_SHARES = np.array([1e-5, 0.025, 0.025, 0.025, 0.025, 0.035, 0.015, 0.015, 0.02, 0.04])
_HEIGHT = MEASUREMENT_NAMES.index("height_cm")


@dataclass(frozen=True)
class ShapeEstimate:
    body: BodyModel
    mean: Float[np.ndarray, " betas"]
    covariance: Float[np.ndarray, "betas betas"]

    def given_height(self, height_cm: float) -> "ShapeEstimate":
        """Gaussian conditioning. Height is all but linear in the betas, so a few steps hit it."""
        slope = measurement_slopes(self.body)[_HEIGHT]
        gain = self.covariance @ slope / (slope @ self.covariance @ slope)
        mean = self.mean
        for _ in range(3):
            mean = mean + gain * (height_cm - measure(self.body, mean)[_HEIGHT])
        covariance = self.covariance - np.outer(gain, slope @ self.covariance)
        return ShapeEstimate(self.body, mean, covariance)

    def to_shape(self) -> Shape:
        return Shape(**self.fields())

    def fields(self, measured: bool = True) -> dict[str, Any]:
        return {
            "betas": self.mean,
            "betas_std": np.sqrt(np.maximum(np.diag(self.covariance), 0)),
            "body_model": self.body.id,
            "measurements": self._measurements() if measured else None,
        }

    def _measurements(self) -> dict[str, Measurement]:
        slopes = measurement_slopes(self.body)
        spreads = np.sqrt(np.maximum(np.sum(slopes @ self.covariance * slopes, axis=1), 0))
        values = measure(self.body, self.mean)
        # In proportion, so that no interval reaches zero.
        factors = np.exp(
            _STANDARD_DEVIATIONS_IN_90_PERCENT * np.hypot(spreads / values, _UNMODELLED_SHARES)
        )
        return {
            name: Measurement(value=value, low=value / factor, high=value * factor)
            for name, value, factor in zip(MEASUREMENT_NAMES, values, factors, strict=True)
        }
