"""Frames as a shape network sees them, through the same stages as in prediction."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np

from raybody.datasets.clips import OnFault
from raybody.geometry.boxes import clipped
from raybody.geometry.crops import Pyramid
from raybody.perception.front_end import FrontEnd, Size
from raybody.runtime import Runtime
from raybody.runtime.loading import loaded_once
from raybody.samples.augmentation import as_found
from raybody.samples.sources import Source
from raybody.samples.stream import INPUTS, Samples
from raybody.samples.truth import Frame
from raybody.shape.inputs import SHAPE_INPUTS
from raybody.weights import Weights

_CHUNK = 96
_SHARE_SEEN_BY_LARGE = 0.5  # one shape network serves behind both person networks


@dataclass(frozen=True)
class ShapeEncoder:
    architecture: str
    behind: Weights  # whose finder and person networks look at the frames

    @classmethod
    def of(cls, weights: Weights) -> "ShapeEncoder":
        return cls(weights.architecture("shape"), weights)

    def inputs(
        self, frame: Frame, jitter: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...] | None:
        """The data's own box says where the person is. Without one, the finder looks."""
        front_end, photo = _front_end(self.behind), Pyramid(frame.image)
        size: Size = "small" if jitter and jitter.random() > _SHARE_SEEN_BY_LARGE else "large"
        if frame.subject is None:
            people = front_end.main_person([photo], size)[0].people
        else:
            box = as_found(frame.subject.box, jitter, 0.02) if jitter else frame.subject.box
            [people] = front_end.sightings([photo], [clipped(box, photo.bounds)[None]], size)
        return SHAPE_INPUTS[self.architecture](people[0]) if people else None

    def samples(
        self, frames: Iterable[Frame], jitter: np.random.Generator | None = None
    ) -> Iterator[Samples]:
        """In chunks, so that a long video never fills the memory. Empty frames are dropped."""
        pairs = ((self.inputs(frame, jitter), frame.label) for frame in frames)
        usable = ((inputs, label) for inputs, label in pairs if inputs and label)
        for chunk in batched(usable, _CHUNK, strict=False):
            columns = zip(*(inputs for inputs, _ in chunk), strict=True)
            yield dict(zip(INPUTS, map(np.stack, columns), strict=False)) | {
                "betas": np.array([label.betas for _, label in chunk], np.float32),
                "is_true": np.array([label.is_true for _, label in chunk], np.float32),
            }


@dataclass(frozen=True)
class ShapeSamples:
    source: Source
    encoder: ShapeEncoder
    seed: int

    @property
    def block_size(self) -> float:
        return self.source.block_size

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        frames = self.source.frames((self.seed,), block, on_fault)
        return self.encoder.samples(frames, np.random.default_rng([self.seed, block]))


@loaded_once
def _front_end(weights: Weights) -> FrontEnd:
    return FrontEnd(weights, Runtime(threads=1))
