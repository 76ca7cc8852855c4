"""Our own small copy of a data set, to carry to a machine that cannot reach the original."""

import io
from concurrent.futures import ThreadPoolExecutor

import cv2
from PIL import Image

from raybody.datasets.annotations import (
    MAX_FILE_BYTES,
    AnnotatedPhoto,
    AnnotatedPhotos,
    MaskInPicture,
    reading,
)
from raybody.datasets.decoding import decode_mask, decode_photo, encode_mask
from raybody.io.storage import Folder

_LABELS = "packed-1.jsonl"  # the number is the format's version


def find(folder: Folder, files: set[str]) -> AnnotatedPhotos | None:
    if _LABELS not in files:
        return None
    with reading(folder.locate(_LABELS), "a list of packed photos"):
        lines = folder.read_within(_LABELS, MAX_FILE_BYTES).splitlines()
        return AnnotatedPhotos.of("packed", folder, map(AnnotatedPhoto.model_validate_json, lines))


def write(data: AnnotatedPhotos, out: Folder, longest_side: int, quality: int) -> None:
    """Photos keep their names and their labels' coordinates, so model labels fit both copies."""

    def pack(photo: AnnotatedPhoto) -> str:
        pixels, photo.size = decode_photo(data.folder, photo)
        for person in photo.people:
            if isinstance(person.mask, MaskInPicture):
                mask = decode_mask(data.folder, photo, person)
                person.mask = None if mask is None else encode_mask(mask > 0)
        if (shrink := longest_side / max(pixels.shape)) < 1:
            pixels = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", quality=quality, method=2)
        out.write(photo.name, file.getvalue())
        return photo.model_dump_json(exclude_defaults=True)

    with ThreadPoolExecutor() as pool:
        out.write(_LABELS, "\n".join(pool.map(pack, data)).encode())
