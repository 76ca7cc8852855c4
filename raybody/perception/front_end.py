"""Joins the first two stages: photos to boxes, and boxes to sightings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import area, size_of
from raybody.geometry.crops import Pyramid
from raybody.perception.belief import (
    SURE_BOX,
    are_likely,
    distinct,
    doubt_about,
    is_plain,
    promising,
    sifted,
)
from raybody.perception.finder import (
    GLANCE_PIXELS,
    LOOK_PIXELS,
    USUAL_SHAPES,
    Boxes,
    find_boxes,
    merged,
    scale_at,
)
from raybody.perception.mirroring import in_a_mirror, seeing_both_ways
from raybody.perception.sighting import Sighting, sight
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_property
from raybody.weights import Weights

Size = Literal["large", "small"]

MOST_BOXES = 1000  # of one photo
# In the finder's pixels: people below the first may have smaller neighbours whom it missed.
_SMALL_PERSON, _LARGEST_WHEN_CLOSE = 56, 200
_CLOSER = 4  # times the pixels
_WORTH_A_LOOK, _MAIN_CANDIDATES = 0.35, 3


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

    def __init__(self, weights: Weights, runtime: Runtime, thorough: bool = False) -> None:
        """If `thorough`, the large network sees every box, and each one's mirror image."""
        self._weights, self._runtime, self._thorough = weights, runtime, thorough

    @loaded_property
    def _finder(self) -> Callable[..., Any]:
        return self._weights.load("finder", self._runtime, USUAL_SHAPES)

    @loaded_property
    def _large(self) -> Callable[..., Any]:
        network = self._weights.load("person-large", self._runtime)
        return seeing_both_ways(network) if self._thorough else network

    @loaded_property
    def _small(self) -> Callable[..., Any]:
        return self._weights.load("person-small", self._runtime)

    def load_all(self) -> None:
        _ = self._large, self._small
        self.boxes([Pyramid(np.zeros((360, 480, 3), np.uint8))])  # the finder loads for a shape

    def person_network(self, size: Size) -> Callable[..., Any]:
        return self._large if size == "large" else self._small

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
        self,
        photos: Sequence[Pyramid],
        boxes: Sequence[Float[np.ndarray, "boxes 4"]],
        size: Size,
        mirrored: bool = False,
    ) -> list[list[Sighting]]:
        """Of boxes that somebody vouches for. Answers for mirrored crops are mirrored back."""
        return self._sight(photos, [Boxes(own, np.ones(len(own))) for own in boxes], size, mirrored)

    def everyone(self, photos: Sequence[Pyramid], size: Size) -> list[Seen]:
        found = [promising(boxes) for boxes in self.boxes(photos)]
        surest = [boxes.where(np.argsort(-boxes.scores)[:MOST_BOXES]) for boxes in found]
        by_photo = (
            self._sifted(photos, surest) if size == "large" else self._people(photos, surest, size)
        )
        return [
            Seen.of(distinct(sightings), max(len(boxes.scores) - MOST_BOXES, 0))
            for sightings, boxes in zip(by_photo, found, strict=True)
        ]

    def main_person(self, photos: Sequence[Pyramid], size: Size) -> list[Seen]:
        """The largest person, or else the likeliest doubt. Where a glance leaves room for doubt,
        the finder looks closer, and the large network checks its likeliest boxes in turn."""
        glimpsed = [
            _largest(boxes.where(boxes.scores > _WORTH_A_LOOK))
            for boxes in find_boxes(self._finder, photos, GLANCE_PIXELS)
        ]
        found = [list(filter(is_plain, own)) for own in self._people(photos, glimpsed, size)]
        missed = [number for number, own in enumerate(found) if not own]
        closer = self.boxes([photos[number] for number in missed])
        candidates = dict(zip(missed, map(_likeliest, closer), strict=True))
        for turn in range(_MAIN_CANDIDATES):
            missed = [number for number in missed if all(map(doubt_about, found[number]))]
            boxes = [candidates[number].where(slice(turn, turn + 1)) for number in missed]
            checked = self._sifted([photos[number] for number in missed], boxes)
            for number, own in zip(missed, checked, strict=True):
                found[number] += own
        return [Seen.of(sorted(own, key=lambda one: bool(doubt_about(one)))[:1]) for own in found]

    def _sifted(self, photos: Sequence[Pyramid], found: Sequence[Boxes]) -> list[list[Sighting]]:
        """By the large network. Most unlikely boxes hold nobody, or somebody twice, as the small
        one can tell."""
        if self._thorough:
            return self._people(photos, found, "large")
        rough = self._sight(photos, [own.where(~are_likely(own)) for own in found], "small")
        likely = self._people(photos, [own.where(are_likely(own)) for own in found], "large")
        sorted_out = list(map(sifted, rough, likely, strict=True))
        checked = self._people(photos, [hopeful for hopeful, _ in sorted_out], "large")
        parts = zip(likely, checked, (hopeless for _, hopeless in sorted_out), strict=True)
        return [list(chain(*own)) for own in parts]

    def _people(
        self, photos: Sequence[Pyramid], found: Sequence[Boxes], size: Size
    ) -> list[list[Sighting]]:
        by_photo = self._sight(photos, found, size)
        return [[one.boxed_by_mask() for one in own] for own in by_photo]

    def _sight(
        self, photos: Sequence[Pyramid], found: Sequence[Boxes], size: Size, mirrored: bool = False
    ) -> list[list[Sighting]]:
        if not any(len(boxes.scores) for boxes in found):  # so that no network loads for nothing
            return [[] for _ in photos]
        network = self.person_network(size)
        return sight(in_a_mirror(network) if mirrored else network, photos, found)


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
