"""Runs networks: ONNX on OpenVINO for CPUs, which never imports torch, and torch for GPUs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from raybody.errors import RaybodyError, needing_the_extra
from raybody.runtime import openvino_network
from raybody.runtime.batching import Batching

if TYPE_CHECKING:
    import torch

# Batched arrays in, and float32 arrays out.
Network = Callable[..., list[np.ndarray]]

IMAGES_ON_A_GPU = 16
GPU_SHARE = 0.25  # one Python process cannot keep a GPU busy
_PRECISIONS = {"cpu": "int8", "cuda": "float16", "torch-cpu": "float32"}


@dataclass(frozen=True)
class Runtime:
    """`device` is "cpu", "cuda", "cuda:N", or "torch-cpu" to run the GPU's code on a CPU."""

    device: str = "cpu"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.device.partition(":")[0] not in _PRECISIONS:
            raise RaybodyError(f"Unknown device {self.device!r}. Use 'cpu', 'cuda' or 'cuda:N'.")
        if self.threads is not None and self.threads < 1:
            raise RaybodyError(f"threads is {self.threads}. Give 1 or more.")

    def load(
        self,
        onnx: Callable[[], Path | bytes],
        module: "Callable[[], torch.nn.Module]",
        one_by_one: bool = False,
        usual_shapes: Collection[tuple[int, ...]] = (),
    ) -> Network:
        """Calls only the one of `onnx` and `module` that this device needs.

        With `one_by_one`, a CPU works through a batch one item at a time. It is faster on
        `usual_shapes` of the first input.
        """
        if self.threads:
            cv2.setNumThreads(self.threads)  # for the crops that feed it
        if self.device == "cpu":
            return openvino_network.OpenVinoNetwork(onnx(), self.threads, one_by_one, usual_shapes)
        with needing_the_extra():
            from raybody.runtime.torch_network import TorchNetwork

        return Batching(TorchNetwork(module(), self.device.removeprefix("torch-")))

    @property
    def device_and_precision(self) -> str:
        """The same weights give somewhat different answers on each."""
        kind = self.device.partition(":")[0]
        return f"{kind} {_PRECISIONS[kind]}"

    @property
    def images_at_once(self) -> int:
        """Each takes a thread, and their calls to a network meet in one batch."""
        return 1 if self.device == "cpu" else IMAGES_ON_A_GPU

    def batched(self, function: Network) -> Network:
        """For numpy code that costs much the same for one person as for many."""
        return function if self.device == "cpu" else Batching(function)
