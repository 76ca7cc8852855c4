"""Joins the first two stages, and decides which sightings are people."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import area, shared_area, size_of
from raybody.geometry.crops import Pyramid
from raybody.geometry.skeletons import KEYPOINTS
from raybody.perception.finder import (
    GLANCE_PIXELS,
    LOOK_PIXELS,
    Boxes,
    find_boxes,
    merged,
    scale_at,
)
from raybody.perception.sighting import Sighting, sight
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property
from raybody.weights import Weights

Size = Literal["large", "small"]

# Set on COCO train2017 photos that no network was trained on.
_LEAST_SCORE, _LEAST_BODY = 0.4, 0.5
_SURE_BOX = 0.5
_SAME_PERSON_M = 0.1
_SMALLEST_PERSON_PX = 24
# In the finder's pixels: people below the first may have smaller neighbours whom it missed.
_SMALL_PERSON, _LARGEST_WHEN_CLOSE = 56, 200
_CLOSER = 4  # times the pixels
_MAIN_CANDIDATES = 3


class FrontEnd:
    """Each network is loaded when it is first needed."""

    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        self._weights, self._runtime = weights, runtime

    @loaded_property
    def _finder(self) -> Callable[..., Any]:
        return self._weights.load("finder", self._runtime)

    @loaded_property
    def _large(self) -> Callable[..., Any]:
        return self._weights.load("person-large", self._runtime)

    @loaded_property
    def _small(self) -> Callable[..., Any]:
        return self._weights.load("person-small", self._runtime)

    def load_all(self) -> None:
        _ = self._finder, self._large, self._small

    def boxes(self, photos: Sequence[Pyramid]) -> list[Boxes]:
        """Looks closer while it finds small people, or none, and the photo has the pixels."""
        pixels = LOOK_PIXELS
        found = find_boxes(self._finder, photos, pixels)
        while numbers := [n for n, one in enumerate(photos) if _hides_more(one, found[n], pixels)]:
            pixels *= _CLOSER
            closer = find_boxes(self._finder, [photos[number] for number in numbers], pixels)
            for number, more in zip(numbers, closer, strict=True):
                sides = size_of(more.corners).max(axis=1) * scale_at(photos[number], pixels)
                found[number] = merged(found[number], more.where(sides < _LARGEST_WHEN_CLOSE))
        return found

    def sightings(
        self, photos: Sequence[Pyramid], boxes: Sequence[Float[np.ndarray, "boxes 4"]], size: Size
    ) -> list[list[Sighting]]:
        return sight(self._large if size == "large" else self._small, photos, boxes)

    def everyone(self, photos: Sequence[Pyramid], size: Size) -> list[list[Sighting]]:
        """For each photo, its people, largest first."""
        return self._people(photos, self.boxes(photos), size)

    def main_person(self, photos: Sequence[Pyramid], size: Size) -> list[list[Sighting]]:
        """For each photo, its largest person, if there is one. A glance mostly finds them."""
        glimpsed = [
            boxes.where(boxes.scores > _SURE_BOX)
            for boxes in find_boxes(self._finder, photos, GLANCE_PIXELS)
        ]
        found = self._people(photos, [_largest(boxes, 1) for boxes in glimpsed], size)
        if missed := [number for number, people in enumerate(found) if not people]:
            others = [photos[number] for number in missed]
            candidates = [_largest(boxes, _MAIN_CANDIDATES) for boxes in self.boxes(others)]
            for number, people in zip(missed, self._people(others, candidates, size), strict=True):
                found[number] = people[:1]
        return found

    def _people(
        self, photos: Sequence[Pyramid], found: Sequence[Boxes], size: Size
    ) -> list[list[Sighting]]:
        found = [one.where(size_of(one.corners).max(axis=1) > _SMALLEST_PERSON_PX) for one in found]
        sightings = self.sightings(photos, [boxes.corners for boxes in found], size)
        return [_believed(own, boxes.scores) for own, boxes in zip(sightings, found, strict=True)]


def _hides_more(photo: Pyramid, found: Boxes, pixels: float) -> bool:
    if _CLOSER * pixels > 1.3 * photo.image.shape[0] * photo.image.shape[1]:
        return False
    sides = size_of(found.corners[found.scores > _SURE_BOX]).max(axis=1) * scale_at(photo, pixels)
    return not len(sides) or np.median(sides) < _SMALL_PERSON


def _largest(boxes: Boxes, count: int) -> Boxes:
    return boxes.where(np.argsort(-area(boxes.corners))[:count])


def _believed(sightings: list[Sighting], box_scores: Float[np.ndarray, " boxes"]) -> list[Sighting]:
    """Those that both networks take for people, each once."""
    scored = [
        replace(one, score=float(np.sqrt(box_score * one.limb_confidence) * one.is_body))
        for one, box_score in zip(sightings, box_scores, strict=True)
        if one.is_body > _LEAST_BODY
    ]
    people: list[Sighting] = []
    for one in sorted(scored, key=lambda one: -one.score):
        if one.score > _LEAST_SCORE and not _is_among(one, people):
            people.append(one)
    return sorted(people, key=lambda one: -area(one.box))


def _is_among(one: Sighting, people: list[Sighting]) -> bool:
    touching = shared_area(np.reshape([other.box for other in people], (-1, 4)), one.box) > 0
    for number in np.flatnonzero(touching):
        other = people[number]
        gaps_m = np.linalg.norm(one.points - other.points, axis=1)[KEYPOINTS] / other.pixels_per_m
        weights = (one.confidence * other.confidence)[KEYPOINTS] ** 2
        if weights @ (gaps_m < _SAME_PERSON_M) > weights.sum() / 2:
            return True
    return False
