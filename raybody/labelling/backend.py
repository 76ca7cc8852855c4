"""What makes a job's rows: models in each worker, or a server (endpoint.py)."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from raybody import cluster
from raybody.conversion.records import Conversion
from raybody.io.downloads import dinov2_checkpoint
from raybody.io.images import Photo, load_photo
from raybody.labelling.subjects import Subject
from raybody.perception.given_people import NOTHING_GIVEN, Given
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import People, Reconstructor, model_id
from raybody.records.person import Row, SubjectRow
from raybody.runtime import GPU_SHARE, Runtime
from raybody.shape.estimator import Quality, uses_image_features
from raybody.shape.image_features import dinov2_onnx
from raybody.shape.known import Known
from raybody.weights import Weights

_MAX_ACTORS = 512  # for an autoscaler, which has limits of its own


@dataclass(frozen=True)
class Actors:
    device: str
    at_first: int
    at_most: int
    cpus_each: float = 0
    gpus_each: float = 0


class RowMaker(Protocol):
    @property
    def images_at_once(self) -> int: ...

    def predict_row(self, path: str, image: Any, *, given: Given = NOTHING_GIVEN) -> Row: ...

    def fuse_row(
        self, subject: str, images: Iterable[tuple[str, Any]], known: Known
    ) -> SubjectRow: ...


class Backend(Protocol):
    @property
    def model_id(self) -> str: ...

    @property
    def body_model(self) -> str: ...

    @property
    def quality(self) -> str: ...

    def check(self, subjects: list[Subject]) -> None:
        """Fails on the driver, for what would otherwise fail in every worker."""

    def actors(
        self, resources: cluster.Cluster, device: cluster.Device, most: int | None
    ) -> Actors: ...

    def pretrained_files(self, device: str) -> list[Path]:
        """Those that a worker needs in its cache."""

    def start(self, device: str) -> RowMaker: ...

    def device_and_precision(self, device: str) -> str:
        """What makes the rows of a worker that was started on `device`."""

    @staticmethod
    def prepare_image(data: bytes) -> Photo | bytes:
        """For `predict_row`. It runs ahead of the models, perhaps on another node."""

    @staticmethod
    def prepare_view(data: bytes) -> Photo | bytes:
        """The same for `fuse_row`."""


@dataclass(frozen=True)
class OwnModels:
    weights: Weights
    people: People
    pose_method: PoseMethod
    quality: Quality
    conversion: Conversion
    masks: bool = False

    @property
    def model_id(self) -> str:
        return self.conversion.model_id(model_id(self.weights))

    @property
    def body_model(self) -> str:
        return self.conversion.target.id

    def check(self, subjects: list[Subject]) -> None:
        if uses_image_features(self.weights, self.quality):
            self.weights.load("image", Runtime())
        self.pretrained_files("cpu")

    def actors(
        self, resources: cluster.Cluster, device: cluster.Device, most: int | None
    ) -> Actors:
        on_gpus = resources.uses_gpus(device)
        room = max(int(resources.gpus / GPU_SHARE if on_gpus else resources.cpus), 1)
        most = (most or _MAX_ACTORS) if resources.can_grow else min(most or room, room)
        if on_gpus:  # these leave the CPUs to their decoders
            return Actors("cuda", min(most, room), most, gpus_each=GPU_SHARE)
        return Actors("cpu", min(most, room), most, cpus_each=1)

    def pretrained_files(self, device: str) -> list[Path]:
        if not uses_image_features(self.weights, self.quality):
            return []
        return [dinov2_onnx() if device == "cpu" else dinov2_checkpoint()]

    def start(self, device: str) -> Reconstructor:
        return Reconstructor(
            self.people, weights=self.weights, body=self.conversion, device=device, threads=1,
            pose_method=self.pose_method, quality=self.quality, masks=self.masks,
        )  # fmt: skip

    def device_and_precision(self, device: str) -> str:
        return Runtime(device).device_and_precision

    @staticmethod
    def prepare_image(data: bytes) -> Photo:
        return load_photo(data)

    @staticmethod
    def prepare_view(data: bytes) -> Photo:
        return load_photo(data)
