"""The file of `label --boxes`: COCO's JSON, or Parquet with an annotation in each row."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from raybody.datasets.annotations import MAX_FILE_BYTES, Corners, reading
from raybody.errors import AnnotationError
from raybody.io.storage import as_utf8, open_file
from raybody.pose.keypoint_files import coco_keypoints

_PATH_COLUMNS = ("path", "file_name", "imgname")
_CORNER_COLUMNS = ("x1", "y1", "x2", "y2")
_COLUMNS = (
    *_PATH_COLUMNS, *_CORNER_COLUMNS,
    "id", "annotation_id", "box", "bbox", "keypoints", "focal_length", "iscrowd",
)  # fmt: skip
_EXPECTED = {
    "box": "four numbers",
    "focal_length": "a number of pixels",
    "image_size": "its image's width and height",
    "is_crowd": "0 or 1",
}


class Annotation(BaseModel):
    """With a `fault`, only its id is known."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    id: str
    box: Corners | None = None
    keypoints: list[list[float]] | None = None
    focal_length: PositiveFloat | None = None
    image_size: tuple[PositiveFloat, PositiveFloat] | None = None  # which its pixels are those of
    is_crowd: bool = False
    fault: str | None = None


def read_annotations(
    location: str, notify: Callable[[str], None]
) -> Iterator[tuple[str, Annotation]]:
    """Each with the path of its image. One that is damaged costs only itself."""
    folder, name = open_file(location)
    data = folder.read_within(name, MAX_FILE_BYTES)
    try:
        with reading(location, "COCO's JSON, or a Parquet table of boxes"):
            read = _from_parquet if data.startswith(b"PAR1") else _from_coco
            yield from read(data, notify)
    except (pa.ArrowException, OSError) as error:
        raise AnnotationError(f"{location} is damaged. Save it again.") from error
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise AnnotationError(
            f"{location} is another kind of JSON. Give COCO's, with `annotations`, and with "
            "`images` that each have an `id` and a `file_name`."
        ) from error


def _from_coco(data: bytes, notify: Callable[[str], None]) -> Iterator[tuple[str, Annotation]]:
    coco = json.loads(data, object_hook=_without_segmentation)
    images: dict[str, dict[str, Any]] = {}
    for image in coco["images"]:
        first = images.setdefault(_text(image["id"]), image)
        if first["file_name"] != image["file_name"]:
            raise ValueError(f"Two of its images have the id {image['id']}. Give each its own")
    categories = {_text(one["id"]): one for one in coco.get("categories") or []}
    people, others = _person_categories(categories), Counter[str]()
    for number, fields in enumerate(coco["annotations"]):
        category = categories.get(_text(fields.get("category_id")))
        if category and category not in people:
            others[str(category.get("name"))] += 1
            continue
        image_id = _text(fields.get("image_id"))
        image = images.get(image_id, {"file_name": f"image_id {image_id}"})
        size = image.get("width"), image.get("height")
        fields["image_size"] = size if all(size) else None
        fields["focal_length"] = fields.get("focal_length") or image.get("focal_length")
        names = (category or next(iter(people), {})).get("keypoints") or ()
        yield _text(image["file_name"]), _annotation(fields, number, tuple(names))
    if others:
        commonest = others.most_common(1)[0][0]
        notify(f"Left out {others.total()} annotations that are not people, such as {commonest}.")


def _without_segmentation(fields: dict[str, Any]) -> dict[str, Any]:
    """Called as each object is parsed, since polygons would take most of the memory."""
    fields.pop("segmentation", None)
    return fields


def _person_categories(categories: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """A file's only category is taken for people, whatever it is called."""
    everything = list(categories.values())
    if len(everything) <= 1:
        return everything
    if people := [one for one in everything if str(one.get("name")).strip().lower() == "person"]:
        return people
    raise ValueError("None of its categories is called person. Rename the one that holds people")


def _from_parquet(data: bytes, notify: Callable[[str], None]) -> Iterator[tuple[str, Annotation]]:
    table = pq.ParquetFile(pa.BufferReader(data))
    spellings = {name.strip().lower(): name for name in table.schema_arrow.names}
    columns = {name: spellings[name] for name in _COLUMNS if name in spellings}
    path_column = next((name for name in _PATH_COLUMNS if name in columns), None)
    has_corners = columns.keys() >= set(_CORNER_COLUMNS)
    if not (path_column and (has_corners or columns.keys() & {"box", "bbox", "keypoints"})):
        raise ValueError(
            f"Its columns are {', '.join(spellings)}. Give `path`, and `box` (x1, y1, x2, y2), "
            "`bbox` (x, y, width, height) or `keypoints`"
        )
    if "bbox" in columns and not (has_corners or "box" in columns):
        notify("`bbox` is read as x, y, width and height. If it holds corners, call it `box`.")
    batches = table.iter_batches(columns=list(columns.values()))
    for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
        fields = {name: row[column] for name, column in columns.items() if _is_set(row[column])}
        if has_corners and fields.keys() & set(_CORNER_COLUMNS):
            fields.setdefault("box", [fields.get(name) for name in _CORNER_COLUMNS])
        if "annotation_id" in fields:
            fields["id"] = fields["annotation_id"]
        yield _text(fields.get(path_column, f"row {number}")), _annotation(fields, number, ())


def _annotation(fields: dict[str, Any], number: int, names: tuple[str, ...]) -> Annotation:
    """Without an id, it is known by its place in the file."""
    name = _text(fields.get("id", number))
    points, corners = fields.get("keypoints"), fields.get("box")
    try:
        annotation = Annotation(
            id=name,
            box=corners or fields.get("bbox") or None,
            keypoints=coco_keypoints(points, names, name).tolist() if points else None,
            focal_length=fields.get("focal_length"),
            image_size=fields.get("image_size"),
            is_crowd=fields.get("iscrowd") or False,
        )
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        return Annotation(id=name, fault=f"Its {field} is not {_EXPECTED[field]}. Correct it.")
    except (ValueError, TypeError, OverflowError) as error:
        return Annotation(id=name, fault=f"Cannot read its keypoints: {error}.")
    if annotation.box and not corners:
        x, y, width, height = annotation.box
        annotation.box = x, y, x + width, y + height
    if not (annotation.box or annotation.keypoints):
        return Annotation(id=name, fault="It has neither a box nor keypoints. Give one of them.")
    return annotation


def _is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _text(identifier: Any) -> str:
    """pandas turns whole numbers into floats where a column has gaps."""
    is_whole = isinstance(identifier, float) and identifier.is_integer()
    return as_utf8(str(int(identifier) if is_whole else identifier))
