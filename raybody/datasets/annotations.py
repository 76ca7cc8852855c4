"""What COCO, Pascal VOC and LSP say about their photos, in one form."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Self

import pyarrow as pa
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from raybody.errors import AnnotationError
from raybody.io.storage import Folder

UNLABELLED, HIDDEN, VISIBLE = 0, 1, 2  # COCO's flags
MAX_FILE_BYTES = 2 << 30
_HELD_OUT_ONE_IN, _EMPTY_HELD_OUT_ONE_IN = 32, 16

Corners = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Keypoints = Annotated[list[FiniteFloat], Field(min_length=17 * 3, max_length=17 * 3)]


class RunLengths(BaseModel):
    """COCO's encoding of a mask. It covers the whole photo, at any scale."""

    size: tuple[PositiveInt, PositiveInt]
    counts: str | list[int]


class MaskInPicture(BaseModel):
    """The pixels of a palette image that have this index."""

    name: str
    index: int


class AnnotatedPerson(BaseModel):
    box: Corners
    keypoints: Keypoints | None = None  # x, y and a flag for each of COCO's 17
    tells_hidden: bool = True  # otherwise VISIBLE only means labelled
    tells_face: bool = True  # otherwise the face's keypoints were never asked for
    mask: RunLengths | MaskInPicture | list[list[FiniteFloat]] | None = None  # or polygons


class AnnotatedPhoto(BaseModel):
    name: str
    size: tuple[PositiveInt, PositiveInt] | None = None  # of the labels; the file may be scaled
    split: str | None = None
    people: list[AnnotatedPerson] = []
    unsure: list[Corners] = []  # crowds and the like: neither people to find, nor background
    not_people: list[Corners] = []  # animals, things, and lone heads, hands and feet
    lists_everyone: bool = False

    @property
    def is_for_testing(self) -> bool:
        return (self.split or "").startswith(("val", "test"))

    @property
    def is_held_out(self) -> bool:
        """By the file's own name, so that every run validates on the same photos."""
        one_in = _HELD_OUT_ONE_IN if self.people else _EMPTY_HELD_OUT_ONE_IN
        return zlib.crc32(self.base_name.encode()) % one_in == 0

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]


@dataclass(frozen=True)
class AnnotatedPhotos:
    """Kept as JSON in one array, which reaches Ray's workers without being copied or parsed."""

    layout: str
    folder: Folder
    packed: pa.LargeStringArray

    @classmethod
    def of(cls, layout: str, folder: Folder, photos: Iterable[AnnotatedPhoto]) -> Self:
        texts = [photo.model_dump_json(exclude_defaults=True) for photo in photos]
        return cls(layout, folder, pa.array(texts, pa.large_string()))

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, index: int) -> AnnotatedPhoto:
        return AnnotatedPhoto.model_validate_json(self.packed[index].as_py())

    def __iter__(self) -> Iterator[AnnotatedPhoto]:
        return map(self.__getitem__, range(len(self)))

    def where(self, is_kept: Callable[[AnnotatedPhoto], bool]) -> Self:
        return self.of(self.layout, self.folder, filter(is_kept, self))


@contextmanager
def reading(file: str, expected: str) -> Iterator[None]:
    """One message for a bad annotation file, which names it and the cause."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = f"{place}: {first['msg']}" if place else first["msg"]
        raise AnnotationError(f"{file} is not {expected}. {cause}.") from error
    except (ValueError, SyntaxError) as error:
        raise AnnotationError(f"{file} is not {expected}. {str(error).rstrip('.')}.") from error
