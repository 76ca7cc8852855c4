"""What the finder trains on: scenes at many scales, alone or four to a picture."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.datasets.clips import OnFault
from raybody.geometry.boxes import Box, area, clipped, size_of
from raybody.geometry.crops import Pyramid, inverse, scaling, transform
from raybody.samples.sources import Source
from raybody.samples.stream import Samples, stacked
from raybody.samples.truth import Frame

SIDE, MAX_BOXES = 288, 40
_PICTURES_PER_FRAME = 2
_MOSAIC = 0.45
_LEAST_SHARE_IN_VIEW, _SMALLEST_PX = 0.3, 11
_WHOLE = np.array([0, 0, SIDE, SIDE])


@dataclass(frozen=True)
class SceneSamples:
    source: Source
    seed: int

    @property
    def block_size(self) -> float:
        return _PICTURES_PER_FRAME * self.source.block_size

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        rng, rows = np.random.default_rng([self.seed, block]), []
        recent = deque[Frame](maxlen=24)
        for frame in self.source.frames((self.seed,), block, on_fault):
            recent.append(frame)
            for _ in range(_PICTURES_PER_FRAME):
                others = [recent[index] for index in rng.integers(len(recent), size=3)]
                panes = _quarters(rng) if rng.random() < _MOSAIC else [_WHOLE]
                pairs = zip([frame, *others], panes, strict=False)
                rows.append(
                    _picture([(one, pane, _placing(one, pane, rng)) for one, pane in pairs])
                )
        if rows:
            yield stacked(rows)


def plain_scenes(frames: Iterable[Frame]) -> Samples:
    return stacked([_picture([(one, _WHOLE, scaling(one.bounds.max() / SIDE))]) for one in frames])


def _quarters(rng: np.random.Generator) -> list[Box]:
    x, y = rng.integers(SIDE // 4, 3 * SIDE // 4, 2)
    return list(
        rng.permutation([(0, 0, x, y), (x, 0, SIDE, y), (0, y, x, SIDE), (x, y, SIDE, SIDE)])
    )


def _placing(frame: Frame, pane: Box, rng: np.random.Generator) -> Float[np.ndarray, "3 3"]:
    """`image_from_pane`. The photo fills the pane if it can, and else lies anywhere inside it."""
    size = size_of(pane)
    longest = 1.15 * np.sqrt(size.max() * SIDE) * np.exp(rng.uniform(-0.45, 0.5))
    scales = frame.bounds.max() / longest * np.exp(rng.normal(0, 0.04, 2))
    corner = rng.random(2) * (frame.bounds[2:] - scales * size)
    if rng.random() < 0.5:
        corner[0] += scales[0] * size[0]
        scales[0] *= -1
    return scaling(scales, corner)


def _picture(parts: list[tuple[Frame, Box, Float[np.ndarray, "3 3"]]]) -> Samples:
    pixels, people, unsure = np.empty((SIDE, SIDE, 3), np.uint8), [], []
    for frame, pane, image_from_pane in parts:
        left, top, right, bottom = pane.tolist()
        pixels[top:bottom, left:right] = Pyramid(frame.image).crop(
            image_from_pane, (right - left, bottom - top)
        )
        picture_from_image = scaling(1, pane[:2]) @ inverse(image_from_pane)
        whole, regions = (
            np.sort(transform(picture_from_image, boxes.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)
            for boxes in (frame.people, frame.unsure)
        )
        seen = clipped(whole, pane)
        is_clear = area(seen) > _LEAST_SHARE_IN_VIEW * area(whole)
        is_clear &= size_of(seen).max(axis=1) > _SMALLEST_PX
        people.append(seen[is_clear])
        unsure += [clipped(regions, pane), seen[~is_clear]]
    found, vague = np.concatenate(people), np.concatenate(unsure)
    vague = np.concatenate([vague[area(vague) > 0], found[MAX_BOXES:]])
    return {"inputs": pixels, "boxes": _padded(found), "unsure": _padded(vague)}


def _padded(boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "40 4"]:
    """With empty boxes."""
    padded = np.zeros((MAX_BOXES, 4), np.float32)
    padded[: len(boxes)] = boxes[:MAX_BOXES]
    return padded
