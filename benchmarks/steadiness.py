"""How answers hold up when a real photo is cropped, mirrored, covered, or tiled into a crowd.

python benchmarks/steadiness.py ANNOTATIONS.json [SPLIT]
"""

import sys
from collections.abc import Iterator
from itertools import cycle, islice

import cv2
import numpy as np

from raybody import Reconstructor
from raybody.evaluation.keypoints import labelled_photos, match_boxes
from raybody.geometry.boxes import size_of
from raybody.geometry.skeletons import HIP_KEYPOINTS, LIMB_KEYPOINTS
from raybody.io.images import Pixels
from raybody.records.person import Person

PEOPLE, LEAST_HEIGHT_PX = 120, 200
GRIDS, CELL = ((2, 10), (5, 12), (7, 18)), (120, 220)


def standing_people(model: Reconstructor, *source: str | None) -> Iterator[tuple[Pixels, Person]]:
    """Large ones, of whom every limb joint is labelled."""
    for photo in labelled_photos(*source):  # type: ignore[arg-type]
        wanted = [
            number
            for number in photo.scored
            if np.all(np.array(photo.labels.people[number].keypoints)[2::3][LIMB_KEYPOINTS])
            and (size := size_of(photo.boxes[number]))[1] > max(LEAST_HEIGHT_PX, 1.8 * size[0])
        ]
        people = model.predict(photo.pixels) if wanted else []
        for number, place in photo.matches(people).items():
            if number in wanted and "seated" not in people[place].caveats:
                yield photo.pixels, people[place]


def same_person(model: Reconstructor, pixels: Pixels, box: np.ndarray) -> Person | None:
    people = model.predict(pixels)
    matches = match_boxes(box[None], np.reshape([one.box for one in people], (-1, 4)))
    return people[matches[0]] if matches else None


def waist_change(person: Person, other: Person) -> float:
    first, second = (one.shape.measurements["waist_cm"].value for one in (person, other))
    return abs(first - second)


def behind_a_counter(pixels: Pixels, person: Person) -> tuple[Pixels, np.ndarray]:
    hips = person.keypoints_2d[HIP_KEYPOINTS, 1].mean()
    covered, rng = pixels.copy(), np.random.default_rng(int(hips))
    covered[int(hips) :] = rng.integers(60, 200, 3)
    return covered, np.r_[person.box[:3], hips]


def crowd(pairs: list[tuple[Pixels, Person]], rows: int, columns: int) -> Pixels:
    """Each is 200 pixels tall, and cut from a photo in which they are alone."""
    cells = []
    for pixels, person in islice(cycle(pairs), rows * columns):
        scale = LEAST_HEIGHT_PX / person.box_size[1]
        shift = np.array(CELL) / 2 - scale * person.box.reshape(2, 2).mean(axis=0)
        cells.append(cv2.warpAffine(pixels, np.c_[scale * np.eye(2), shift], CELL))
    return np.vstack([np.hstack(cells[n * columns : (n + 1) * columns]) for n in range(rows)])


def main(annotations: str, split: str | None = None) -> None:
    model = Reconstructor(threads=1)
    pairs = list(islice(standing_people(model, annotations, split), PEOPLE))
    cropped, mirrored, sits, depths = [], [], [], []
    for pixels, person in pairs:
        if other := same_person(model, pixels[3:, 3:], person.box - 3):
            cropped.append(waist_change(person, other))
        box = (person.box * (-1, 1, -1, 1) + (pixels.shape[1], 0) * 2)[[2, 1, 0, 3]]
        if other := same_person(model, pixels[:, ::-1], box):
            mirrored.append(waist_change(person, other))
        if other := same_person(model, *behind_a_counter(pixels, person)):
            thighs = other.keypoints_3d[13:15] - other.keypoints_3d[HIP_KEYPOINTS]
            sits.append((thighs[:, 1] / np.linalg.norm(thighs, axis=1)).mean() < np.sqrt(0.5))
            depths.append(abs(other.transl[2] / person.transl[2] - 1))
    print(f"{len(pairs)} standing people. For nine in ten, the waist moves by under")
    for name, changes in (("cropped by 3 pixels", cropped), ("mirrored", mirrored)):
        print(f"  {np.quantile(changes, 0.9):.1f} cm when {name} ({len(changes)} found)")
    print(
        f"Covered from the hips down, {np.mean(sits):.0%} of {len(sits)} sit, and for nine in ten "
        f"the depth moves by under {np.quantile(depths, 0.9):.0%}"
    )
    alone = [pair for pair in pairs if len(model.predict(pair[0])) == 1]
    for rows, columns in GRIDS:
        print(f"A grid of {rows * columns}: {len(model.predict(crowd(alone, rows, columns)))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
