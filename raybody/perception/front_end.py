"""Joins the first two stages: photos to boxes, and boxes to sightings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import area, size_of
from raybody.geometry.crops import Pyramid
from raybody.perception.belief import SURE_BOX, distinct, doubt_about, is_plain, promising
from raybody.perception.finder import (
    GLANCE_PIXELS,
    LOOK_PIXELS,
    Boxes,
    find_boxes,
    merged,
    scale_at,
    usual_shapes,
)
from raybody.perception.mirroring import seeing_both_ways
from raybody.perception.sighting import Sighting, sight
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property
from raybody.weights import Weights

Size = Literal["large", "small"]

MOST_BOXES = 1000  # of one photo
# In the finder's pixels: people below the first may have smaller neighbours whom it missed.
_SMALL_PERSON, _LARGEST_WHEN_CLOSE = 56, 200
_CLOSER = 4  # times the pixels
_MAIN_CANDIDATES = 3


@dataclass(frozen=True)
class Seen:
    """In one photo, largest first."""

    people: list[Sighting]
    doubted: list[Sighting]
    unseen_boxes: int = 0  # beyond MOST_BOXES

    @classmethod
    def of(cls, sightings: list[Sighting], unseen_boxes: int = 0) -> "Seen":
        people = [one for one in sightings if not doubt_about(one)]
        return cls(people, list(filter(doubt_about, sightings)), unseen_boxes)

    def with_somebody(self) -> "Seen":
        """If nobody was believed, the largest doubt is overridden."""
        return self if self.people else Seen(self.doubted[:1], self.doubted[1:], self.unseen_boxes)


class FrontEnd:
    """Each network is loaded when it is first needed."""

    def __init__(self, weights: Weights, runtime: Runtime, both_ways: bool = False) -> None:
        """With `both_ways`, the large network also sees each crop's mirror image."""
        self._weights, self._runtime, self._both_ways = weights, runtime, both_ways

    @loaded_property
    def _finder(self) -> Callable[..., Any]:
        return self._weights.load("finder", self._runtime, usual_shapes(GLANCE_PIXELS) + usual_shapes(LOOK_PIXELS))

    @loaded_property
    def _large(self) -> Callable[..., Any]:
        network = self._weights.load("person-large", self._runtime)
        return seeing_both_ways(network) if self._both_ways else network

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
        """Of boxes that somebody vouches for."""
        return self._sight(photos, [Boxes(own, np.ones(len(own))) for own in boxes], size)

    def everyone(self, photos: Sequence[Pyramid], size: Size) -> list[Seen]:
        found = [promising(boxes) for boxes in self.boxes(photos)]
        surest = [boxes.where(np.argsort(-boxes.scores)[:MOST_BOXES]) for boxes in found]
        return [
            Seen.of(sightings, max(len(boxes.scores) - MOST_BOXES, 0))
            for sightings, boxes in zip(self._people(photos, surest, size), found, strict=True)
        ]

    def main_person(self, photos: Sequence[Pyramid], size: Size) -> list[Seen]:
        """The largest person, or else the largest doubt. Where a glance leaves room for doubt,
        the finder looks closer, and the large network checks its likeliest boxes."""
        glimpsed = [
            _largest(boxes.where(boxes.scores > SURE_BOX))
            for boxes in find_boxes(self._finder, photos, GLANCE_PIXELS)
        ]
        found = self._people(photos, glimpsed, size)
        if missed := [number for number, own in enumerate(found) if not any(map(is_plain, own))]:
            others = [photos[number] for number in missed]
            candidates = [_likeliest(boxes) for boxes in self.boxes(others)]
            for number, own in zip(missed, self._people(others, candidates, "large"), strict=True):
                found[number] = sorted(own, key=lambda one: doubt_about(one) is not None)[:1]
        return [Seen.of(own) for own in found]

    def _people(
        self, photos: Sequence[Pyramid], found: Sequence[Boxes], size: Size
    ) -> list[list[Sighting]]:
        by_photo = self._sight(photos, found, size)
        return [distinct([one.boxed_by_mask() for one in own]) for own in by_photo]

    def _sight(
        self, photos: Sequence[Pyramid], found: Sequence[Boxes], size: Size
    ) -> list[list[Sighting]]:
        if not any(len(boxes.scores) for boxes in found):  # so that no network loads for nothing
            return [[] for _ in photos]
        return sight(self._large if size == "large" else self._small, photos, found)


def _hides_more(photo: Pyramid, found: Boxes, pixels: float) -> bool:
    if _CLOSER * pixels > 1.3 * photo.image.shape[0] * photo.image.shape[1]:
        return False
    sides = size_of(found.corners[found.scores > SURE_BOX]).max(axis=1) * scale_at(photo, pixels)
    return not len(sides) or np.median(sides) < _SMALL_PERSON


def _largest(boxes: Boxes) -> Boxes:
    return boxes.where(np.argsort(-area(boxes.corners))[:1])


def _likeliest(boxes: Boxes) -> Boxes:
    """To hold the main person."""
    promise = boxes.scores * np.sqrt(area(boxes.corners))
    return promising(boxes.where(np.argsort(-promise)[:_MAIN_CANDIDATES]))
