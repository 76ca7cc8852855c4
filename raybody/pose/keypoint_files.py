"""2D keypoints in JSON: COCO's annotations or results, and OpenPose's frames."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from raybody.errors import RaybodyError
from raybody.geometry.skeletons import COCO_FROM_OPENPOSE_18, COCO_FROM_OPENPOSE_25
from raybody.io.images import is_macos_sidecar
from raybody.io.storage import open_file, open_source

MAX_BYTES = 2 << 30
_OPENPOSE_ORDERS = {18: COCO_FROM_OPENPOSE_18, 25: COCO_FROM_OPENPOSE_25}
_COCO_ORDERS = {17: list(range(17))}
_EXPECTED = 'Give COCO JSON, with "keypoints" for each person, or OpenPose JSON, with "people".'


@dataclass(frozen=True)
class MarkedPerson:
    labels: dict[str, Any]  # what the file calls them
    keypoints: Float[np.ndarray, "17 3"]
    image_size: tuple[float, float] | None = None


def read_keypoints(locations: list[str]) -> list[tuple[str, MarkedPerson]]:
    """Everyone in some files, or folders of them, each with the path of their file."""
    people = []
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
            data = folder.read_within(name, MAX_BYTES)
            people += [(path, person) for person in parse_keypoints(data, path)]
    return people


def parse_keypoints(data: bytes, name: str) -> list[MarkedPerson]:
    try:
        return list(_people(json.loads(data)))
    except json.JSONDecodeError as error:
        cause = f"it is cut short or not JSON, at line {error.lineno}, column {error.colno}."
    except UnicodeDecodeError, RecursionError:
        cause = "it is not JSON."
    except KeyError, TypeError, AttributeError:
        cause = "it is another kind of JSON."
    except ValueError as error:
        cause = f"{error}."
    raise RaybodyError(f"Cannot read keypoints from {name}: {cause} {_EXPECTED}")


def _people(document: Any) -> Iterator[MarkedPerson]:
    if isinstance(document, dict) and "people" in document:
        for number, person in enumerate(document["people"]):
            values = person.get("pose_keypoints_2d") or person["pose_keypoints"]
            yield MarkedPerson({"person": number}, _in_coco_order(values, _OPENPOSE_ORDERS, number))
        return
    sizes = {}
    if isinstance(document, dict):
        images = (image for image in document.get("images", []) if "width" in image)
        sizes = {image["id"]: (float(image["width"]), float(image["height"])) for image in images}
        document = document.get("annotations", [document])
    for number, person in enumerate(document):
        labels = {"person": number} | {
            key: person[key] for key in ("id", "image_id") if key in person
        }
        keypoints = _in_coco_order(person["keypoints"], _COCO_ORDERS, number)
        yield MarkedPerson(labels, keypoints, sizes.get(person.get("image_id")))


def _in_coco_order(values: Any, orders: dict[int, list[int]], person: int) -> np.ndarray:
    try:
        numbers = np.array(values, np.float64)
    except ValueError as error:
        raise ValueError(f"person {person} has keypoints that are not numbers") from error
    if numbers.size / 3 not in orders:
        counts = " or ".join(map(str, orders))
        raise ValueError(
            f"person {person} has {numbers.size} numbers, and not x, y and confidence for each of "
            f"{counts} keypoints"
        )
    return numbers.reshape(-1, 3)[orders[numbers.size // 3]]
