"""What every data set's reader gives: clips of one person in one outfit."""

import math
import platform
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Float

from raybody.body.family import BodyFamily, Gender, TrueShape
from raybody.body.model import BETAS
from raybody.errors import ClipError, ImageError, RaybodyError, S3Error, StorageError
from raybody.geometry.camera import Camera
from raybody.io import images, videos
from raybody.io.images import Pixels
from raybody.io.storage import FileInfo, Folder, LocalFolder

DataSplit = Literal["train", "val", "test"]
OnFault = Callable[[str, str], None]  # a clip's name, and why it is skipped


@dataclass(frozen=True)
class StoredShape:
    """Betas as a file holds them. With no `body_id`, they are SMPL's for that gender."""

    betas: Float[np.ndarray, " betas"]
    gender: Gender | None
    body_id: str | None = None

    def __post_init__(self) -> None:
        if self.betas.shape != (BETAS,) or not np.isfinite(self.betas).all():
            raise ClipError(f"Its betas are not {BETAS} numbers.")

    def resolve(self, bodies: BodyFamily) -> TrueShape:
        return TrueShape(bodies.model_of(self.gender, self.body_id), self.betas)


@dataclass(frozen=True)
class TrueMotion:
    """In the camera frame of the pictures that the reader gives."""

    camera: Camera
    local_rotations: Float[np.ndarray, "frames 24 3 3"]
    joints: Float[np.ndarray, "frames 24 3"]


@dataclass(frozen=True)
class Recording:
    """A clip's labels, and a way to decode some of its frames, each with its number."""

    frame_count: int
    decode: Callable[[Iterable[int]], Iterator[tuple[int, Pixels]]]
    shape: StoredShape | None = None
    keypoints: Float[np.ndarray, "frames 17 3"] | None = None  # confidence 0 is "not given"
    motion: TrueMotion | None = None


@dataclass(frozen=True)
class Clip(ABC):
    """A video, or a single photo. It is small, because it travels to the workers."""

    folder: Folder
    file: FileInfo
    subject: str
    outfit: str
    split: DataSplit | None = field(default=None, kw_only=True)

    @abstractmethod
    def open(self) -> Recording: ...

    def _read_video(self) -> bytes:
        videos.check_size(self.file.size)
        return self.folder.read(self.file.name)


@dataclass(frozen=True)
class PlainClip(Clip):
    """A photo or video whose labels, if it has any, came with the listing."""

    shape: StoredShape | None = None
    keypoints: Float[np.ndarray, "1 17 3"] | None = None

    def open(self) -> Recording:
        if videos.has_video_extension(self.file.name):
            video = self._read_video()
            count = videos.count_frames(video)
            return Recording(count, lambda wanted: videos.decode_frames(video, wanted), self.shape)
        images.check_size(self.file.size)
        return Recording(1, self._decode_photo, self.shape, self.keypoints)

    def _decode_photo(self, wanted: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        return ((0, images.load_image(self.folder.read(self.file.name))) for _ in wanted)


@dataclass(frozen=True)
class DataSet:
    layout: str
    folder: Folder
    clips: list[Clip]
    left_out: dict[str, str] = field(default_factory=dict)  # by name, with the reason
    scanned_subjects: frozenset[str] = frozenset()  # whose betas were measured, and not fitted

    def split(self, name: DataSplit) -> list[Clip]:
        """A folder that is not divided into splits, or holds just one, is used whole."""
        is_divided = len({clip.split for clip in self.clips}) > 1
        return [clip for clip in self.clips if clip.split == name or not is_divided]


@dataclass(frozen=True)
class Sampling:
    """Which frames of a clip are used."""

    every: int = 1
    at_most: int | None = None

    def frames(self, count: int, rng: np.random.Generator | None = None) -> range:
        """With `rng`, a clip that `at_most` thins out shows other frames in each pass."""
        step = max(self.every, math.ceil(count / (self.at_most or count or 1)))
        return range(rng.integers(step) if rng and step > self.every else 0, count, step)


def skipping_faults(clip: Clip, on_fault: OnFault) -> AbstractContextManager[None]:
    return skipping_faults_of_file(clip.folder, clip.file.name, on_fault)


@contextmanager
def skipping_faults_of_file(folder: Folder, name: str, on_fault: OnFault) -> Iterator[None]:
    """An outage of S3, or a folder that this machine lacks, is not the file's fault."""
    try:
        yield
    except S3Error:
        raise
    except (ClipError, ImageError, StorageError) as error:
        if isinstance(folder, LocalFolder) and folder.is_empty():
            raise RaybodyError(
                f"{folder} is missing or empty on {platform.node()}. "
                "Give an s3:// prefix, or a folder that every node mounts."
            ) from error
        on_fault(name, str(error))


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Turns a library's complaint about a label file into a ClipError."""
    try:
        yield
    except StorageError, ClipError:
        raise
    except KeyError as error:
        raise ClipError(f"{name} has no field {error}.") from error
    except Exception as error:  # scipy and h5py raise many kinds
        raise ClipError(f"{name} is damaged or cut short: {error}".rstrip(".") + ".") from error


def spread_over(clips: Sequence[Clip], at_most: int | None) -> list[Clip]:
    count = min(at_most or len(clips), len(clips))
    return [clips[index * len(clips) // count] for index in range(count)]
