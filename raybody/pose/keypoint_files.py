"""2D keypoints in JSON: COCO's annotations or results, and OpenPose's frames."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.errors import RaybodyError
from raybody.geometry.skeletons import COCO_FROM_OPENPOSE_18, COCO_FROM_OPENPOSE_25
from raybody.io.images import is_macos_sidecar
from raybody.io.storage import open_file, open_source
from raybody.pose.keypoint_names import coco_order, says_nothing

MAX_BYTES = 2 << 30
# By the number of keypoints: where each of COCO's 17 is among them, if it is.
_Orders = dict[int, Sequence[int | None]]
_OPENPOSE_ORDERS: _Orders = {18: COCO_FROM_OPENPOSE_18, 25: COCO_FROM_OPENPOSE_25}
_COCO_ORDERS: _Orders = {17: range(17)}
_KEYPOINT_FIELDS = ("keypoints", "pose_keypoints_2d", "pose_keypoints")
_KEPT_FIELDS = (*_KEYPOINT_FIELDS, "id", "image_id", "category_id")
_MAX_CONFIDENCE = 10  # flags reach 2, and some detectors' scores pass 1
_EXPECTED = 'Give COCO JSON, with "keypoints" for each person, or OpenPose JSON, with "people".'


@dataclass(frozen=True)
class MarkedPerson:
    labels: dict[str, Any]  # what the file calls them
    keypoints: Float[np.ndarray, "17 3"]
    image_size: tuple[float, float] | None = None


def read_keypoints(locations: list[str]) -> Iterator[tuple[str, MarkedPerson]]:
    """Everyone in some files, or folders of them, each with the path of their file."""
    for location in locations:
        if location.endswith("/") or Path(location).is_dir():
            folder = open_source(location)
            names = [
                n for n in folder.names() if n.lower().endswith(".json") and not is_macos_sidecar(n)
            ]
            if not names:
                raise RaybodyError(f"There is no .json file in {folder}.")
            paths = {f"{location.rstrip('/')}/{name}": name for name in names}
        else:
            folder, name = open_file(location)
            paths = {location: name}
        for path, name in paths.items():
            for person in parse_keypoints(folder.read_within(name, MAX_BYTES), path):
                yield path, person


def parse_keypoints(data: bytes, name: str) -> Iterator[MarkedPerson]:
    try:
        document = json.loads(data, object_hook=_compacted)
        del data
        yield from _people(document)
        return
    except json.JSONDecodeError as error:
        cause = f"it is cut short or not JSON, at line {error.lineno}, column {error.colno}."
    except UnicodeDecodeError, RecursionError:
        cause = "it is not JSON."
    except KeyError, TypeError, AttributeError:
        cause = "it is another kind of JSON."
    except ValueError as error:
        cause = f"{error}."
    raise RaybodyError(f"Cannot read keypoints from {name}: {cause} {_EXPECTED}")


def coco_keypoints(values: Any, declared: tuple[str, ...], person: int | str) -> np.ndarray:
    """One person's, as (17, 3). `declared` has the names that their category gives, if any."""
    return _in_coco_order(values, _orders_for(declared), person)


def _compacted(fields: dict[str, Any]) -> dict[str, Any]:
    """Called as each object is parsed. As Python's lists, numbers take ten times their text."""
    if not fields.keys().isdisjoint(("images", "categories", "name")):  # the file, or a category
        return fields
    for key in _KEYPOINT_FIELDS:
        if key in fields:
            with suppress(ValueError):  # reported later, with the person's number
                fields[key] = np.array(fields[key], np.float64)
            fields = {name: fields[name] for name in _KEPT_FIELDS if name in fields}
    return fields


def _people(document: Any) -> Iterator[MarkedPerson]:
    if isinstance(document, dict) and "people" in document:
        for number, person in enumerate(document["people"]):
            values = person.get("pose_keypoints_2d", ())
            values = values if len(values) else person["pose_keypoints"]
            yield MarkedPerson({"person": number}, _in_coco_order(values, _OPENPOSE_ORDERS, number))
        return
    sizes, names = {}, {}
    if isinstance(document, dict):
        images = (image for image in document.get("images", []) if "width" in image)
        sizes = {image["id"]: (float(image["width"]), float(image["height"])) for image in images}
        categories = (one for one in document.get("categories", []) if "keypoints" in one)
        names = {one.get("id"): tuple(one["keypoints"]) for one in categories}
        document = document.get("annotations", [document])
    for number, person in enumerate(document):
        labels = {"person": number} | {
            key: person[key] for key in ("id", "image_id") if key in person
        }
        declared = _declared(names, person.get("category_id"), number)
        keypoints = coco_keypoints(person["keypoints"], declared, number)
        yield MarkedPerson(labels, keypoints, sizes.get(person.get("image_id")))


def _declared(names: dict[Any, tuple[str, ...]], category: Any, person: int) -> tuple[str, ...]:
    if category in names:
        return names[category]
    if len(set(names.values())) > 1:
        raise ValueError(f"person {person} belongs to none of its categories, which differ")
    return next(iter(names.values()), ())


@lru_cache
def _orders_for(declared: tuple[str, ...]) -> _Orders:
    return _COCO_ORDERS if says_nothing(declared) else {len(declared): coco_order(declared)}


def _in_coco_order(values: Any, orders: _Orders, person: int | str) -> np.ndarray:
    try:
        numbers = np.array(values, np.float64).squeeze()
    except ValueError as error:
        raise ValueError(f"person {person} has keypoints that are not numbers") from error
    if numbers.size / 3 not in orders:
        counts = " or ".join(map(str, orders))
        raise ValueError(
            f"person {person} has {numbers.size} numbers, and not x, y and confidence for each of "
            f"{counts} keypoints"
        )
    has_a_row_for_each_axis = numbers.ndim == 2 and len(numbers) == 3
    points = numbers.T if has_a_row_for_each_axis else numbers.reshape(-1, 3)
    if (points[:, 2] > _MAX_CONFIDENCE).any():
        raise ValueError(
            f"person {person} has a confidence of {np.nanmax(points[:, 2]):g}. "
            "List x, y and a confidence from 0 to 1 for one keypoint after the other"
        )
    return np.array([(0, 0, 0) if at is None else points[at] for at in orders[len(points)]])
