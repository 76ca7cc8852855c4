"""Runs the shape networks of a weights folder, on sightings or on bare masks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from raybody.body.measurements import measurement_slopes
from raybody.perception.sighting import Sighting
from raybody.runtime import Network, Runtime
from raybody.runtime.loading import loaded_property
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.image_features import dinov2_on, image_features
from raybody.shape.inputs import SHAPE_INPUTS
from raybody.shape.masks import MaskInput, checked_mask, is_cut_off, is_side_view
from raybody.shape.widths import profile_of_mask
from raybody.weights import Weights
from raybody.weights.architectures import Role

Quality = Literal["default", "best"]

_IMAGE_SHARE = 0.4
# The person network sees colours and folds, so a coat misleads it less than it does a silhouette.
# But only renders taught it BMI, and on real photos it keeps close to a low average.
_PERSON_NETWORK_SHARES = {"silhouette-cnn": 0.15}


def uses_image_features(weights: Weights, quality: Quality) -> bool:
    return quality == "best" and "image" in weights.card.networks


class ShapeEstimator:
    def __init__(self, weights: Weights, runtime: Runtime, quality: Quality) -> None:
        self._weights, self._runtime = weights, runtime
        self._inputs_of = SHAPE_INPUTS[weights.architecture("shape")]
        self._image_networks = None
        if uses_image_features(weights, quality):
            self._image_networks = weights.load("image", runtime), dinov2_on(runtime)

    def load(self) -> None:
        """What the first person would otherwise wait for."""
        _ = self._network, measurement_slopes(self._weights.body)

    def from_sightings(self, people: Sequence[Sighting]) -> list[ShapeEstimate]:
        if not people:
            return []
        columns = zip(*map(self._inputs_of, people), strict=True)
        means, evidence, *_ = self._network(*map(np.stack, columns))
        if self._image_networks:
            head, dinov2 = self._image_networks
            features = np.stack([image_features(dinov2, person) for person in people])
            means = means + _IMAGE_SHARE * (head(features)[0] - means)
        estimates = self._estimates(means, evidence, "shape")
        if not (share := _PERSON_NETWORK_SHARES.get(self._weights.architecture("shape"))):
            return estimates
        pairs = zip(estimates, people, strict=True)
        return [estimate.towards_bmi(person.bmi, share) for estimate, person in pairs]

    def from_masks(self, masks: Sequence[MaskInput]) -> list[ShapeEstimate]:
        """Each is the mean over the mask and its mirror image."""
        checked = [checked_mask(mask, number) for number, mask in enumerate(masks)]
        profiles = [profile_of_mask(side) for mask in checked for side in (mask, mask[:, ::-1])]
        means, evidence = self._mask_network(np.stack(profiles, dtype=np.float32))
        both = self._estimates(means, evidence, "masks")
        return [
            replace(
                a,
                mean=(a.mean + b.mean) / 2,
                covariance=(a.covariance + b.covariance) / 2,
                caveats=("cut_off",) if is_cut_off(mask) else (),
                is_side_view=is_side_view(mask),
            )
            for mask, a, b in zip(checked, both[::2], both[1::2], strict=True)
        ]

    @loaded_property
    def _network(self) -> Network:
        return self._weights.load("shape", self._runtime)

    @loaded_property
    def _mask_network(self) -> Network:
        return self._weights.load("masks", self._runtime)

    def _estimates(
        self, means: np.ndarray, evidence: np.ndarray, role: Role
    ) -> list[ShapeEstimate]:
        body, evidence = self._weights.body, evidence.astype(np.float64)
        prior = self._weights.prior(role)
        covariances = np.linalg.inv(prior.precision + evidence @ evidence.mT)
        pairs = zip(means.astype(np.float64), covariances, strict=True)
        return [ShapeEstimate(body, mean, covariance, prior) for mean, covariance in pairs]
