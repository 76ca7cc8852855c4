"""Which sightings are people. The numbers were set on COCO train2017 photos that no network saw."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, area, shared_area, size_of
from raybody.geometry.skeletons import KEYPOINTS
from raybody.perception.finder import Boxes
from raybody.perception.sighting import Sighting

Doubt = Literal["fragment", "unsure"]

SURE_BOX = 0.45
_LEAST_SCORE, _LEAST_BODY = 0.5, 0.8
_CLEAR_PX, _LEAST_PROMISE = 200, 0.085
_SOMEBODY_IS_THERE = 0.55
_SAME_PERSON_M = 0.1


def promising(found: Boxes) -> Boxes:
    """Those that are worth the person network's time. A smaller box needs a better score.

    A faint box is mostly a person in a photo that shows others, and mostly a thing in the rest.
    """
    company = min(found.scores.max(initial=0) / _SOMEBODY_IS_THERE, 1) ** 3
    boxes = Boxes(found.corners, company * found.scores)
    return boxes.where(boxes.scores * _clearness(boxes.corners) > _LEAST_PROMISE)


def score_of(person: Sighting) -> float:
    """That this is a person, and the keypoints are theirs. It is a logistic regression."""
    logit = (
        np.log(person.box_score)
        + 10.5 * person.limb_confidence
        + 0.3 * np.log(max(person.is_body, 1e-3))
        + 0.9 * np.log(_clearness(person.box))
        - 4.7
    )
    return float(1 / (1 + np.exp(-logit)))


def doubt_about(person: Sighting) -> Doubt | None:
    if person.is_body < _LEAST_BODY:
        return "fragment"
    return "unsure" if score_of(person) < _LEAST_SCORE else None


def distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Each person once, largest first. What both networks doubt is not worth a mention."""
    kept: list[Sighting] = []
    for one in sorted(sightings, key=lambda one: (doubt_about(one) is not None, -score_of(one))):
        if (one.box_score > SURE_BOX or not doubt_about(one)) and not _is_among(one, kept):
            kept.append(one)
    return sorted(kept, key=lambda one: -area(one.box))


def _clearness(boxes: Box) -> Float[np.ndarray, "*batch"]:
    return np.clip(size_of(boxes).max(axis=-1) / _CLEAR_PX, 1e-3, 1)


def _is_among(one: Sighting, people: list[Sighting]) -> bool:
    touching = shared_area(np.reshape([other.box for other in people], (-1, 4)), one.box) > 0
    for number in np.flatnonzero(touching):
        other = people[number]
        gaps_m = np.linalg.norm(one.points - other.points, axis=1)[KEYPOINTS] / other.pixels_per_m
        weights = (one.confidence * other.confidence)[KEYPOINTS] ** 2
        if weights @ (gaps_m < _SAME_PERSON_M) > weights.sum() / 2:
            return True
    return False
