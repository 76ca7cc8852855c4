"""Model-labelled masks and boxes, which fill the gaps in a data set's own labels."""

import gzip
from typing import Literal, Self

from pydantic import BaseModel

from raybody.datasets.annotations import (
    MAX_FILE_BYTES,
    AnnotatedPerson,
    AnnotatedPhoto,
    Corners,
    RunLengths,
    reading,
)
from raybody.io.storage import open_file


class PhotoLabels(BaseModel):
    masks: dict[int, RunLengths] = {}  # by the person's place in the photo's own labels
    missing: list[Corners] | None = None  # people whom those leave out, if a model has looked
    unsure: list[Corners] = []


class ModelLabels(BaseModel):
    format_version: Literal[1] = 1
    labelled_by: dict[str, str] = {}
    photos: dict[str, PhotoLabels] = {}  # by the file's name, without its folders

    @classmethod
    def open(cls, location: str) -> Self:
        folder, name = open_file(location)
        data = folder.read_within(name, MAX_FILE_BYTES)
        with reading(folder.locate(name), "a file of model labels"):
            try:
                return cls.model_validate_json(gzip.decompress(data))
            except (OSError, EOFError) as error:
                raise ValueError(error) from error

    def to_bytes(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), mtime=0)

    def added_to(self, photo: AnnotatedPhoto) -> AnnotatedPhoto:
        if (labels := self.photos.get(photo.base_name)) is None:
            return photo
        photo = photo.model_copy(deep=True)
        for number, person in enumerate(photo.people):
            person.mask = person.mask or labels.masks.get(number)
        if labels.missing is not None and not photo.lists_everyone:
            photo.people += [AnnotatedPerson(box=box) for box in labels.missing]
            photo.unsure += labels.unsure
            photo.lists_everyone = True
        return photo
