"""Which sightings are people. The numbers were set on COCO train2017 photos that no network saw."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Box, area, shared_area, size_of
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.perception.finder import Boxes
from raybody.perception.framing import State, expit
from raybody.perception.sighting import Sighting

Doubt = Literal["fragment", "unsure"]

SURE_BOX = 0.45
_LEAST_SCORE, _LEAST_BODY, _LEAST_VISIBLE = 0.5, 0.8, 0.5
_CLEAR_PX, _LEAST_PROMISE = 200, 0.1
_SOMEBODY_IS_THERE, _PLAIN_SCORE = 0.55, 0.75
_SAME_PERSON_M = 0.1


def promising(found: Boxes) -> Boxes:
    """Those that are worth the person network's time. A smaller box needs a better score.

    A faint box is mostly a person in a photo that shows others, and mostly a thing in the rest.
    """
    surest = found.scores.max(initial=0)
    scores = found.scores * min(surest / _SOMEBODY_IS_THERE, 1) ** 3
    is_promising = scores * _clearness(found.corners) > _LEAST_PROMISE
    return Boxes(found.corners, scores).where(is_promising | (found.scores == surest))


def score_of(person: Sighting) -> float:
    """That this is a person, and the keypoints are theirs. It is a logistic regression."""
    logit = (
        np.log(person.box_score)
        + 10.5 * person.limb_confidence
        + 0.3 * np.log(max(person.is_body, 1e-3))
        + 0.9 * np.log(_clearness(person.box))
        - 4.7
    )
    return float(expit(logit))


def doubt_about(person: Sighting) -> Doubt | None:
    clearest_joint = person.states[LIMB_KEYPOINTS, State.VISIBLE].max()
    if person.is_body < _LEAST_BODY or clearest_joint < _LEAST_VISIBLE:
        return "fragment"
    return "unsure" if score_of(person) < _LEAST_SCORE else None


def is_plain(person: Sighting) -> bool:
    return score_of(person) > _PLAIN_SCORE and not doubt_about(person)


def distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Each person once, largest first. Of what both networks doubt, only the likeliest is kept."""
    kept: list[Sighting] = []
    for one in sorted(sightings, key=lambda one: (doubt_about(one) is not None, -score_of(one))):
        is_notable = one.box_score > SURE_BOX or not kept or not doubt_about(one)
        if is_notable and not _is_among(one, kept):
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
