"""Random adult shapes."""

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import measure, measurement_slopes
from raybody.body.model import BETAS, BodyModel

_BMI_RANGE = (16, 50)


def sample_betas(
    body: BodyModel, rng: np.random.Generator, count: int
) -> Float[np.ndarray, "count betas"]:
    """The model's own people, blended with noise in a way that keeps the variance at one."""
    draws = 2 * count + 16
    if body.population_betas is None:
        betas = rng.normal(size=(draws, BETAS))
    else:
        noise_share = rng.uniform(0.25, 0.9, (draws, 1))
        betas = np.sqrt(1 - noise_share**2) * rng.choice(body.population_betas, draws)
        betas += noise_share * rng.normal(size=(draws, BETAS))
    height_cm, *_, mass_kg = (measure(body, np.zeros(BETAS)) + betas @ measurement_slopes(body).T).T
    bmi = mass_kg / (height_cm / 100) ** 2
    return betas[(bmi > _BMI_RANGE[0]) & (bmi < _BMI_RANGE[1])][:count]
