"""Finding people, and their 2D keypoints and masks, against labels in COCO's format."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import linear_sum_assignment

from raybody.datasets.annotations import HIDDEN, VISIBLE, AnnotatedPerson, AnnotatedPhoto
from raybody.datasets.coco import read_coco
from raybody.datasets.decoding import decode_mask, decode_photo
from raybody.errors import ImageError, RaybodyError
from raybody.evaluation.trust import GOOD_OKS, oks, trust_scores
from raybody.geometry.boxes import Boxes, intersection_over_union, size_of
from raybody.geometry.camera import Camera, project
from raybody.geometry.crops import Pyramid, box_mask, scaling
from raybody.geometry.similarity import typical_area
from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.io.images import Pixels
from raybody.io.storage import Folder
from raybody.perception.front_end import FrontEnd, Size
from raybody.reconstruct import Reconstructor
from raybody.records.person import Person
from raybody.runtime import Runtime
from raybody.trust.findings import Findings
from raybody.weights import Weights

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


def score_keypoints(model: Reconstructor, annotations: str, split: str | None) -> dict[str, Any]:
    """A missed person counts as wrong. The baseline puts the average pose into our boxes."""
    counts, everyone, found = Counter[str](), list[AnnotatedPerson](), list[AnnotatedPerson]()
    ours, bodies = defaultdict(list), list[tuple[Person, float]]()
    for photo in labelled_photos(annotations, split):
        people, (height, width) = model.predict(photo.pixels), photo.pixels.shape[:2]
        matches = photo.matches(people)
        bodies += [(people[place], value) for place, value in bodies_oks(photo, people).items()]
        counts.update(photos=1, reported=len(people), real=len(matches))
        everyone += [photo.labels.people[number] for number in photo.scored]
        for number in filter(matches.__contains__, photo.scored):
            person = people[matches[number]]
            camera = Camera.for_image(width, height, person.focal_length)
            found.append(photo.labels.people[number])
            ours["keypoints_2d"].append(person.keypoints_2d)
            ours["keypoints_3d, projected"].append(project(person.keypoints_3d, camera))
            ours["boxes"].append(person.box)
            ours["occluded"].append(person.occluded[LIMB_KEYPOINTS])
    if not found:
        raise RaybodyError(f"No person with labelled keypoints was found. Check {annotations}.")
    answers = {name: np.array(rows) for name, rows in ours.items()}
    trust = _trust(bodies, answers.pop("occluded"), found)
    answers["average pose in the same boxes"] = _average_pose(found, answers.pop("boxes"))
    finding = {
        "found": _share(len(found), len(everyone)),
        "reported_are_real": _share(counts["real"], counts["reported"]),
    }
    rows = {name: finding | _pck(points, found, everyone) for name, points in answers.items()}
    return {
        f"{counts['photos']} photos with {len(everyone)} scored people": rows,
        f"{len(bodies)} reported bodies, of which a bad one has an OKS under {GOOD_OKS}": trust,
    }


def bodies_oks(photo: LabelledPhoto, people: list[Person]) -> dict[int, float]:
    """Of the projected bodies that the labels can judge, by their place. One of nobody has 0."""
    height, width = photo.pixels.shape[:2]
    values = dict.fromkeys(range(len(people)), 0.0) if photo.labels.lists_everyone else {}
    for number, place in photo.matches(people).items():
        if (true := photo.labels.people[number]).keypoints is None:
            values.pop(place, None)
        else:
            projected = Findings.of(vars(people[place]), (width, height)).projected
            values[place] = oks(projected, true, photo.area_of(true))
    return values


def score_from_true_boxes(weights: Weights, annotations: str, split: str | None) -> dict[str, Any]:
    """Each person network alone. The baseline is the average pose, with the box as its mask."""
    front_end = FrontEnd(weights, Runtime())
    sizes: tuple[Size, ...] = "large", "small"
    people, overlaps = list[AnnotatedPerson](), defaultdict(list)
    points, is_hidden = defaultdict[str, list](list), defaultdict[str, list](list)
    for photo in labelled_photos(annotations, split):
        own = [photo.labels.people[number] for number in photo.scored]
        people += own
        pyramid, boxes = Pyramid(photo.pixels), photo.boxes[photo.scored]
        seen = {size: front_end.sightings([pyramid], [boxes], size)[0] for size in sizes}
        for size in sizes:
            points[size] += [one.points[:17] - 0.5 for one in seen[size]]
            is_hidden[size] += [one.is_hidden[LIMB_KEYPOINTS] for one in seen[size]]
        for number, person in enumerate(own):
            if (true := decode_mask(photo.folder, photo.labels, person)) is None:
                continue
            grid = scaling(pyramid.bounds[2:] / true.shape[::-1]), true.shape[::-1]
            overlaps["box"].append(_overlap(box_mask(boxes[number], *grid) > 0, true > 127))
            for size in sizes:
                overlaps[size].append(_overlap(seen[size][number].mask(*grid) > 0.5, true > 127))
    if not people:
        raise RaybodyError(f"Nobody has six labelled limb joints. Check {annotations}.")

    def scores(keypoints: np.ndarray, hidden: np.ndarray, ious: list[float]) -> Scores:
        return _pck(keypoints, people, people) | {
            "hidden_or_not": _balanced_accuracy(hidden, _keypoints(people)[:, LIMB_KEYPOINTS, 2]),
            "mask_iou": _share(sum(ious), len(ious)),
        }

    rows = {
        f"{size} network": scores(np.array(points[size]), np.array(is_hidden[size]), overlaps[size])
        for size in sizes
    }
    average = _average_pose(people, np.array([person.box for person in people]))
    rows["average pose, and the box"] = scores(average, np.array(False), overlaps["box"])
    return {f"{len(people)} people, from their true boxes": rows}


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


def _trust(
    bodies: list[tuple[Person, float]],
    occluded: Bool[np.ndarray, "found 12"],
    found: list[AnnotatedPerson],
) -> dict[str, Scores]:
    true_oks = np.array([value for _, value in bodies])
    flags = _keypoints(found)[:, LIMB_KEYPOINTS, 2]
    claims = {
        "confidence, and occluded": ([one.confidence for one, _ in bodies], occluded),
        "score, and nothing hidden": ([one.score for one, _ in bodies], np.array(False)),
    }
    return {
        name: trust_scores(np.array(sureness), true_oks)
        | {"hidden_or_not": _balanced_accuracy(says_hidden, flags)}
        for name, (sureness, says_hidden) in claims.items()
    }


def _pck(
    keypoints: Float[np.ndarray, "found 17 2"],
    found: list[AnnotatedPerson],
    everyone: list[AnnotatedPerson],
) -> Scores:
    flags, all_flags = (_keypoints(people)[:, LIMB_KEYPOINTS, 2] for people in (found, everyone))
    right = flags[are_right(keypoints, found)]
    return {
        f"pck_{name}": _share(np.sum(right == flag), np.sum(all_flags == flag))
        for name, flag in (("visible", VISIBLE), ("hidden", HIDDEN))
    }


def _average_pose(people: list[AnnotatedPerson], boxes: Boxes) -> Float[np.ndarray, "people 17 2"]:
    true, corners, sizes = _keypoints(people), boxes[:, None, :2], size_of(boxes)[:, None]
    is_visible = true[..., 2:] == VISIBLE
    total = ((true[..., :2] - corners) / sizes * is_visible).sum(axis=0)
    return corners + sizes * total / np.maximum(is_visible.sum(axis=0), 1)


def _balanced_accuracy(says_hidden: np.ndarray, flags: np.ndarray) -> float | None:
    is_right = says_hidden == (flags == HIDDEN)
    kinds = [is_right[flags == flag] for flag in (VISIBLE, HIDDEN)]
    return _share(sum(kind.mean() for kind in kinds), 2) if all(map(len, kinds)) else None


def _overlap(ours: np.ndarray, true: np.ndarray) -> float:
    return np.sum(ours & true) / max(np.sum(ours | true), 1)


def _keypoints(people: list[AnnotatedPerson]) -> Float[np.ndarray, "people 17 3"]:
    return np.reshape([person.keypoints or [] for person in people], (-1, 17, 3))


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 3) if whole else None
