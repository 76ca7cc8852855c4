"""COCO's JSON (Lin et al., 2014): boxes, keypoints and masks."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, FiniteFloat, PositiveInt, field_validator

from raybody.datasets.annotations import (
    MAX_FILE_BYTES,
    AnnotatedPerson,
    AnnotatedPhoto,
    AnnotatedPhotos,
    Corners,
    Keypoints,
    RunLengths,
    reading,
)
from raybody.errors import AnnotationError
from raybody.geometry.skeletons import KEYPOINT_NAMES
from raybody.io.storage import Folder, open_file, open_folder

_TEST_SPLIT = re.compile(r"_((?:val|test)[-a-z]*\d{4})\.json$")  # as COCO names its files


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    split: str | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str = 1
    bbox: Corners  # x, y, width and height
    iscrowd: bool = False
    keypoints: Keypoints | None = None
    segmentation: RunLengths | list[list[FiniteFloat]] | None = None

    @field_validator("keypoints", "segmentation", mode="before")
    @classmethod
    def _empty_is_none(cls, value: Any) -> Any:
        return value or None

    @property
    def has_keypoints(self) -> bool:
        return self.keypoints is not None and any(self.keypoints[2::3])


class _Category(BaseModel):
    id: int | str
    name: str
    keypoints: list[str] = []


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = [_Category(id=1, name="person")]


def read_coco(location: str) -> AnnotatedPhotos:
    folder, name = open_file(location)
    with reading(folder.locate(name), "COCO's JSON"):
        coco = _File.model_validate(json.loads(folder.read_within(name, MAX_FILE_BYTES)))
        people = _person_categories(coco.categories)
        by_image = defaultdict(list)
        for annotation in coco.annotations:
            by_image[annotation.image_id].append(annotation)
        if unknown := by_image.keys() - {image.id for image in coco.images}:
            raise ValueError(f"An annotation names the image {unknown.pop()!r}, which it lacks")
    # COCO's own files list people without keypoints too. A file with none such was thinned out.
    lists_everyone = any(
        one.category_id in people and not one.has_keypoints for one in coco.annotations
    )
    split = _TEST_SPLIT.search(name.lower())
    root, names = _locate_photos(folder, name, (image.file_name for image in coco.images))
    photos = (
        _photo(image, file, split and split[1], by_image[image.id], people, lists_everyone)
        for image, file in zip(coco.images, names, strict=True)
    )
    return AnnotatedPhotos.of("COCO", root, photos)


def _person_categories(categories: list[_Category]) -> set[int | str]:
    people = [one for one in categories if one.name.casefold() == "person"]
    if not people:
        raise ValueError("It has no category called person")
    if any(one.keypoints and tuple(one.keypoints) != KEYPOINT_NAMES for one in people):
        raise ValueError(f"Its keypoints are not these, in this order: {', '.join(KEYPOINT_NAMES)}")
    return {one.id for one in people}


def _locate_photos(folder: Folder, file: str, names: Iterable[str]) -> tuple[Folder, list[str]]:
    """Beside the file, or as COCO has them: annotations/x_train2017.json with train2017/."""
    names = [name.replace("\\", "/") for name in names]
    above = open_folder(str(folder).rstrip("/").rpartition("/")[0] or "/")
    split = file.removesuffix(".json").rpartition("_")[2]
    places = [folder, folder / "images", above / split, above / "images" / split, above / "images"]
    some = names[:: len(names) // 8 + 1]
    for place in places:
        if any(map(place.exists, some)):
            return place, names
    raise AnnotationError(
        f"{folder.locate(file)} names photos that are not there"
        + "".join(f", such as {name}" for name in some[:1])
        + f". Put them in {folder} or {above / split}."
    )


def _photo(
    image: _Image,
    name: str,
    split: str | None,
    annotations: list[_Annotation],
    people: set[int | str],
    lists_everyone: bool,
) -> AnnotatedPhoto:
    photo = AnnotatedPhoto(
        name=name,
        size=(image.width, image.height) if image.width and image.height else None,
        split=image.split or split,
        lists_everyone=lists_everyone,
    )
    for one in annotations:
        x, y, width, height = one.bbox
        box = x, y, x + width, y + height
        if width <= 0 or height <= 0:
            continue
        if one.category_id not in people:
            photo.not_people.append(box)
        elif one.iscrowd:
            photo.unsure.append(box)
        else:
            keypoints = one.keypoints if one.has_keypoints else None
            photo.people.append(
                AnnotatedPerson(box=box, keypoints=keypoints, mask=one.segmentation)
            )
    return photo
