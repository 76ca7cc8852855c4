"""Frames as a shape network sees them. Silhouettes come from the real front end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from jaxtyping import Float

from raybody.datasets.clips import OnFault
from raybody.detection.crops import Crop, Pyramid
from raybody.detection.front_end import FrontEnd
from raybody.geometry.rotations import unit
from raybody.geometry.skeletons import HIP_KEYPOINTS, KEYPOINTS, LIMB_KEYPOINTS, SHOULDER_KEYPOINTS
from raybody.io.images import Pixels
from raybody.runtime import Network, Runtime
from raybody.runtime.loading import loaded_once
from raybody.samples.sources import Source
from raybody.samples.stream import INPUTS, Samples
from raybody.samples.truth import Frame
from raybody.shape.image_features import DINOV2, image_features
from raybody.shape.inputs import SHAPE_INPUTS, crop_photo

_CHUNK = 96
_MAX_SHIFT = 0.08


@dataclass(frozen=True)
class ShapeSamples:
    source: Source
    architecture: str
    seed: int

    @property
    def block_size(self) -> float:
        return self.source.block_size

    def __call__(self, block: int, on_fault: OnFault) -> Iterator[Samples]:
        frames = self.source.frames((self.seed,), block, on_fault)
        return encode_frames(frames, self.architecture, np.random.default_rng([self.seed, block]))


def encode_frames(
    frames: Iterable[Frame], architecture: str, jitter: np.random.Generator | None = None
) -> Iterator[Samples]:
    """In chunks, so that a long video never fills the memory. Frames with nobody are dropped."""
    pairs = ((network_input(f.image, _keypoints(f), architecture, jitter), f.label) for f in frames)
    usable = ((inputs, label) for inputs, label in pairs if inputs and label)
    while chunk := list(islice(usable, _CHUNK)):
        columns = zip(*(inputs for inputs, _ in chunk), strict=True)
        yield dict(zip(INPUTS, map(np.stack, columns), strict=False)) | {
            "betas": np.array([label.betas for _, label in chunk], np.float32),
            "is_true": np.array([label.is_true for _, label in chunk], np.float32),
        }


def _keypoints(frame: Frame) -> Float[np.ndarray, "17 3"] | None:
    if frame.subject is None:
        return None
    points = frame.subject.points[KEYPOINTS] - 0.5
    return np.column_stack([np.nan_to_num(points), np.isfinite(points[:, 0])])


def network_input(
    image: Pixels,
    keypoints: Float[np.ndarray, "17 3"] | None,
    architecture: str,
    jitter: np.random.Generator | None = None,
) -> tuple[np.ndarray, ...] | None:
    """The data's own keypoints say where the person is. Without them, the front end looks."""
    photo, landmarks = Pyramid(image), None
    if keypoints is not None and not keypoints[:, 2].any():
        return None
    if keypoints is None or not keypoints[np.r_[SHOULDER_KEYPOINTS, HIP_KEYPOINTS], 2].all():
        if not (found := _front_end().main_person(photo)):
            return None
        landmarks = found[0].landmarks
        keypoints = np.insert(landmarks.keypoints, 2, 1, axis=1)
    if architecture == "resnet50":  # it needs no mask, so BlazePose is spared
        limbs = keypoints[LIMB_KEYPOINTS]
        shift = jitter.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2) if jitter else 0.0
        return (crop_photo(photo, limbs[limbs[:, 2] > 0, :2], shift),)
    landmarks = landmarks or _front_end().find_landmarks(photo, _rough_crop(keypoints, jitter))
    if architecture == "dinov2-linear":
        return (image_features(_dinov2(), photo, landmarks),)
    return SHAPE_INPUTS[architecture](photo, landmarks)


@loaded_once
def _front_end() -> FrontEnd:
    return FrontEnd(Runtime(threads=1))


@loaded_once
def _dinov2() -> Network:
    return DINOV2.load(Runtime(threads=1))


def _rough_crop(keypoints: Float[np.ndarray, "17 3"], jitter: np.random.Generator | None) -> Crop:
    points, given = keypoints[:, :2], keypoints[:, 2] > 0
    hips = points[HIP_KEYPOINTS].mean(axis=0)
    up = unit(points[SHOULDER_KEYPOINTS].mean(axis=0) - hips)
    radius = 1.12 * np.linalg.norm(points[given] - hips, axis=1).max() + 1
    centre_error, top_error = jitter.normal(0, [[0.03], [0.06]], (2, 2)) if jitter else (0, 0)
    return Crop(hips + radius * centre_error, hips + radius * (up + top_error))
