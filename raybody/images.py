"""Image files and arrays to upright RGB pixels, and back."""

import io
import math
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from raybody.errors import ImageError

Pixels = UInt8[np.ndarray, "height width 3"]


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    focal_px: float | None = None  # from EXIF


ImageInput = str | os.PathLike[str] | bytes | np.ndarray | Photo

MAX_BYTES = 1 << 30
MAX_PIXELS = 250_000_000
SIGNATURE_BYTES = 32
_FILM_DIAGONAL_MM, _MIN_SENSOR_PIXELS = 43.27, 3000
_RESOLUTION_UNITS_MM = {2: 25.4, 3: 10.0, 4: 1.0}

# Pillow reads more, but some of those start other programs or match on next to nothing.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_EXTENSIONS = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".heic", ".heif", ".hif",
    ".avif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm",
)  # fmt: skip
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_TAGS_AT_BYTE_8 = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")

pillow_heif.register_heif_opener()
# Pillow's own limit refuses a 200 MP phone photo. _decode enforces ours.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def has_image_extension(name: str) -> bool:
    return name.lower().endswith(_EXTENSIONS)


def is_macos_sidecar(name: str) -> bool:
    return PurePosixPath(name).name.startswith("._")


def has_image_signature(head: bytes) -> bool:
    is_bmp = head.startswith(b"BM") and head[6:10] == bytes(4)
    return head.startswith(_SIGNATURES) or head[8:12] in _TAGS_AT_BYTE_8 or is_bmp


def check_size(size_bytes: int) -> None:
    if size_bytes == 0:
        raise ImageError("The file is empty.")
    if size_bytes > MAX_BYTES:
        raise ImageError(f"The file is over the limit of {MAX_BYTES >> 20} MiB. Save it smaller.")


def load_image(image: ImageInput) -> Pixels:
    return load_photo(image).pixels


def load_photo(image: ImageInput) -> Photo:
    if isinstance(image, Photo):
        return image
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise ImageError(
                f"Got a {image.dtype} array of shape {image.shape}. "
                "Give RGB uint8 of shape (height, width, 3)."
            )
        return Photo(np.ascontiguousarray(image))
    if isinstance(image, bytes | bytearray | memoryview):
        check_size(len(image))
        return _decode(bytes(image))
    if not isinstance(image, str | os.PathLike):
        raise ImageError(f"Got a {type(image).__name__}. Give a path, bytes or an RGB uint8 array.")
    try:
        check_size(Path(image).stat().st_size)
        return _decode(Path(image).read_bytes())
    except OSError as error:
        raise ImageError(f"Cannot read the file: {error.strerror}.") from error


def encode_image(pixels: np.ndarray, image_format: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, quality=92)
    return buffer.getvalue()


def _decode(data: bytes) -> Photo:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        focal_px = _focal_length(image)
        ImageOps.exif_transpose(image, in_place=True)
        return Photo(_to_rgb(image), focal_px)
    except UnidentifiedImageError as error:
        raise ImageError(
            "The file is not a readable JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF image."
        ) from error
    except Image.DecompressionBombError as error:
        raise ImageError(
            f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from error
    except Exception as error:  # each decoder has exception types of its own
        raise ImageError(f"The image is damaged or cut short: {error}".strip()) from error


def _focal_length(image: Image.Image) -> float | None:
    """In pixels, also if the photo was scaled down since. Values no lens has are ignored."""
    tags, diagonal = ExifTags.Base, math.hypot(*image.size)
    try:
        exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
        if equivalent_mm := exif.get(tags.FocalLengthIn35mmFilm):
            diagonals = float(equivalent_mm) / _FILM_DIAGONAL_MM
        else:
            unit_mm = _RESOLUTION_UNITS_MM[exif.get(tags.FocalPlaneResolutionUnit, 2)]
            recorded = math.hypot(exif[tags.ExifImageWidth], exif[tags.ExifImageHeight])
            sensor_mm = recorded * unit_mm / float(exif[tags.FocalPlaneXResolution])
            # Editors rewrite the size and leave the resolution, which gives an absurd sensor.
            diagonals = float(exif[tags.FocalLength]) / sensor_mm * (recorded > _MIN_SENSOR_PIXELS)
    except Exception:  # missing or malformed tags never spoil a photo
        return None
    return diagonals * diagonal if 0.2 < diagonals < 50 else None


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):
        # Pillow's conversion clips 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        # Cut-outs keep stray colours under their transparent parts.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
