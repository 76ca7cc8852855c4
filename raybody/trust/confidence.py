"""The expected OKS of a projected body. tools/fit_confidence.py refits it."""

import math
from functools import cache

import numpy as np
from pydantic import BaseModel

from raybody import assets
from raybody.geometry.boxes import (
    bounding_box,
    clipped,
    contains,
    intersection_over_union,
    size_of,
)
from raybody.geometry.similarity import keypoint_similarities, typical_area
from raybody.geometry.skeletons import (
    FACE_KEYPOINTS,
    HIP_KEYPOINTS,
    LIMB_KEYPOINTS,
    SHOULDER_KEYPOINTS,
)
from raybody.trust.findings import Findings

_SHARP_PX = 400  # a larger person is no clearer to the networks


class ConfidenceModel(BaseModel):
    """A logistic regression."""

    fitted_behind: str  # the id of the weights
    intercept: float
    slopes: dict[str, float]

    def __call__(self, features: dict[str, float]) -> float:
        logit = self.intercept + sum(slope * features[name] for name, slope in self.slopes.items())
        return 1 / (1 + math.exp(-logit))


def confidence_of(person: Findings) -> float:
    return _shipped_model()(features_of(person))


def features_of(person: Findings) -> dict[str, float]:
    """Each is bounded, so that no odd photo can carry the answer far beyond the fitted ones."""
    sureness, is_inside = person.keypoint_confidence, person.is_inside
    agreement = keypoint_similarities(
        person.projected, person.keypoints_2d, typical_area(person.box)
    )
    around_body = clipped(bounding_box(person.projected), np.array([0, 0, *person.photo_size]))
    width, height = np.maximum(size_of(person.box), 1)
    limbs = np.sort(sureness[LIMB_KEYPOINTS])
    features = {
        "score": person.score,
        "log_doubt_of_score": np.log(max(1 - person.score, 1e-3)),
        "log_size": np.log(min(person.size_px / _SHARP_PX, 1)),
        "tallness": height / (width + height),
        "share_inside": is_inside.mean(),
        "share_occluded": _mean(person.occluded[is_inside]),
        "sureness": _mean(sureness[is_inside]),
        "root_sureness": _mean(np.sqrt(sureness[is_inside])),
        "sureness_of_face": sureness[FACE_KEYPOINTS].mean(),
        "sureness_of_shoulders": sureness[SHOULDER_KEYPOINTS].mean(),
        "sureness_of_hips": sureness[HIP_KEYPOINTS].mean(),
        "sureness_of_best_limbs": limbs[6:].mean(),
        "sureness_of_worst_limbs": limbs[:6].mean(),
        "agreement": _mean(agreement[is_inside]),
        "agreement_of_face": agreement[FACE_KEYPOINTS].mean(),
        "sure_agreement": _mean((agreement * sureness)[is_inside]),
        "share_in_box": _mean(contains(person.box, person.projected)[is_inside]),
        "overlap_with_box": intersection_over_union(around_body, person.box),
    }
    return {name: float(value) for name, value in features.items()}


@cache
def _shipped_model() -> ConfidenceModel:
    return ConfidenceModel.model_validate_json(assets.CONFIDENCE.read_bytes())


def _mean(values: np.ndarray) -> float:
    return values.sum() / max(len(values), 1)
