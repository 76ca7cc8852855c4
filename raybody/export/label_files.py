"""A labelled table as files for other programs, without running a model."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, get_args

import numpy as np

from raybody.body.files import body_to_npz
from raybody.body.model import BodyModel
from raybody.errors import BodyError
from raybody.export.meshes import MeshFormat, PlacedBody
from raybody.export.spreadsheets import size_cells, sizes_to_csv
from raybody.geometry.skeletons import KEYPOINT_BONES, KEYPOINT_NAMES
from raybody.io.storage import Folder
from raybody.records.person import Person, Row, Shape, SubjectRow

Format = Literal["glb", "obj", "ply", "npz", "coco", "csv"]

_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]')
_MAX_NAME_CHARACTERS = 56  # four bytes each, within a file system's 255


class Exporter:
    def __init__(self, out: Folder, formats: Iterable[str], body: BodyModel, t_pose: bool) -> None:
        self._out, self._formats, self._body, self._t_pose = out, set(formats), body, t_pose
        self._mesh_formats = [kind for kind in get_args(MeshFormat) if kind in self._formats]
        self.counts = Counter[str]()

    def write_rows(self, rows: Iterable[Row]) -> None:
        sizes, images, annotations = [], list[dict[str, Any]](), list[dict[str, Any]]()
        for row in rows:
            if "coco" in self._formats and row.status != "error":
                image = {"file_name": row.path, "width": row.width, "height": row.height}
                images.append({"id": len(images) + 1, **image})
            for number, person in enumerate(row.people):
                self._write_meshes(f"meshes/{safe_path(row.path)}.{number}", person.shape, person)
                if "csv" in self._formats:
                    sizes.append({"path": row.path, "person": number} | size_cells(person.shape))
                if "coco" in self._formats:
                    annotations.append(_coco_person(person, len(annotations) + 1, len(images)))
            self.counts.update(images=1, people=len(row.people))
        if "csv" in self._formats:
            self._out.write("measurements.csv", sizes_to_csv(sizes, ["path", "person"]))
        if "coco" in self._formats:
            self._out.write("keypoints.json", _coco_file(images, annotations))
        if "npz" in self._formats:
            self._out.write("body_model.npz", body_to_npz(self._body))

    def write_subjects(self, rows: Iterable[SubjectRow]) -> None:
        sizes = []
        for row in rows:
            if row.shape:
                self._write_meshes(f"subjects/{safe_path(row.subject)}", row.shape, None)
                sizes.append({"subject": row.subject, "images": row.images} | size_cells(row.shape))
        self.counts["subjects"] = len(sizes)
        if sizes and "csv" in self._formats:
            self._out.write("subjects.csv", sizes_to_csv(sizes, ["subject"]))

    def _write_meshes(self, stem: str, shape: Shape, person: Person | None) -> None:
        if not self._mesh_formats:
            return
        if shape.body_model != self._body.id:
            raise BodyError(
                f"The table's betas belong to the body model {shape.body_model}, not to "
                f"{self._body.id}. Give the --weights that made the table."
            )
        placed = (
            PlacedBody.posed(self._body, person)
            if person and not self._t_pose
            else PlacedBody.t_posed(self._body, shape)
        )
        for kind in self._mesh_formats:
            self._out.write(f"{stem}.{kind}", placed.to_bytes(kind))


def safe_path(path: str) -> str:
    """An S3 key can hold anything, `..` included. A changed name gets a checksum of the old one."""
    parts = [_UNSAFE.sub("_", part)[-_MAX_NAME_CHARACTERS:] for part in path.split("/")]
    safe = "/".join(part if part.strip(". ") else "_" for part in parts)
    return safe if safe == path else f"{safe}-{zlib.crc32(path.encode()):08x}"


def _coco_person(person: Person, number: int, image: int) -> dict[str, Any]:
    """COCO's flags: 2 is visible, 1 hidden, and 0 outside the photo."""
    flags = np.where(person.occluded, 1, 2) * (person.keypoint_confidence > 0)
    points = (person.keypoints_2d * (flags > 0)[:, None]).round(2).tolist()
    x, y, width, height = (
        np.append(person.box[:2], person.box[2:] - person.box[:2]).round(2).tolist()
    )
    return {
        "id": number,
        "image_id": image,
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


def _coco_file(images: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> bytes:
    skeleton = (np.array(KEYPOINT_BONES) + 1).tolist()
    category = {"id": 1, "name": "person", "keypoints": KEYPOINT_NAMES, "skeleton": skeleton}
    document = {
        "info": {"description": "Model-labelled by raybody"},
        "images": images,
        "annotations": annotations,
        "categories": [category],
    }
    return json.dumps(document).encode()
