"""Photos with labels in COCO's format, and how boxes and 2D keypoints compare with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import linear_sum_assignment

from raybody.datasets.annotations import HIDDEN, VISIBLE, AnnotatedPerson, AnnotatedPhoto
from raybody.datasets.coco import read_coco
from raybody.datasets.decoding import decode_mask, decode_photo
from raybody.errors import ImageError, RaybodyError
from raybody.evaluation.trust import oks
from raybody.geometry.boxes import Boxes, intersection_over_union, size_of
from raybody.geometry.similarity import typical_area
from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.io.images import Pixels
from raybody.io.storage import Folder
from raybody.records.person import Person
from raybody.trust.findings import Findings

Scores = dict[str, float | None]

_MIN_LABELLED_LIMB_JOINTS = 6
_MATCH_IOU = 0.5
_PCK_TORSOS = 0.2


@dataclass(frozen=True)
class LabelledPhoto:
    folder: Folder
    labels: AnnotatedPhoto
    pixels: Pixels  # at the size of the labels

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def boxes(self) -> Boxes:
        return np.reshape([person.box for person in self.labels.people], (-1, 4))

    @cached_property
    def scored(self) -> list[int]:
        """The people with six labelled limb joints, and a torso to measure by."""
        return [number for number, one in enumerate(self.labels.people) if torso_if_scored(one)]

    def matches(self, people: list[Person]) -> dict[int, int]:
        return match_boxes(self.boxes, np.reshape([person.box for person in people], (-1, 4)))

    def area_of(self, person: AnnotatedPerson) -> float:
        if (mask := decode_mask(self.folder, self.labels, person)) is None:
            return typical_area(np.array(person.box))
        return float(np.mean(mask > 127)) * self.pixels[..., 0].size


def labelled_photos(annotations: str, split: str | None) -> Iterator[LabelledPhoto]:
    data = read_coco(annotations)
    for labels in data:
        if split in (None, labels.split):
            try:
                pixels, size = decode_photo(data.folder, labels)
            except ImageError as error:
                raise RaybodyError(f"{data.folder.locate(labels.name)}: {error}") from error
            stretched = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
            yield LabelledPhoto(data.folder, labels, stretched)


def bodies_oks(
    photo: LabelledPhoto, people: list[Person], matches: dict[int, int]
) -> dict[int, float]:
    """Of the projected bodies that the labels can judge, by their place. One of nobody has 0."""
    values = dict.fromkeys(range(len(people)), 0.0) if photo.labels.lists_everyone else {}
    for number, place in matches.items():
        if (true := photo.labels.people[number]).keypoints is None:
            values.pop(place, None)
        else:
            projected = Findings.of(vars(people[place]), photo.size).projected
            values[place] = oks(projected, true, photo.area_of(true))
    return values


def match_boxes(true: Boxes, ours: Boxes) -> dict[int, int]:
    """From the number of a true box to that of ours."""
    overlap = intersection_over_union(true[:, None], ours)
    rows, columns = linear_sum_assignment(overlap * (overlap >= _MATCH_IOU), maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if overlap[row, column] >= _MATCH_IOU}


def torso_if_scored(person: AnnotatedPerson) -> float:
    """The mean labelled diagonal from a shoulder to the other hip, or 0."""
    if person.keypoints is None:
        return 0
    keypoints = np.reshape(person.keypoints, (17, 3))
    shoulders, hips = keypoints[SHOULDER_KEYPOINTS], keypoints[HIP_KEYPOINTS][::-1]
    labelled = (shoulders[:, 2] > 0) & (hips[:, 2] > 0)
    if not labelled.any() or np.sum(keypoints[LIMB_KEYPOINTS, 2] > 0) < _MIN_LABELLED_LIMB_JOINTS:
        return 0
    return float(np.linalg.norm((shoulders - hips)[labelled, :2], axis=1).mean())


def are_right(
    keypoints: Float[np.ndarray, "people 17 2"], people: list[AnnotatedPerson]
) -> Bool[np.ndarray, "people 12"]:
    limits = _PCK_TORSOS * np.array(list(map(torso_if_scored, people)))[:, None]
    gaps = np.linalg.norm(keypoints - _keypoints(people)[..., :2], axis=-1)
    return gaps[:, LIMB_KEYPOINTS] < limits


def pck(
    keypoints: Float[np.ndarray, "found 17 2"],
    found: list[AnnotatedPerson],
    everyone: list[AnnotatedPerson],
) -> Scores:
    flags, all_flags = (_keypoints(people)[:, LIMB_KEYPOINTS, 2] for people in (found, everyone))
    right = flags[are_right(keypoints, found)]
    return {
        f"pck_{name}": share(np.sum(right == flag), np.sum(all_flags == flag))
        for name, flag in (("visible", VISIBLE), ("hidden", HIDDEN))
    }


def average_pose(people: list[AnnotatedPerson], boxes: Boxes) -> Float[np.ndarray, "people 17 2"]:
    true, corners, sizes = _keypoints(people), boxes[:, None, :2], size_of(boxes)[:, None]
    is_visible = true[..., 2:] == VISIBLE
    total = ((true[..., :2] - corners) / sizes * is_visible).sum(axis=0)
    return corners + sizes * total / np.maximum(is_visible.sum(axis=0), 1)


def hidden_accuracy(says_hidden: np.ndarray, people: list[AnnotatedPerson]) -> float | None:
    """Over the limb joints, with the visible and the hidden ones counting equally."""
    flags = _keypoints(people)[:, LIMB_KEYPOINTS, 2]
    is_right = says_hidden == (flags == HIDDEN)
    kinds = [is_right[flags == flag] for flag in (VISIBLE, HIDDEN)]
    return share(sum(kind.mean() for kind in kinds), 2) if all(map(len, kinds)) else None


def share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 3) if whole else None


def _keypoints(people: list[AnnotatedPerson]) -> Float[np.ndarray, "people 17 3"]:
    return np.reshape([person.keypoints or [] for person in people], (-1, 17, 3))
