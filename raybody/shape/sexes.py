"""What a person's sex says about their shape."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import MeasurementName, mean_sizes, measurement_slopes
from raybody.body.model import BodyModel, open_body
from raybody.records.person import Sex

MALENESS: dict[Sex, float] = {"female": -1, "male": 1}
# Taken on the skin, and so the same on any body model, whose joints may lie elsewhere.
_TELLING: tuple[MeasurementName, ...] = (
    "height_cm", "chest_cm", "underbust_cm", "natural_waist_cm", "waist_cm", "hip_cm",
    "thigh_cm", "upper_arm_cm", "neck_cm",
)  # fmt: skip
_TAPE_ERROR_CM = 1.0  # keeps the regression from leaning on differences that no tape could show


@dataclass(frozen=True)
class SexRegression:
    """MALENESS is about `at_mean + slope @ betas`."""

    at_mean: float
    slope: Float[np.ndarray, " betas"]
    variance: float


@cache
def sex_regression(body: BodyModel) -> SexRegression:
    """Fitted on the open body's people, who were fitted to ANSUR II's: men first, then women."""
    people = open_body().population_betas
    assert people is not None
    maleness = np.repeat([MALENESS["male"], MALENESS["female"]], len(people) // 2)
    centre, slopes = _linear_sizes(open_body())
    sizes = people @ slopes.T
    covariance = np.cov(sizes.T) + _TAPE_ERROR_CM**2 * np.eye(len(centre))
    with_sex = maleness @ sizes / len(people)
    per_cm = np.linalg.solve(covariance, with_sex)
    own_centre, own_slopes = _linear_sizes(body)
    return SexRegression(per_cm @ (own_centre - centre), per_cm @ own_slopes, 1 - per_cm @ with_sex)


def _linear_sizes(body: BodyModel) -> tuple[np.ndarray, np.ndarray]:
    means, slopes = mean_sizes(body), measurement_slopes(body)
    return np.array([means[n] for n in _TELLING]), np.array([slopes[n] for n in _TELLING])
