"""The pipeline, and each person network alone, on photos with labels in COCO's format."""

from collections import defaultdict
from typing import Any

import numpy as np

from raybody.datasets.annotations import AnnotatedPerson
from raybody.datasets.decoding import decode_mask
from raybody.errors import RaybodyError
from raybody.evaluation.keypoints import (
    LabelledPhoto,
    Scores,
    average_pose,
    bodies_oks,
    hidden_accuracy,
    labelled_photos,
    pck,
    share,
)
from raybody.evaluation.trust import GOOD_OKS, trust_scores
from raybody.geometry.camera import Camera, project
from raybody.geometry.crops import Pyramid, box_mask, scaling
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.perception.front_end import FrontEnd, Size
from raybody.reconstruct import Reconstructor
from raybody.records.person import Person
from raybody.runtime import Runtime
from raybody.weights import Weights

Tables = dict[str, dict[str, Scores]]  # by title, and then by row

_SIZES: tuple[Size, ...] = "large", "small"
_NOTHING_HIDDEN = np.array(False)


def score_photos(
    model: Reconstructor, weights: Weights, annotations: str, split: str | None
) -> Tables:
    from_pixels, from_boxes = _FromPixels(model), _FromTrueBoxes(weights)
    for photo in labelled_photos(annotations, split):
        from_pixels.add(photo)
        from_boxes.add(photo)
    if not from_pixels.found:
        raise RaybodyError(f"No person with labelled keypoints was found. Check {annotations}.")
    return from_pixels.tables() | from_boxes.tables()


class _FromPixels:
    """A missed person counts as wrong. The baseline puts the average pose into our boxes."""

    def __init__(self, model: Reconstructor) -> None:
        self._model = model
        self._photos = self._reported = self._real = 0
        self._everyone: list[AnnotatedPerson] = []
        self.found: list[AnnotatedPerson] = []
        self._answers: list[Person] = []  # one for each who was found
        self._projected: list[np.ndarray] = []  # likewise
        self._judged: list[tuple[Person, float]] = []  # with their true OKS

    def add(self, photo: LabelledPhoto) -> None:
        people = self._model.predict(photo.pixels)
        matches = photo.matches(people)
        self._photos += 1
        self._reported += len(people)
        self._real += len(matches)
        for place, true_oks in bodies_oks(photo, people, matches).items():
            self._judged.append((people[place], true_oks))
        for number in photo.scored:
            self._everyone.append(photo.labels.people[number])
            if number in matches:
                answer = people[matches[number]]
                camera = Camera.for_image(*photo.size, answer.focal_length)
                self.found.append(photo.labels.people[number])
                self._answers.append(answer)
                self._projected.append(project(answer.keypoints_3d, camera))

    def tables(self) -> Tables:
        people = f"{self._photos} photos with {len(self._everyone)} scored people"
        bodies = f"{len(self._judged)} reported bodies, of which a bad one has an OKS under"
        return {people: self._keypoint_rows(), f"{bodies} {GOOD_OKS}": self._trust_rows()}

    def _keypoint_rows(self) -> dict[str, Scores]:
        finding = {
            "found": share(len(self.found), len(self._everyone)),
            "reported_are_real": share(self._real, self._reported),
        }
        boxes = np.array([one.box for one in self._answers])
        guesses = {
            "keypoints_2d": np.array([one.keypoints_2d for one in self._answers]),
            "keypoints_3d, projected": np.array(self._projected),
            "average pose in the same boxes": average_pose(self.found, boxes),
        }
        return {
            name: finding | pck(points, self.found, self._everyone)
            for name, points in guesses.items()
        }

    def _trust_rows(self) -> dict[str, Scores]:
        bodies, true_oks = zip(*self._judged, strict=True)
        occluded = np.array([one.occluded[LIMB_KEYPOINTS] for one in self._answers])

        def row(sureness: list[Any], says_hidden: np.ndarray) -> Scores:
            scores = trust_scores(np.array(sureness), np.array(true_oks))
            return scores | {"hidden_or_not": hidden_accuracy(says_hidden, self.found)}

        return {
            "confidence, and occluded": row([one.confidence for one in bodies], occluded),
            "score, and nothing hidden": row([one.score for one in bodies], _NOTHING_HIDDEN),
        }


class _FromTrueBoxes:
    """Each person network alone. The baseline is the average pose, with the box as its mask."""

    def __init__(self, weights: Weights) -> None:
        self._front_end = FrontEnd(weights, Runtime())
        self._people: list[AnnotatedPerson] = []
        self._points = defaultdict[Size, list[np.ndarray]](list)
        self._is_hidden = defaultdict[Size, list[np.ndarray]](list)
        self._mask_ious = defaultdict[str, list[float]](list)  # by size, and of the "box"

    def add(self, photo: LabelledPhoto) -> None:
        people = [photo.labels.people[number] for number in photo.scored]
        pyramid, boxes = Pyramid(photo.pixels), photo.boxes[photo.scored]
        seen = {size: self._front_end.sightings([pyramid], [boxes], size)[0] for size in _SIZES}
        self._people += people
        for size, sightings in seen.items():
            self._points[size] += [one.points[KEYPOINTS] - 0.5 for one in sightings]
            self._is_hidden[size] += [one.is_hidden[LIMB_KEYPOINTS] for one in sightings]
        for number, person in enumerate(people):
            if (true := decode_mask(photo.folder, photo.labels, person)) is None:
                continue
            grid = scaling(pyramid.bounds[2:] / true.shape[::-1]), true.shape[::-1]
            self._mask_ious["box"].append(_iou(box_mask(boxes[number], *grid) > 0, true > 127))
            for size, sightings in seen.items():
                self._mask_ious[size].append(_iou(sightings[number].mask(*grid) > 0.5, true > 127))

    def tables(self) -> Tables:
        people = self._people

        def row(keypoints: np.ndarray, says_hidden: np.ndarray, ious: list[float]) -> Scores:
            return pck(keypoints, people, people) | {
                "hidden_or_not": hidden_accuracy(says_hidden, people),
                "mask_iou": share(sum(ious), len(ious)),
            }

        rows = {}
        for size in _SIZES:
            points, is_hidden = np.array(self._points[size]), np.array(self._is_hidden[size])
            rows[f"{size} network"] = row(points, is_hidden, self._mask_ious[size])
        average = average_pose(people, np.array([person.box for person in people]))
        rows["average pose, and the box"] = row(average, _NOTHING_HIDDEN, self._mask_ious["box"])
        return {f"{len(people)} people, from their true boxes": rows}


def _iou(ours: np.ndarray, true: np.ndarray) -> float:
    return np.sum(ours & true) / max(np.sum(ours | true), 1)
