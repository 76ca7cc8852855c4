"""Random adult shapes, from BMI 16 to 50."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import mean_sizes, measurement_slopes
from raybody.body.model import BETAS, BodyModel

Betas = Float[np.ndarray, "people betas"]


@dataclass(frozen=True)
class Population:
    bmi_range: tuple[float, float]
    share_spread_evenly: float


# Networks whose card holds no prior were trained on these, so they must never change.
VERSION_1 = Population(bmi_range=(16, 50), share_spread_evenly=0.5)
TRAINED_ON = VERSION_1


class Prior(NamedTuple):
    mean: Float[np.ndarray, " betas"]
    precision: Float[np.ndarray, "betas betas"]


def sample_betas(
    body: BodyModel, rng: np.random.Generator, count: int, population: Population = TRAINED_ON
) -> Betas:
    """Half are like the model's own people. The rest spread evenly over the logarithm of BMI.

    A network that seldom sees the very thin or the very heavy calls everyone average.
    """
    betas = _typical(body, rng, count)
    bmi, (low, high) = approximate_bmi(body, betas), population.bmi_range
    is_moved = (rng.random(count) < population.share_spread_evenly) | (bmi < low) | (bmi > high)
    wanted = np.where(is_moved, low * (high / low) ** rng.random(count), bmi)
    for _ in range(3):
        betas += np.outer(wanted - approximate_bmi(body, betas), _betas_per_bmi(body))
    return betas


def approximate_bmi(body: BodyModel, betas: Betas) -> Float[np.ndarray, " people"]:
    means, slopes = mean_sizes(body), measurement_slopes(body)
    height_cm = means["height_cm"] + betas @ slopes["height_cm"]
    # Mass is a volume, so its root is nearer to linear in the betas than it is itself.
    mass_kg = means["mass_kg"] * (1 + betas @ slopes["mass_kg"] / means["mass_kg"] / 2) ** 2
    return mass_kg / (height_cm / 100) ** 2


def log_bmi_and_slopes(body: BodyModel, betas: Betas) -> tuple[Float[np.ndarray, " people"], Betas]:
    step = 0.01
    nudged = betas[:, None] + step * np.eye(betas.shape[1])
    own, moved = (np.log(approximate_bmi(body, one)) for one in (betas, nudged))
    return own, (moved - own[:, None]) / step


@cache
def prior(body: BodyModel, population: Population = TRAINED_ON) -> Prior:
    """Of the people that a network is trained on. Its card keeps it."""
    betas = sample_betas(body, np.random.default_rng(0), 5000, population)
    return Prior(betas.mean(axis=0), np.linalg.inv(np.cov(betas.T)))


def _typical(body: BodyModel, rng: np.random.Generator, count: int) -> Betas:
    """Blended with noise in a way that keeps the variance at one."""
    noise = rng.normal(size=(count, BETAS))
    if body.population_betas is None:
        return noise
    share = rng.uniform(0.25, 0.9, (count, 1))
    return np.sqrt(1 - share**2) * rng.choice(body.population_betas, count) + share * noise


@cache
def _betas_per_bmi(body: BodyModel) -> Float[np.ndarray, " betas"]:
    """The smallest change of shape that adds one to the BMI and nothing to the height."""
    mass_per_bmi, slopes = (mean_sizes(body)["height_cm"] / 100) ** 2, measurement_slopes(body)
    return np.linalg.pinv([slopes["height_cm"], slopes["mass_kg"]]) @ (0, mass_per_bmi)
