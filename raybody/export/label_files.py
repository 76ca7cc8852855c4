"""A labelled table as files for other programs, without running a model."""

import re
import sqlite3
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, Protocol, get_args

from raybody.body.files import body_to_npz
from raybody.conversion.records import Conversion
from raybody.errors import StorageError
from raybody.export.coco_file import CocoFile
from raybody.export.filters import Filter, kept_people
from raybody.export.meshes import MeshFormat, PlacedBody
from raybody.export.size_sheets import MeasurementsSheet, SizeSheet
from raybody.export.spreadsheets import trust_cells
from raybody.export.training_files import TrainingFile, four_d_humans, spin_and_camerahmr
from raybody.export.units import Units
from raybody.io.storage import Folder
from raybody.records.person import Person, Row, SubjectRow

Format = Literal["glb", "obj", "ply", "npz", "coco", "csv", "training", "4d-humans"]
DEFAULT_FORMATS = ("glb", "obj", "ply", "npz", "coco", "csv")

_TRAINING_FILES = {
    "training": ("training.npz", spin_and_camerahmr),
    "4d-humans": ("4d_humans.npz", four_d_humans),
}
_UNSAFE = re.compile(r'[\x00-\x1f<>:"\\|?*]')
_MAX_NAME_CHARACTERS = 56  # four bytes each, within a file system's 255


class TableFile(Protocol):
    """One file for the whole table."""

    def add(self, row: Row, people: dict[int, Person]) -> None: ...

    def write(self, out: Folder) -> None: ...


class Exporter:
    def __init__(
        self,
        out: Folder,
        formats: Iterable[str],
        conversion: Conversion,
        filters: list[Filter],
        t_pose: bool,
        units: Units,
    ) -> None:
        self._out, self._formats, self._filters = out, set(formats), filters
        self._conversion, self._body, self._t_pose = conversion, conversion.target, t_pose
        self._mesh_formats = [kind for kind in get_args(MeshFormat) if kind in self._formats]
        # Otherwise nothing needs the body model, and the table may be in any.
        self._converts = bool(conversion.mapping or self._mesh_formats)
        self._training_files = [
            TrainingFile(*file) for kind, file in _TRAINING_FILES.items() if kind in self._formats
        ]
        self._units, self.counts = units, Counter[str]()

    def write(self, rows: Iterable[Row], subjects: Iterable[SubjectRow]) -> None:
        try:
            self._write_rows(rows)
            self._write_subjects(subjects)
        except (OSError, sqlite3.OperationalError) as error:  # folders explain their own faults
            raise StorageError(
                f"Cannot keep temporary files in {tempfile.gettempdir()}: {error}. "
                "Set TMPDIR to a folder with room for the export."
            ) from error
        if "npz" in self._formats:
            self._out.write("body_model.npz", body_to_npz(self._body))

    def warnings(self) -> Iterable[str]:
        for file in self._training_files:
            if file.body_model is None:
                yield f"There is nobody to export, so {file.name} was not written."
            elif not file.body_model.startswith("smpl"):
                yield (
                    f"{file.name} is in the body model {file.body_model}, and means nothing to "
                    "SMPL. To train with SMPL, give its file as --body."
                )

    def _write_rows(self, rows: Iterable[Row]) -> None:
        files: list[TableFile] = [*self._training_files]
        files += [CocoFile()] if "coco" in self._formats else []
        files += [MeasurementsSheet(self._units)] if "csv" in self._formats else []
        for row in rows:
            people = kept_people(row, self._filters)
            if row.status == "ok" and not people:  # it must not pass for a photo of nobody
                continue
            if self._converts:
                people = {number: self._conversion.person(one) for number, one in people.items()}
            for file in files:
                file.add(row, people)
            if self._mesh_formats:
                for number, person in people.items():
                    self._write_person(f"meshes/{safe_path(row.path)}.{number}", row, person)
            self.counts.update(images=1, people=len(people))
        for file in files:
            file.write(self._out)

    def _write_subjects(self, rows: Iterable[SubjectRow]) -> None:
        sheet = SizeSheet("subject", "images", self._units)
        for row in map(self._conversion.subject, rows) if self._converts else rows:
            if row.shape:
                if self._mesh_formats:
                    placed = PlacedBody.t_posed(self._body, row.shape)
                    self._write_meshes(f"subjects/{safe_path(row.subject)}", placed, {})
                sheet.add_shape(row.subject, row.images, row.shape)
                self.counts["subjects"] += 1
        if self.counts["subjects"] and "csv" in self._formats:
            sheet.write_as(self._out, "subjects.csv")

    def _write_person(self, stem: str, row: Row, person: Person) -> None:
        placed = (
            PlacedBody.t_posed(self._body, person.shape)
            if self._t_pose
            else PlacedBody.posed(self._body, person)
        )
        photo = {"box": person.box, "image_size": row.size, "cam_int": row.camera_of(person).matrix}
        self._write_meshes(stem, placed, photo | trust_cells(person))

    def _write_meshes(self, stem: str, placed: PlacedBody, photo: dict[str, Any]) -> None:
        for kind in self._mesh_formats:
            self._out.write(f"{stem}.{kind}", placed.to_bytes(kind, **photo))


def safe_path(path: str) -> str:
    """An S3 key can hold anything, `..` included. A changed name gets a checksum of the old one."""
    parts = [_UNSAFE.sub("_", part)[-_MAX_NAME_CHARACTERS:] for part in path.split("/")]
    safe = "/".join(part if part.strip(". ") else "_" for part in parts)
    return safe if safe == path else f"{safe}-{zlib.crc32(path.encode()):08x}"
