"""Opens COCO, Pascal VOC or LSP, and decodes their photos and masks."""

import io

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from pycocotools import mask as coco_masks

from raybody.datasets import lsp, voc
from raybody.datasets.annotations import (
    AnnotatedPerson,
    AnnotatedPhoto,
    AnnotatedPhotos,
    MaskInPicture,
    RunLengths,
)
from raybody.datasets.clips import parsing
from raybody.datasets.coco import read_coco
from raybody.errors import AnnotationError
from raybody.io.images import Pixels, is_macos_sidecar, load_photo
from raybody.io.storage import Folder, open_source

_VOC_OUTLINE = 255


def open_annotated(location: str) -> AnnotatedPhotos:
    if location.lower().endswith(".json"):
        return read_coco(location)
    folder = open_source(location)
    files = {file.name for file in folder.files() if not is_macos_sidecar(file.name)}
    for layout in (voc, lsp):
        if (photos := layout.find(folder, files)) is not None:
            return photos
    raise AnnotationError(
        f"{folder} holds no labels that raybody knows. Give COCO's JSON file itself, "
        f"or a folder of {voc.EXPECTED}, or of {lsp.EXPECTED}."
    )


def decode_photo(folder: Folder, photo: AnnotatedPhoto) -> tuple[Pixels, Float[np.ndarray, " 2"]]:
    """The pixels, and how many of them one unit of the labels spans, across and down."""
    decoded = load_photo(folder.read(photo.name))
    return decoded.pixels, np.divide(decoded.pixels.shape[1::-1], photo.size or decoded.size)


def decode_mask(
    folder: Folder, photo: AnnotatedPhoto, person: AnnotatedPerson
) -> UInt8[np.ndarray, "height width"] | None:
    """From 0 to 255. It covers the whole photo, at a scale of its own."""
    with parsing(f"A mask of {photo.name}"):
        match person.mask:
            case None:
                return None
            case MaskInPicture(name=name, index=index):
                indices = np.asarray(Image.open(io.BytesIO(folder.read(name)), formats=["PNG"]))
                return _within_outline(indices, index)
            case RunLengths(size=size, counts=str(counts)):
                encoded = {"size": list(size), "counts": counts}
            case RunLengths(size=size, counts=counts):
                encoded = coco_masks.frPyObjects({"size": list(size), "counts": counts}, *size)
            case polygons:
                assert photo.size is not None and isinstance(polygons, list)
                drawn = [polygon for polygon in polygons if len(polygon) >= 6]
                encoded = coco_masks.merge(coco_masks.frPyObjects(drawn, *photo.size[::-1]))
        return 255 * np.ascontiguousarray(coco_masks.decode(encoded))


def _within_outline(indices: np.ndarray, index: int) -> UInt8[np.ndarray, "height width"]:
    """VOC draws a band over each edge. The true edge is taken to run along its middle."""
    inside = indices == index
    outside = ~inside & (indices != _VOC_OUTLINE)
    to_inside, to_outside = (
        cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)
        for region in (inside, outside)
    )
    return 255 * (to_inside < to_outside).view(np.uint8)
