"""From the network's Gaussian over betas to a Shape with measurements."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.body.measurements import (
    MeasurementName,
    Sizes,
    mean_sizes,
    measure,
    measurement_slopes,
)
from raybody.body.model import BodyModel
from raybody.body.population import Prior, log_bmi_and_slopes
from raybody.errors import EvidenceError
from raybody.records.person import Measurement, Sex, Shape, ShapeCaveat
from raybody.shape.known import Known
from raybody.shape.sexes import MALENESS, sex_regression

_STANDARD_DEVIATIONS_IN_90_PERCENT = 1.645
# What even the best betas miss, as a share of each measurement: ten betas leave about 2.5 cm of
# girth, and a tape's place and the breath add a little. More would overshoot 90% on renders.
_UNMODELLED_SHARES: Sizes = {
    "height_cm": 0, "chest_cm": 0.025, "waist_cm": 0.02, "hip_cm": 0.02, "thigh_cm": 0.025,
    "upper_arm_cm": 0.035, "inseam_cm": 0.015, "arm_length_cm": 0.015, "shoulder_width_cm": 0.02,
    "mass_kg": 0.04, "neck_cm": 0.04, "underbust_cm": 0.03, "natural_waist_cm": 0.03,
    "wrist_cm": 0.05, "calf_cm": 0.04, "sleeve_cm": 0.025, "across_shoulders_cm": 0.035,
    "back_length_cm": 0.04, "outseam_cm": 0.02,
}  # fmt: skip
# A weight must be this many standard deviations and this factor away from the pictures' own.
# Pictures lean to the average, so a very heavy or thin person's true weight is often far off.
_DOUBTFUL_MASS, _IMPOSSIBLE_MASS = (2.5, 1.25), (3.5, 1.65)
_EXACT_SHARE = 1e-5  # so that a given size lies inside its own interval
_MAX_STEPS, _CLOSE_ENOUGH = 20, 1e-3


@dataclass(frozen=True)
class ShapeEstimate:
    body: BodyModel
    mean: Float[np.ndarray, " betas"]
    covariance: Float[np.ndarray, "betas betas"]
    prior: Prior  # that its network was trained with
    caveats: tuple[ShapeCaveat, ...] = ()
    is_side_view: bool | None = None  # None where that is not known
    looseness: float | None = None  # of the clothes, which are loose above 0
    stated: Sizes = field(default_factory=dict)  # by the user

    def given(self, known: Known) -> "ShapeEstimate":
        """Raises EvidenceError for a weight that the pictures plainly contradict."""
        estimate = self if known.sex is None else self._given_sex(known.sex)
        sizes: Sizes = {} if known.height_cm is None else {"height_cm": known.height_cm}
        if known.mass_kg is not None:
            caveats = estimate.given_sizes(sizes)._caveats_about(known.mass_kg)
            estimate, sizes["mass_kg"] = estimate.with_caveats(*caveats), known.mass_kg
        return estimate.given_sizes(sizes)

    def with_caveats(self, *caveats: ShapeCaveat) -> "ShapeEstimate":
        return replace(self, caveats=tuple(dict.fromkeys((*self.caveats, *caveats))))

    def towards_bmi(self, bmi: float, share: float) -> "ShapeEstimate":
        """Part of the way to a second opinion. Its errors are like ours, so the spread stays."""
        [own], [slope] = log_bmi_and_slopes(self.body, self.mean[None])
        gain = self.covariance @ slope / (slope @ self.covariance @ slope)
        return replace(self, mean=self.mean + share * (math.log(bmi) - own) * gain)

    def to_shape(self) -> Shape:
        return Shape(**self.fields())

    def fields(self, measured: bool = True) -> dict[str, Any]:
        return {
            "betas": self.mean,
            "betas_std": np.sqrt(np.maximum(np.diag(self.covariance), 0)),
            "body_model": self.body.id,
            "measurements": self._measurements() if measured else None,
            "caveats": self.caveats,
        }

    def _given_sex(self, sex: Sex) -> "ShapeEstimate":
        regression = sex_regression(self.body)
        slope = regression.slope
        gain = self.covariance @ slope / (slope @ self.covariance @ slope + regression.variance)
        mean = self.mean + gain * (MALENESS[sex] - regression.at_mean - slope @ self.mean)
        covariance = self.covariance - np.outer(gain, slope @ self.covariance)
        return replace(self, mean=mean, covariance=covariance)

    def given_sizes(self, sizes: Sizes) -> "ShapeEstimate":
        """Gaussian conditioning, in steps, since mass is not linear in the betas.

        Lengths are met exactly. People of one shape differ in mass, so the mesh only nears that.
        """
        if not sizes:
            return self
        wanted, typical = np.array(list(sizes.values())), mean_sizes(self.body)
        is_mass = np.array([name == "mass_kg" for name in sizes])
        noise = np.diag((is_mass * _UNMODELLED_SHARES["mass_kg"] * wanted) ** 2)
        # The slopes are the mean shape's, and a heavier body gains mass faster.
        steepness = np.where(is_mass, np.sqrt(wanted / typical["mass_kg"]), 1)
        slopes = steepness[:, None] * [measurement_slopes(self.body)[name] for name in sizes]
        shared = slopes @ self.covariance
        gains, mean = np.linalg.solve(shared @ slopes.T + noise, shared).T, self.mean
        for _ in range(_MAX_STEPS):
            measured = measure(self.body, mean)
            misses = wanted - [measured[name] for name in sizes] + slopes @ (mean - self.mean)
            before, mean = mean, self.mean + gains @ misses
            if abs(mean - before).max() < _CLOSE_ENOUGH:
                break
        covariance = self.covariance - gains @ shared
        return replace(self, mean=mean, covariance=covariance, stated=self.stated | sizes)

    def _caveats_about(self, mass_kg: float) -> list[ShapeCaveat]:
        seen_kg = measure(self.body, self.mean)["mass_kg"]
        gap, spread = abs(math.log(mass_kg / seen_kg)), self._log_spread("mass_kg", seen_kg)
        is_doubtful, is_impossible = (
            gap > max(deviations * spread, math.log(factor))
            for deviations, factor in (_DOUBTFUL_MASS, _IMPOSSIBLE_MASS)
        )
        if is_impossible:
            raise EvidenceError(
                f"The weight is given as {mass_kg:.0f} kg, but this person looks about "
                f"{seen_kg:.0f} kg. Check it and its unit, as in 68kg or 150lb, or leave it out.",
                "mass_kg",
            )
        return ["mass_disagrees"] if is_doubtful else []

    def _measurements(self) -> dict[str, Measurement]:
        measurements: dict[str, Measurement] = {}
        for name, value in (measure(self.body, self.mean) | self.stated).items():
            factor = math.exp(_STANDARD_DEVIATIONS_IN_90_PERCENT * self._log_spread(name, value))
            measurements[name] = Measurement(value=value, low=value / factor, high=value * factor)
        return measurements

    def _log_spread(self, name: MeasurementName, value: float) -> float:
        """In proportion, so that no interval reaches zero."""
        if name in self.stated:
            return _EXACT_SHARE
        slope = measurement_slopes(self.body)[name]
        spread = math.sqrt(max(slope @ self.covariance @ slope, 0))
        return math.hypot(spread / value, _UNMODELLED_SHARES[name])
