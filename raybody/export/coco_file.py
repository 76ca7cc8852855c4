"""People as COCO keypoint annotations."""

import json
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from raybody.datasets.annotations import HIDDEN, VISIBLE
from raybody.export.spools import JsonSpool
from raybody.geometry.skeletons import KEYPOINT_BONES, KEYPOINT_NAMES
from raybody.io.storage import Folder
from raybody.records.person import Person, Row


class CocoFile:
    def __init__(self) -> None:
        self._images, self._annotations = JsonSpool(), JsonSpool()

    def add(self, row: Row, people: dict[int, Person]) -> None:
        if row.status == "error":
            return
        image = {"file_name": row.path, "width": row.width, "height": row.height}
        self._images.add({"id": self._images.count + 1, **image})
        for person in people.values():
            ids = {"id": self._annotations.count + 1, "image_id": self._images.count}
            self._annotations.add(ids | _annotation(person))

    def write(self, out: Folder) -> None:
        skeleton = (np.array(KEYPOINT_BONES) + 1).tolist()
        category = {"id": 1, "name": "person", "keypoints": KEYPOINT_NAMES, "skeleton": skeleton}
        head = {"info": {"description": "Model-labelled by raybody"}, "categories": [category]}
        with out.writing("keypoints.json") as file:
            file.write(json.dumps(head).removesuffix("}").encode())
            for name, spool in (("images", self._images), ("annotations", self._annotations)):
                file.write(f', "{name}": [\n'.encode())
                file.writelines(b"," + one if at else one for at, one in enumerate(spool.drain()))
                file.write(b"]")
            file.write(b"}")


def _annotation(person: Person) -> dict[str, Any]:
    """A keypoint outside the photo is unlabelled: all zeros."""
    flags = np.where(person.occluded, HIDDEN, VISIBLE) * (person.keypoint_confidence > 0)
    points = (person.keypoints_2d * (flags > 0)[:, None]).round(2).tolist()
    x, y, width, height = np.append(person.box[:2], person.box_size).round(2).tolist()
    annotation = {
        "category_id": 1,
        "iscrowd": 0,
        "score": person.score,
        "bbox": [x, y, width, height],
        "area": width * height,
        "num_keypoints": int(np.count_nonzero(flags)),
        "keypoints": [
            v for point, flag in zip(points, flags.tolist(), strict=True) for v in (*point, flag)
        ],
    }
    if person.mask and (area := int(coco_masks.area(person.mask))):
        annotation |= {"segmentation": person.mask, "area": area}
    if person.confidence is not None:
        annotation |= {"confidence": person.confidence, "caveats": person.all_caveats}
    if person.annotation_id is not None:
        annotation["annotation_id"] = person.annotation_id
    return annotation
