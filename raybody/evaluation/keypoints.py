"""Detection and 2D keypoints against labels in COCO's format."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from raybody.errors import RaybodyError
from raybody.geometry.boxes import intersection_over_union
from raybody.geometry.camera import Camera, project
from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.reconstruct import Reconstructor
from raybody.records.person import Person

_HIDDEN, _VISIBLE = 1, 2
_MIN_LABELLED_LIMB_JOINTS = 6
_MATCH_IOU = 0.5
_PCK_TORSOS = 0.2


def score_keypoints(model: Reconstructor, annotations: Path, split: str | None) -> dict[str, Any]:
    """A missed person counts as wrong. The baseline puts the average pose into our boxes."""
    counts: Counter[str] = Counter()
    found = []  # of each scored person that was found: ours, their keypoints, and their torso
    projected = []
    for photo, labels in labelled_photos(annotations, split):
        row = model.predict_row(str(photo), photo)
        if row.width is None or row.height is None:
            raise RaybodyError(f"{photo}: {row.error} File names are relative to {annotations}.")
        people = row.people
        matches = _match(labels, people)
        counts.update(photos=1, reported=len(people), real=len(matches))
        for index, label in enumerate(labels):
            keypoints = np.reshape(label["keypoints"], (17, 3))
            if torso := torso_if_scored(keypoints):
                flags = keypoints[LIMB_KEYPOINTS, 2].tolist()
                counts.update(scored=1, visible=flags.count(_VISIBLE), hidden=flags.count(_HIDDEN))
                if index in matches:
                    found.append((person := people[matches[index]], keypoints, torso))
                    camera = Camera.for_image(row.width, row.height, person.focal_length)
                    projected.append(project(person.keypoints_3d, camera))
    if not found:
        raise RaybodyError(f"No person with labelled keypoints was found. Check {annotations}.")
    boxes = np.array([person.box for person, _, _ in found])[:, None]
    true = np.array([keypoints for _, keypoints, _ in found], float)[:, LIMB_KEYPOINTS]
    limits = _PCK_TORSOS * np.array([torso for _, _, torso in found])[:, None]
    visible = true[..., 2] == _VISIBLE
    corner, size = boxes[..., :2], boxes[..., 2:] - boxes[..., :2]
    average = ((true[..., :2] - corner) / size * visible[..., None]).sum(axis=0)
    average /= np.maximum(visible.sum(axis=0), 1)[:, None]

    def scores(points: np.ndarray) -> dict[str, float | None]:
        correct = np.linalg.norm(points - true[..., :2], axis=-1) < limits
        shares = {
            "found": (len(found), counts["scored"]),
            "reported_are_real": (counts["real"], counts["reported"]),
            "pck_visible": (np.sum(correct & visible), counts["visible"]),
            "pck_hidden": (np.sum(correct & (true[..., 2] == _HIDDEN)), counts["hidden"]),
        }
        return {name: round(float(a / b), 3) if b else None for name, (a, b) in shares.items()}

    ours = np.array([person.keypoints_2d for person, _, _ in found])[:, LIMB_KEYPOINTS]
    return {
        f"{counts['photos']} photos with {counts['scored']} scored people": {
            "keypoints_2d": scores(ours),
            "keypoints_3d, projected": scores(np.array(projected)[:, LIMB_KEYPOINTS]),
            "average pose in the same boxes": scores(corner + size * average),
        }
    }


def labelled_photos(path: Path, split: str | None) -> Iterator[tuple[Path, list[dict[str, Any]]]]:
    try:
        coco = json.loads(path.read_bytes())
        labels = defaultdict(list)
        for label in coco["annotations"]:
            if not label.get("iscrowd") and "keypoints" in label:
                labels[label["image_id"]].append(label)
        for image in coco["images"]:
            if split in (None, image.get("split")):
                yield path.parent / image["file_name"], labels[image["id"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RaybodyError(f"Cannot read {path} as COCO keypoint labels: {error}.") from error


def _match(labels: list[dict[str, Any]], people: list[Person]) -> dict[int, int]:
    true = np.reshape([label["bbox"] for label in labels], (-1, 2, 2)).cumsum(axis=1)
    ours = np.reshape([person.box for person in people], (-1, 4))
    overlap = intersection_over_union(true.reshape(-1, 1, 4), ours)
    pairs = zip(
        *linear_sum_assignment(overlap * (overlap >= _MATCH_IOU), maximize=True), strict=True
    )
    return {label: person for label, person in pairs if overlap[label, person] >= _MATCH_IOU}


def torso_if_scored(keypoints: np.ndarray) -> float:
    """The mean labelled diagonal from a shoulder to the other hip, or 0."""
    shoulders, hips = keypoints[SHOULDER_KEYPOINTS], keypoints[HIP_KEYPOINTS][::-1]
    labelled = (shoulders[:, 2] > 0) & (hips[:, 2] > 0)
    if not labelled.any() or np.sum(keypoints[LIMB_KEYPOINTS, 2] > 0) < _MIN_LABELLED_LIMB_JOINTS:
        return 0
    return float(np.linalg.norm((shoulders - hips)[labelled, :2], axis=1).mean())
