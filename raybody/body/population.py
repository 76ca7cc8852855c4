"""Random adult shapes, from BMI 16 to 50."""

from functools import cache

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import measure, measurement_slopes
from raybody.body.model import BETAS, BodyModel

Betas = Float[np.ndarray, "people betas"]

_BMI_RANGE = (16, 50)
_SHARE_SPREAD_EVENLY = 0.5


def sample_betas(body: BodyModel, rng: np.random.Generator, count: int) -> Betas:
    """Half are like the model's own people. The rest spread evenly over the logarithm of BMI.

    A network that seldom sees the very thin or the very heavy calls everyone average.
    """
    betas = _typical(body, rng, count)
    bmi, (low, high) = approximate_bmi(body, betas), _BMI_RANGE
    is_moved = (rng.random(count) < _SHARE_SPREAD_EVENLY) | (bmi < low) | (bmi > high)
    wanted = np.where(is_moved, low * (high / low) ** rng.random(count), bmi)
    for _ in range(3):
        betas += np.outer(wanted - approximate_bmi(body, betas), _betas_per_bmi(body))
    return betas


def approximate_bmi(body: BodyModel, betas: Betas) -> Float[np.ndarray, " people"]:
    height_cm, *_, linear_kg = (_mean_sizes(body) + betas @ measurement_slopes(body).T).T
    # Mass is a volume, so its root is nearer to linear in the betas than it is itself.
    mass_kg = _mean_sizes(body)[-1] * ((1 + linear_kg / _mean_sizes(body)[-1]) / 2) ** 2
    return mass_kg / (height_cm / 100) ** 2


@cache
def prior(body: BodyModel) -> tuple[Float[np.ndarray, " betas"], Float[np.ndarray, "betas betas"]]:
    """The mean and precision of the people that the networks are trained on."""
    betas = sample_betas(body, np.random.default_rng(0), 5000)
    return betas.mean(axis=0), np.linalg.inv(np.cov(betas.T))


def _typical(body: BodyModel, rng: np.random.Generator, count: int) -> Betas:
    """Blended with noise in a way that keeps the variance at one."""
    noise = rng.normal(size=(count, BETAS))
    if body.population_betas is None:
        return noise
    share = rng.uniform(0.25, 0.9, (count, 1))
    return np.sqrt(1 - share**2) * rng.choice(body.population_betas, count) + share * noise


@cache
def _mean_sizes(body: BodyModel) -> Float[np.ndarray, " measurements"]:
    return measure(body, np.zeros(BETAS))


@cache
def _betas_per_bmi(body: BodyModel) -> Float[np.ndarray, " betas"]:
    """The smallest change of shape that adds one to the BMI and nothing to the height."""
    mass_per_bmi = (_mean_sizes(body)[0] / 100) ** 2
    return np.linalg.pinv(measurement_slopes(body)[[0, -1]]) @ (0, mass_per_bmi)
