"""What the user brings about a photo: boxes, keypoints and the focal length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from raybody.errors import OptionError, RaybodyError
from raybody.geometry.boxes import (
    box_around,
    box_around_joints,
    centre_of,
    contains,
    size_of,
)
from raybody.io.images import Photo
from raybody.perception.given_boxes import checked_boxes
from raybody.records.person import Person, Skipped

_LEAST_FOR_A_BOX = 4  # keypoints
_MAX_CONFIDENCE = 10  # flags reach 2, and some detectors' scores pass 1
_WIDEST_LENS, _LONGEST_LENS_PX = 0.2, 1e6  # the first is times the photo's shorter side
_FARTHEST_PX = 1e6
_TOO_LITTLE = (
    "There is too little to make a body from. Give a larger box, in pixels, "
    f"or at least {_LEAST_FOR_A_BOX} keypoints without one."
)
_FORM = "Give (people, 17, 3): x, y and confidence, in COCO's order and the photo's pixels."


@dataclass(frozen=True)
class GivenPeople:
    """Checked against their photo."""

    boxes: Float[np.ndarray, "people 4"]
    keypoints: Float[np.ndarray, "people 17 3"]  # zero where not given
    is_usable: Bool[np.ndarray, " people"]

    def usable(self) -> tuple[Float[np.ndarray, "usable 4"], Float[np.ndarray, "usable 17 3"]]:
        return self.boxes[self.is_usable], self.keypoints[self.is_usable]

    def place_among_usable(self, number: int) -> int | None:
        return int(self.is_usable[:number].sum()) if self.is_usable[number] else None

    def named(self, people: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The fields of the usable ones, each with its place among all."""
        return [
            fields | {"box": self.boxes[number], "annotation_id": str(number)}
            for fields, number in zip(people, np.flatnonzero(self.is_usable), strict=True)
        ]

    def skipped(self) -> list[Skipped]:
        return [
            Skipped(box=box, reason="fragment", annotation_id=str(number), message=_TOO_LITTLE)
            for number, box in enumerate(self.boxes)
            if not self.is_usable[number]
        ]


@dataclass(frozen=True)
class Given:
    """Each may be left out. The names are those of the API's arguments."""

    boxes: ArrayLike | None = None
    keypoints: ArrayLike | None = None
    focal_length: float | None = None

    @property
    def has_people(self) -> bool:
        return self.boxes is not None or self.keypoints is not None

    def with_lens(self, photo: Photo) -> Photo:
        focal_px = self.focal_length
        if focal_px is None:
            return photo
        shortest = _WIDEST_LENS * min(photo.size)
        if not (isinstance(focal_px, Real) and shortest <= focal_px <= _LONGEST_LENS_PX):
            raise OptionError(
                f"focal_length is {focal_px!r}. Give a number of pixels, and not of millimetres: "
                f"for this photo, from {shortest:.0f} to a million.",
                "focal_length",
            )
        return replace(photo, focal_px=float(focal_px))

    def people(self, photo_size: tuple[int, int]) -> GivenPeople:
        keypoints = None if self.keypoints is None else _checked_keypoints(self.keypoints)
        if self.boxes is None:
            assert keypoints is not None
            _check_near(keypoints, np.array([[0, 0, *photo_size]] * len(keypoints)), "the photo")
            boxes: ArrayLike = [_box_around(one) for one in keypoints]
        else:
            boxes = self.boxes
        try:
            corners, is_usable = checked_boxes(boxes, photo_size)
        except RaybodyError as error:
            raise OptionError(str(error), "keypoints" if self.boxes is None else "boxes") from None
        if keypoints is None:
            keypoints = np.zeros((len(corners), 17, 3))
        if len(keypoints) != len(corners):
            raise OptionError(
                f"There are {len(corners)} boxes, and keypoints for {len(keypoints)} people. "
                "Give both for everyone, with confidence 0 for keypoints that you lack.",
                "keypoints",
            )
        # Hidden joints may lie beyond a box, but not all of them, and not far.
        around = box_around(centre_of(corners), 3 * size_of(corners))
        _check_near(keypoints * is_usable[:, None, None], around, "its box")
        return GivenPeople(corners, keypoints, is_usable)


NOTHING_GIVEN = Given()


def in_given_order(people: Sequence[Person], skipped: Sequence[Skipped]) -> list[Person | None]:
    by_place = {person.annotation_id: person for person in people}
    return [by_place.get(str(place)) for place in range(len(people) + len(skipped))]


def _checked_keypoints(keypoints: ArrayLike) -> Float[np.ndarray, "people 17 3"]:
    try:
        given = np.asarray(keypoints, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        message = f"The keypoints are not a table of numbers. {_FORM}"
        raise OptionError(message, "keypoints") from error
    if given.shape != (0,) and given.shape[1:] != (17, 3):
        raise OptionError(f"The keypoints have shape {given.shape}. {_FORM}", "keypoints")
    given = given.reshape(-1, 17, 3)
    is_given = (given[..., 2] > 0) & np.isfinite(given).all(axis=-1)
    given = np.where(is_given[..., None], given, 0)
    for number, highest in enumerate(given[..., 2].max(axis=1)):
        if highest > _MAX_CONFIDENCE:
            message = f"Person {number} has a keypoint with confidence {highest:g}. {_FORM}"
            raise OptionError(message, "keypoints")
    return given


def _box_around(keypoints: Float[np.ndarray, "17 3"]) -> Float[np.ndarray, " 4"]:
    is_given = keypoints[:, 2] > 0
    if is_given.sum() < _LEAST_FOR_A_BOX:
        return np.zeros(4)
    return box_around_joints(keypoints[:, :2], is_given)


def _check_near(
    keypoints: Float[np.ndarray, "people 17 3"], boxes: Float[np.ndarray, "people 4"], place: str
) -> None:
    for number, (own, box) in enumerate(zip(keypoints, boxes, strict=True)):
        points = own[own[:, 2] > 0, :2]
        if len(points) and not contains(box, points).any():
            fault = f"has all its keypoints outside {place}"
        elif len(points) >= _LEAST_FOR_A_BOX and np.ptp(points, axis=0).max() <= 1:
            fault = "has all its keypoints within one pixel"
        elif abs(points).max(initial=0) > _FARTHEST_PX:
            fault = "has a keypoint over a million pixels away"
        else:
            continue
        raise OptionError(f"Person {number} {fault}. {_FORM}", "keypoints")
