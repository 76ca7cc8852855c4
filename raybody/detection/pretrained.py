"""The front end's networks: fetched from their makers, pinned, converted once and cached."""

import hashlib
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from raybody import assets
from raybody.errors import WeightsError
from raybody.io.downloads import OFFLINE_FIX, cache_folder, cached, hub_checkpoint
from raybody.runtime import Network, Runtime, openvino_network
from raybody.runtime.onnx_export import export_onnx

if TYPE_CHECKING:
    import torch

# Part of the names of the converted files. Raise it when a conversion changes.
_CONVERSION_VERSION = 5

_DETR_REPOSITORY = "facebook/detr-resnet-50"
_DETR_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
# The last release that holds the models. It is only unzipped, so one platform serves everyone.
_MEDIAPIPE_WHEEL = (
    "mediapipe==0.10.21", "--platform=manylinux_2_28_x86_64", "--python-version=3.11",
    "--only-binary=:all:", "--no-deps",
)  # fmt: skip
_MEDIAPIPE_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"


@dataclass(frozen=True)
class Pretrained:
    name: str
    checkpoint: Callable[[], Path]  # downloads it
    build: "Callable[[Path], torch.nn.Module]"
    export: "Callable[[torch.nn.Module], bytes]"

    def module(self) -> "torch.nn.Module":
        return self.build(self.checkpoint())

    @property
    def file_name(self) -> str:
        return f"{self.name}-v{_CONVERSION_VERSION}.onnx"

    def onnx_path(self) -> Path:
        return cached(self.file_name, self._converted)

    def _converted(self) -> bytes:
        from raybody.detection.quantize import quantize

        exported = self.export(module := self.module())
        ranges = json.loads(assets.INT8_RANGES.read_text()).get(self.name)
        return quantize(exported, module, ranges) if ranges else exported

    def load(self, runtime: Runtime) -> Network:
        try:
            return runtime.load(self.onnx_path, self.module)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[-1]
            raise WeightsError(
                f"Cannot load {self.name} from {cache_folder()}: {cause}. "
                "If the files there are damaged, delete the folder and run `raybody download`."
            ) from error


def download_all() -> None:
    for network in FRONT_END:
        network.onnx_path()


def preload(people: str) -> None:
    """Starts on the networks that a first photo needs, in the order that it needs them."""
    order = (DETR, POSE_LANDMARKS, POSE_DETECTOR) if people == "all" else FRONT_END[:2]
    openvino_network.preload(cache_folder() / network.file_name for network in order)


def _fetch_mediapipe_wheel() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "--retries=2", "--dest", folder]
        result = subprocess.run([*command, *_MEDIAPIPE_WHEEL], capture_output=True, text=True)
        if result.returncode:
            raise WeightsError(f"pip could not download BlazePose (mediapipe). {OFFLINE_FIX}")
        wheel = next(Path(folder).glob("*.whl")).read_bytes()
    if hashlib.sha256(wheel).hexdigest() != _MEDIAPIPE_SHA256:
        raise WeightsError("The mediapipe wheel from pip is not Google's. Check pip's index.")
    return wheel


def _blazepose(name: str, member: str, size: int, input_range: tuple[float, float]) -> Pretrained:
    def module(wheel: Path) -> "torch.nn.Module":
        from raybody.detection.tflite_graph import TfliteGraph

        return TfliteGraph(zipfile.Path(wheel, member).read_bytes(), input_range)

    example = np.zeros((1, size, size, 3), np.uint8)
    wheel = partial(cached, "mediapipe-0.10.21.zip", _fetch_mediapipe_wheel)
    return Pretrained(name, wheel, module, lambda network: export_onnx(network, example))


def _detr_module(checkpoint: Path) -> "torch.nn.Module":
    from raybody.detection.detr_network import Detr

    return Detr(checkpoint)


def _export_detr(network: "torch.nn.Module") -> bytes:
    return export_onnx(network, np.zeros((1, 384, 512, 3), np.uint8), dynamic_axes=(1, 2))


POSE_DETECTOR = _blazepose(
    "blazepose-detector", "mediapipe/modules/pose_detection/pose_detection.tflite", 224, (-1, 1)
)
POSE_LANDMARKS = _blazepose(
    "blazepose-landmarks", "mediapipe/modules/pose_landmark/pose_landmark_full.tflite", 256, (0, 1)
)
DETR = Pretrained(
    "detr", partial(hub_checkpoint, _DETR_REPOSITORY, _DETR_REVISION), _detr_module, _export_detr
)
FRONT_END = POSE_DETECTOR, POSE_LANDMARKS, DETR
