"""A result in each format that a request can ask for, as a file named after its photo."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from fastapi import Response

from raybody.body.model import BodyModel
from raybody.export.meshes import PlacedBody
from raybody.export.previews import beside_studio_views, draw_overlay, with_tags
from raybody.export.spreadsheets import size_cells, to_csv, trust_cells
from raybody.export.upright import upright
from raybody.io.images import Photo, Pixels, encode_image
from raybody.records.person import Person, Row
from raybody.serving.downloads import Download, bundle, stem_of
from raybody.serving.schema import Options
from raybody.serving.table import Table


@dataclass(frozen=True)
class FileType:
    media_type: str
    suffix: str
    is_inline: bool = True


FILE_TYPES = {
    "json": FileType("application/json", ".json"),
    "glb": FileType("model/gltf-binary", ".glb", is_inline=False),
    "png": FileType("image/png", ".preview.png"),
    "overlay": FileType("image/jpeg", ".overlay.jpg"),
    "csv": FileType("text/csv", ".csv", is_inline=False),
    "table": FileType("application/vnd.raybody.table+json", ".table.json"),
}


@dataclass(frozen=True)
class Result:
    row: Row
    picked: int
    photo: Photo
    body: BodyModel
    options: Options

    def response(self) -> Response:
        kind = self.options.format if self.row.people else "json"
        if kind == "all":
            return bundle(self._stem, {name: self._file(name) for name in FILE_TYPES}).response()
        return self._file(kind).response()

    def _file(self, kind: str) -> Download:
        one = FILE_TYPES[kind]
        return Download(self._stem + one.suffix, self._encoded(kind), one.media_type, one.is_inline)

    def _encoded(self, kind: str) -> bytes:
        units = self.options.units
        match kind:
            case "glb":
                return self._mesh().to_bytes("glb")
            case "png":
                tagged = with_tags(self._overlay, self.row.people, self.photo.size)
                preview = beside_studio_views(tagged, self._person, self.body, units)
                return encode_image(preview, "PNG")
            case "overlay":
                return encode_image(self._overlay, "JPEG")
            case "csv":
                shape = self._person.shape
                sizes = size_cells(shape, units) if shape.measurements else {}
                cells = {"path": self.row.path} | sizes | trust_cells(self._person)
                return to_csv(pd.DataFrame([cells]))
            case "table":
                return Table.of(self._person, self.options).model_dump_json().encode()
        return self.row.model_dump_json().encode()

    @property
    def _person(self) -> Person:
        return self.row.people[self.picked]

    @cached_property
    def _stem(self) -> str:
        stem = stem_of(self.row.path, "photo")
        return f"{stem}-person-{self.picked + 1}" if self.picked else stem

    @cached_property
    def _overlay(self) -> Pixels:
        others = [person for person in self.row.people if person is not self._person]
        return draw_overlay(self.photo, [self._person, *others], self.body)

    def _mesh(self) -> PlacedBody:
        person = self._person
        if person.transl is None:
            return PlacedBody.t_posed(self.body, person.shape)
        if self.options.frame == "upright":
            person = upright(person, self.body)
        return PlacedBody.posed(self.body, person)
