"""Writes COCO's JSON from copies of its labels in YOLO's text format, for squashed photos.

python tools/coco_from_yolo.py KEYPOINTS.tar BOXES.tar SHAPES OUT.json --most N [--leave-out JSON]

YOLO's labels are shares of the photo's size, which is lost. It is taken to be the commonest of
SHAPES that makes the keypoints whole numbers. The N photos with the most to teach are kept.
"""

import argparse
import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from raybody.geometry.boxes import box_around, intersection_over_union

PERSON, LOOKALIKES = 0, (*range(14, 24), 77)  # YOLO's numbers for animals and teddy bears
LONGEST_SIDE = 640


def tables(archive: Path, columns: int) -> Iterator[tuple[int, np.ndarray]]:
    with tarfile.open(archive) as files:
        for member in files:
            if member.name.endswith(".txt") and (file := files.extractfile(member)):
                values = np.array(file.read().split(), float)
                yield int(Path(member.name).stem), values.reshape(-1, columns)


def size_of_photo(people: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    places = people[:, 5:].reshape(-1, 3)[:, :2]
    pixels = places[..., None] * np.arange(LONGEST_SIDE + 1)
    is_whole = (abs(pixels - pixels.round()) < 1e-3).all(axis=0)
    return shapes[np.argmax(is_whole[0, shapes[:, 0]] & is_whole[1, shapes[:, 1]])]


def worth(people: np.ndarray, size: np.ndarray) -> float:
    joints, sides = np.count_nonzero(people[:, 22::3], axis=1), (people[:, 3:5] * size).max(axis=1)
    return float(np.sum((joints > 0) * (0.1 + 0.07 * joints) * np.minimum(sides / 240, 1) ** 0.8))


def annotations(people: np.ndarray, things: np.ndarray, size: np.ndarray) -> list[dict[str, Any]]:
    def entry(row: np.ndarray) -> dict[str, Any]:
        box = np.r_[row[1:3] - row[3:5] / 2, row[3:5]] * np.tile(size, 2)
        keypoints = (row[5:].reshape(-1, 3) * (*size, 1)).round().astype(int).ravel()
        category = 1 if row[0] == PERSON else 2
        return {
            "category_id": category,
            "bbox": box.round(1).tolist(),
            "keypoints": keypoints.tolist(),
        }

    known, listed = (box_around(rows[:, 1:3], rows[:, 3:5]) for rows in (people, things))
    is_new = intersection_over_union(listed[:, None], known).max(axis=1, initial=0) < 0.95
    others = things[is_new & np.isin(things[:, 0], (PERSON, *LOOKALIKES))]
    return [entry(row) for row in (*people, *others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("keypoints", "boxes", "shapes", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--most", type=int, required=True)
    parser.add_argument("--empty", type=int, default=0, help="photos with no person, to add")
    parser.add_argument("--leave-out", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    shapes, counts = np.unique(np.loadtxt(options.shapes, int), axis=0, return_counts=True)
    shapes, things = shapes[np.argsort(-counts)], dict(tables(options.boxes, 5))
    for path in options.leave_out:
        for image in json.loads(path.read_bytes())["images"]:
            things.pop(image["id"], None)
    people = {n: rows for n, rows in tables(options.keypoints, 56) if n in things and len(rows)}
    sizes = {number: size_of_photo(rows, shapes) for number, rows in people.items()}
    kept = sorted(people, key=lambda n: -worth(people[n], sizes[n]))[: options.most]
    for number in sorted(n for n in things if PERSON not in things[n][:, 0])[: options.empty]:
        kept.append(number)  # no keypoint tells its size, so it gets the commonest
        people[number], sizes[number] = np.empty((0, 56)), shapes[0]
    coco = {
        "images": [
            {"id": n, "file_name": f"train2017/{n:012}.jpg", "split": "train2017"}
            | dict(zip(("width", "height"), sizes[n].tolist(), strict=True))
            for n in kept
        ],
        "annotations": [
            {"image_id": n} | one
            for n in kept
            for one in annotations(people[n], things[n], sizes[n])
        ],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "lookalike"}],
    }
    options.out.write_text(json.dumps(coco))


if __name__ == "__main__":
    main()
