"""Which sightings are people. The numbers were set on COCO train2017 photos that no network saw."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from jaxtyping import Bool

from raybody.geometry.boxes import area, shared_area
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.perception.finder import Boxes, clearness
from raybody.perception.framing import State
from raybody.perception.sighting import Sighting

Doubt = Literal["fragment", "unsure"]

SURE_BOX = 0.45
_LEAST_SCORE, _LEAST_BODY, _LEAST_VISIBLE = 0.5, 0.8, 0.5
_FEWEST_JOINTS_IN_PHOTO = 3  # more than a face's two shoulders
_LEAST_PROMISE, _LIKELY_PROMISE = 0.1, 0.4
_HOPELESS_SCORE, _HOPELESS_BODY = 0.1, 0.3
_SOMEBODY_IS_THERE, _PLAIN_SCORE = 0.55, 0.6
_SAME_PERSON_M = 0.1


def promising(found: Boxes) -> Boxes:
    """Those that are worth the person network's time. A smaller box needs a better score.

    A faint box is mostly a person in a photo that shows others, and mostly a thing in the rest.
    """
    surest = found.scores.max(initial=0)
    scores = found.scores * min(surest / _SOMEBODY_IS_THERE, 1) ** 3
    is_promising = scores * clearness(found.corners) > _LEAST_PROMISE
    return Boxes(found.corners, scores).where(is_promising | (found.scores == surest))


def are_likely(found: Boxes) -> Bool[np.ndarray, " boxes"]:
    """So likely to be people that the small network need not sift them. The surest needs less."""
    is_surest = found.scores == found.scores.max(initial=0)
    least = np.where(is_surest, _LEAST_PROMISE, _LIKELY_PROMISE)
    return found.scores * clearness(found.corners) > least


def sifted(rough: Sequence[Sighting], known: Sequence[Sighting]) -> tuple[Boxes, list[Sighting]]:
    """Of the small network's sightings: the boxes that may hold somebody new, and the hopeless."""
    people = [one for one in known if not doubt_about(one)]
    hopeful, hopeless = list[Sighting](), list[Sighting]()
    for one in sorted(rough, key=lambda one: -one.score):
        if one.score < _HOPELESS_SCORE or one.is_body < _HOPELESS_BODY:
            hopeless.append(one)
        elif not _is_among(one, people + hopeful):
            hopeful.append(one)
    corners = np.reshape([one.box for one in hopeful], (-1, 4))
    return Boxes(corners, np.array([one.box_score for one in hopeful])), hopeless


def doubt_about(person: Sighting) -> Doubt | None:
    clearest_joint = person.states[LIMB_KEYPOINTS, State.VISIBLE].max()
    is_close_up = person.is_in_photo[LIMB_KEYPOINTS].sum() < _FEWEST_JOINTS_IN_PHOTO
    if person.is_body < _LEAST_BODY or clearest_joint < _LEAST_VISIBLE or is_close_up:
        return "fragment"
    return "unsure" if person.score < _LEAST_SCORE else None


def is_plain(person: Sighting) -> bool:
    return person.score > _PLAIN_SCORE and not doubt_about(person)


def distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Each person once, largest first. Of what both networks doubt, only the likeliest is kept."""
    kept: list[Sighting] = []
    for one in sorted(sightings, key=lambda one: (doubt_about(one) is not None, -one.score)):
        is_notable = one.box_score > SURE_BOX or not kept or not doubt_about(one)
        if is_notable and not _is_among(one, kept):
            kept.append(one)
    return sorted(kept, key=lambda one: -area(one.box))


def _is_among(one: Sighting, people: list[Sighting]) -> bool:
    touching = shared_area(np.reshape([other.box for other in people], (-1, 4)), one.box) > 0
    for number in np.flatnonzero(touching):
        other = people[number]
        gaps_m = np.linalg.norm(one.points - other.points, axis=1)[KEYPOINTS] / other.pixels_per_m
        weights = (one.confidence * other.confidence)[KEYPOINTS] ** 2
        if weights @ (gaps_m < _SAME_PERSON_M) > weights.sum() / 2:
            return True
    return False
