"""Pascal VOC (Everingham et al., 2010): a box for everyone, and masks for a few."""

import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from raybody.datasets.annotations import (
    AnnotatedPerson,
    AnnotatedPhoto,
    AnnotatedPhotos,
    Corners,
    MaskInPicture,
    reading,
)
from raybody.io.storage import Folder

EXPECTED = "Pascal VOC: Annotations/ with JPEGImages/"

_MAX_FILE_BYTES = 16 << 20
_LABEL_FILE = re.compile(r"(.*/)?Annotations/([^/]+)\.xml")


def find(folder: Folder, files: set[str]) -> AnnotatedPhotos | None:
    def read(match: re.Match[str]) -> AnnotatedPhoto:
        root, stem = match[1] or "", match[2]
        masks = f"{root}SegmentationObject/{stem}.png"
        with reading(folder.locate(match[0]), "Pascal VOC's XML"):
            labels = ElementTree.fromstring(folder.read_within(match[0], _MAX_FILE_BYTES))
            return _photo(f"{root}JPEGImages/{stem}.jpg", labels, masks if masks in files else None)

    matches = [match for name in sorted(files) if (match := _LABEL_FILE.fullmatch(name))]
    with ThreadPoolExecutor(16) as pool:
        photos = list(pool.map(read, matches))
    return AnnotatedPhotos.of("Pascal VOC", folder, photos) if photos else None


def _photo(name: str, labels: ElementTree.Element, masks: str | None) -> AnnotatedPhoto:
    photo = AnnotatedPhoto(name=name, lists_everyone=True)
    for number, thing in enumerate(labels.findall("object"), start=1):
        if _text(thing, "name").casefold() != "person":
            photo.not_people.append(_box(thing))
        elif thing.findtext("difficult", "").strip() == "1":
            photo.unsure.append(_box(thing))
        else:
            mask = MaskInPicture(name=masks, index=number) if masks else None
            photo.people.append(AnnotatedPerson(box=_box(thing), mask=mask))
            photo.not_people += map(_box, thing.findall("part"))
    return AnnotatedPhoto.model_validate(vars(photo))


def _box(thing: ElementTree.Element) -> Corners:
    """VOC counts pixels from 1, and includes the last."""
    left, top, right, bottom = (
        float(_text(thing, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")
    )
    if right < left or bottom < top:
        raise ValueError("A box ends before it starts")
    return left - 1, top - 1, right, bottom


def _text(thing: ElementTree.Element, path: str) -> str:
    if not (text := thing.findtext(path, "").strip()):
        raise ValueError(f"An object has no {path}")
    return text
