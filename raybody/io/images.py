"""Image files and arrays to upright RGB pixels, and back."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import pillow_heif
from jaxtyping import UInt8
from PIL import ExifTags, Image, UnidentifiedImageError

from raybody.errors import ImageError, ImageSizeError
from raybody.geometry.crops import Pyramid
from raybody.io.lenses import focal_length_px

Pixels = UInt8[np.ndarray, "height width 3"]


@dataclass(frozen=True)
class Photo:
    pixels: Pixels  # of a large photo, fewer than it has
    size: tuple[int, int]  # its full width and height
    focal_px: float | None = None  # from EXIF, in full-size pixels

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid(self.pixels, self.size)


ImageInput = str | os.PathLike[str] | bytes | np.ndarray | Image.Image | Photo

MAX_BYTES = 1 << 30
MAX_PIXELS = 250_000_000
SIGNATURE_BYTES = 32
_ENOUGH_PIXELS = 700_000  # the networks look at 0.2 megapixels, and at people 256 pixels tall
_LARGE_PIXELS, _ONE_LARGE_DECODE = 30_000_000, threading.Lock()  # each needs up to 2 GB
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = [_TURNS[orientation] for orientation in (5, 6, 7, 8)]
_THUMBNAIL_SIDE = 512

# Pillow reads more, but some of those start other programs or match on next to nothing.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM")
_EXTENSIONS = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".heic", ".heif", ".hif",
    ".avif", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm",
)  # fmt: skip
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
_TAGS_AT_BYTE_8 = (b"WEBP", b"heic", b"heix", b"mif1", b"avif")

pillow_heif.register_heif_opener()
# Pillow's own limit refuses a 200 MP phone photo. _photo_of enforces ours.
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
        raise ImageSizeError(
            f"The file is over the limit of {MAX_BYTES >> 20} MiB. Save it smaller."
        )


def load_image(image: ImageInput) -> Pixels:
    """At full size."""
    return load_photo(image, enough_pixels=MAX_PIXELS).pixels


def load_photo(image: ImageInput, enough_pixels: int = _ENOUGH_PIXELS) -> Photo:
    """Halved as often as leaves `enough_pixels`, which a JPEG's decoder does far faster."""
    if isinstance(image, Photo):
        return image
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise ImageError(
                f"Got a {image.dtype} array of shape {image.shape}. "
                "Give RGB uint8 of shape (height, width, 3)."
            )
        size = image.shape[1], image.shape[0]
        if (factor := _reduction(size, enough_pixels)) > 1:
            image = np.asarray(Image.fromarray(image).reduce(factor))
        return Photo(np.ascontiguousarray(image), size)
    if isinstance(image, Image.Image):
        with _explained():
            return _photo_of(image, enough_pixels, may_draft=False)
    if isinstance(image, bytes | bytearray | memoryview):
        check_size(len(image))
        return _decode(bytes(image), enough_pixels)
    if not isinstance(image, str | os.PathLike):
        raise ImageError(
            f"Got a {type(image).__name__}. Give a path, bytes, a PIL image or an RGB uint8 array."
        )
    try:
        check_size(Path(image).stat().st_size)
        return _decode(Path(image).read_bytes(), enough_pixels)
    except OSError as error:
        raise ImageError(f"Cannot read the file: {error.strerror}.") from error


def encode_image(pixels: np.ndarray, image_format: str) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, quality=92)
    return buffer.getvalue()


def _decode(data: bytes, enough_pixels: int) -> Photo:
    with _explained():
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        return _photo_of(image, enough_pixels, may_draft=True)


def _photo_of(image: Image.Image, enough_pixels: int, may_draft: bool) -> Photo:
    """A draft shrinks `image` itself, so it is not for the caller's own."""
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise ImageError("The image has no pixels.")
    if _is_thumbnail(image):
        raise ImageError(
            "The file is camera RAW, or another TIFF that starts with a thumbnail. "
            "Export it as a JPEG."
        )
    focal_px, size = focal_length_px(image), image.size
    factor = _reduction(size, enough_pixels)
    if may_draft:
        image.draft(None, (size[0] // factor, size[1] // factor))
    with _ONE_LARGE_DECODE if image.width * image.height > _LARGE_PIXELS else nullcontext():
        image.load()
        turn = _turn_upright(image)
        small = _to_rgb(image, max(image.width * factor // size[0], 1))
    size = size[::-1] if turn in _QUARTER_TURNS else size
    return Photo(np.asarray(small if turn is None else small.transpose(turn)), size, focal_px)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ImageError:
        raise
    except UnidentifiedImageError as error:
        raise ImageError(
            "The file is not a readable JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF image."
        ) from error
    except Image.DecompressionBombError as error:
        raise ImageSizeError(
            f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from error
    except Exception as error:  # each decoder has exception types of its own
        raise ImageError(f"The image is damaged or cut short: {error}".strip()) from error


def _reduction(size: tuple[int, int], enough_pixels: int) -> int:
    most = min(math.sqrt(size[0] * size[1] / enough_pixels), min(size) / 256)
    return 2 ** int(math.log2(max(most, 1)))


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    """Not Pillow's exif_transpose, which writes the tags again and fails on a mistyped one."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # malformed tags never spoil a photo
        return None


def _is_thumbnail(image: Image.Image) -> bool:
    """Cameras' RAW files are TIFFs that start with one, and keep the photo in a sub-directory."""
    if image.format != "TIFF":
        return False
    tags = image.getexif()
    is_marked_reduced = tags.get(ExifTags.Base.NewSubfileType, 0) & 1
    has_more = ExifTags.Base.SubIFDs in tags
    return bool(is_marked_reduced) or (has_more and max(image.size) <= _THUMBNAIL_SIDE)


def _to_rgb(image: Image.Image, reduction: int) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion clips deep grey to white. Such files seldom use their whole range.
        grey = np.asarray(image, np.float32)
        image = Image.fromarray(cv2.convertScaleAbs(grey, alpha=255 / _white_of(grey)))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image = image.reduce(reduction) if reduction > 1 else image
    if mode == "RGB":
        return image
    # Cut-outs keep stray colours under their transparent parts.
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _white_of(grey: np.ndarray) -> float:
    brightest = float(np.nanmax(grey))
    return next((white for white in (1, 255, 1023, 4095, 65535) if brightest <= white), brightest)
