"""What stands behind a rendered person: crops of the user's photos, or random shapes."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from raybody.errors import BrokenLinkError, ImageError, StorageError
from raybody.io.images import Pixels, has_image_extension, is_macos_sidecar, load_image
from raybody.io.storage import Folder, open_source

_KEPT_SIDE = 512


@dataclass(frozen=True)
class Backgrounds:
    folder: Folder | None = None
    names: tuple[str, ...] = ()

    @classmethod
    def open(cls, location: str | None) -> "Backgrounds":
        if location is None:
            return cls()
        folder = open_source(location)
        names = (file.name for file in folder.files())
        photos = sorted(n for n in names if has_image_extension(n) and not is_macos_sidecar(n))
        if not photos:
            raise StorageError(f"There are no images in {folder} to use as backgrounds.")
        return cls(folder, tuple(photos))

    def sample(self, rng: np.random.Generator, width_height: tuple[int, int]) -> Pixels:
        photo = None
        if self.folder is not None and rng.random() < 0.85:
            photo = _photo(self.folder, self.names[rng.integers(len(self.names))])
        if photo is None:
            return _random_shapes(rng, width_height)
        height, width = np.ceil(np.multiply(photo.shape[:2], rng.uniform(0.5, 1))).astype(int)
        top, left = rng.integers(np.subtract(photo.shape[:2], (height, width)) + 1)
        return cv2.resize(photo[top : top + height, left : left + width], width_height)


@lru_cache(maxsize=256)
def _photo(folder: Folder, name: str) -> Pixels | None:
    try:
        photo = load_image(folder.read(name))
    except ImageError, BrokenLinkError:
        return None  # one damaged background is not worth a training run
    return cv2.resize(photo, (_KEPT_SIDE, _KEPT_SIDE), interpolation=cv2.INTER_AREA)


def _random_shapes(rng: np.random.Generator, width_height: tuple[int, int]) -> Pixels:
    def colours(*shape: int) -> np.ndarray:
        return (rng.uniform(40, 220, (*shape, 1)) + rng.normal(0, 25, (*shape, 3))).clip(0, 255)

    image = cv2.resize(colours(3, 3).astype(np.uint8), width_height)
    count = int(rng.integers(3, 25))
    starts = rng.random((count, 2))
    ends = np.stack([starts, rng.normal(starts, 0.2)], axis=1) * width_height
    widths = rng.integers(1, 8, count) * (rng.random(count) < 0.4)
    columns = ends.astype(int).tolist(), colours(count).tolist(), widths.tolist()
    for (start, end), colour, width in zip(*columns, strict=True):
        if width:
            cv2.line(image, start, end, colour, width)
        else:
            cv2.rectangle(image, start, end, colour, cv2.FILLED)
    return cv2.blur(image, (int(rng.integers(1, 6)),) * 2)
