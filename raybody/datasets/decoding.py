"""The pixels and masks of annotated photos."""

import io

import cv2
import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image
from pycocotools import mask as coco_masks

from raybody.datasets.annotations import AnnotatedPerson, AnnotatedPhoto, MaskInPicture, RunLengths
from raybody.datasets.clips import parsing
from raybody.io.images import Pixels, load_photo
from raybody.io.storage import Folder

_VOC_OUTLINE = 255


def decode_photo(folder: Folder, photo: AnnotatedPhoto) -> tuple[Pixels, tuple[int, int]]:
    """The pixels, which may be a scaled or squashed copy, and the size that the labels have."""
    decoded = load_photo(folder.read(photo.name))
    return decoded.pixels, photo.size or decoded.size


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
                assert isinstance(polygons, list)
                width, height = photo.size or decode_photo(folder, photo)[1]
                drawn = [polygon for polygon in polygons if len(polygon) >= 6]
                encoded = coco_masks.merge(coco_masks.frPyObjects(drawn, height, width))
        return 255 * np.ascontiguousarray(coco_masks.decode(encoded))


def encode_mask(mask: Bool[np.ndarray, "height width"]) -> RunLengths:
    counts = coco_masks.encode(np.asfortranarray(mask, np.uint8))["counts"]
    return RunLengths(size=(mask.shape[0], mask.shape[1]), counts=counts.decode())


def _within_outline(indices: np.ndarray, index: int) -> UInt8[np.ndarray, "height width"]:
    """VOC draws a band over each edge. The true edge is taken to run along its middle."""
    inside = indices == index
    outside = ~inside & (indices != _VOC_OUTLINE)
    to_inside, to_outside = (
        cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)
        for region in (inside, outside)
    )
    return 255 * (to_inside < to_outside).view(np.uint8)
