"""A photo's focal length from its EXIF, which editors keep when they crop or scale it."""

import math

from PIL import ExifTags, Image

Size = tuple[int, int]

_FILM_DIAGONAL_MM, _MIN_SENSOR_PIXELS = 43.27, 3000
_RESOLUTION_UNITS_MM = {2: 25.4, 3: 10.0, 4: 1.0}
_CAMERA_ASPECTS = (1, 5 / 4, 4 / 3, 3 / 2, 16 / 9)
_ASPECT_TOLERANCE = 0.02  # cameras and RAW converters trim a few pixels


def focal_length_px(image: Image.Image) -> float | None:
    """None where it cannot be told, or is one that no lens has."""
    tags = ExifTags.Base
    try:
        exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
        recorded = exif.get(tags.ExifImageWidth), exif.get(tags.ExifImageHeight)
        width, height = map(int, recorded) if all(recorded) else image.size  # type: ignore[arg-type]
        diagonal = math.hypot(width, height)
        if equivalent_mm := exif.get(tags.FocalLengthIn35mmFilm):
            # It describes the whole frame, and some editors record their crop's size as that.
            if not any(_has_aspect((width, height), aspect) for aspect in _CAMERA_ASPECTS):
                return None
            focal_px = float(equivalent_mm) / _FILM_DIAGONAL_MM * diagonal
        elif all(recorded) and diagonal > _MIN_SENSOR_PIXELS:  # if less, an editor scaled it down
            unit_mm = _RESOLUTION_UNITS_MM[exif.get(tags.FocalPlaneResolutionUnit, 2)]
            focal_px = float(exif[tags.FocalLength] * exif[tags.FocalPlaneXResolution]) / unit_mm
        else:
            return None
    except Exception:  # missing or malformed tags never spoil a photo
        return None
    scale = _scale_since((width, height), image.size)
    return scale * focal_px if scale and 0.2 < focal_px / diagonal < 50 else None


def _scale_since(recorded: Size, size: Size) -> float | None:
    """A crop keeps the focal length, and scaling changes it. Either may also turn the photo."""
    for width, height in (recorded, recorded[::-1]):
        if min(width - size[0], height - size[1]) == 0:  # it fits inside, and one side is whole
            return 1.0
    # A crop of the very same proportions looks like this too, but is far rarer.
    if _has_aspect(size, max(recorded) / min(recorded)):
        return math.hypot(*size) / math.hypot(*recorded)
    return None


def _has_aspect(size: Size, aspect: float) -> bool:
    return math.isclose(max(size) / min(size), aspect, rel_tol=_ASPECT_TOLERANCE)
