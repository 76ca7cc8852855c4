"""Runs networks: ONNX on OpenVINO for CPUs, which never imports torch, and torch for GPUs."""

import logging
import tempfile
import threading
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from raybody import cpu_networks
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
# Batched arrays in, and float32 arrays out.
Network = Callable[..., list[np.ndarray]]

IMAGES_ON_A_GPU = 16
GPU_SHARE = 0.25  # one Python process cannot keep a GPU busy


@dataclass(frozen=True)
class Runtime:
    """`device` is "cpu", "cuda", "cuda:N", or "torch-cpu" to run the GPU's code on a CPU."""

    device: str = "cpu"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.device.partition(":")[0] not in ("cpu", "cuda", "torch-cpu"):
            raise RaybodyError(f"Unknown device {self.device!r}. Use 'cpu', 'cuda' or 'cuda:N'.")
        if self.threads is not None and self.threads < 1:
            raise RaybodyError(f"threads is {self.threads}. Give 1 or more.")

    def load(
        self, onnx: Callable[[], Path | bytes], module: "Callable[[], torch.nn.Module]"
    ) -> Network:
        """Calls only the one of `onnx` and `module` that this device needs."""
        if self.threads:
            import cv2

            cv2.setNumThreads(self.threads)  # for the crops that feed it
        if self.device == "cpu":
            return cpu_networks.load(onnx(), self.threads)
        return Batching(_TorchNetwork(module(), self.device.removeprefix("torch-")))

    @property
    def images_at_once(self) -> int:
        """Each takes a thread, and their calls to a network meet in one batch."""
        return 1 if self.device == "cpu" else IMAGES_ON_A_GPU

    def batched(self, function: Network) -> Network:
        """For numpy code that costs much the same for one person as for many."""
        return function if self.device == "cpu" else Batching(function)


def torch_network(module: "torch.nn.Module") -> Network:
    return _TorchNetwork(module, "cpu")


def in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like Executor.map, but it holds only a few results, since each is a decoded photo."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Batching:
    """Calls that arrive from other threads while the network is busy run next, as one batch."""

    def __init__(self, network: Network) -> None:
        self._network, self._busy = network, threading.Lock()
        self._waiting: SimpleQueue[tuple[tuple[np.ndarray, ...], Future]] = SimpleQueue()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        answer: Future[list[np.ndarray]] = Future()
        self._waiting.put((inputs, answer))
        with self._busy:
            by_size = defaultdict(list)
            while not self._waiting.empty():
                call = self._waiting.get()
                by_size[call[0][0].shape[1:]].append(call)
            for calls in by_size.values():
                self._run(*zip(*calls, strict=True))
        return answer.result()

    def _run(self, inputs: Sequence[tuple[np.ndarray, ...]], answers: Sequence[Future]) -> None:
        try:
            outputs = self._network(*map(np.concatenate, zip(*inputs, strict=True)))
        except Exception as error:  # each caller raises it
            for answer in answers:
                answer.set_exception(error)
            return
        ends = np.cumsum([len(arrays[0]) for arrays in inputs])[:-1]
        for answer, *own in zip(answers, *(np.split(out, ends) for out in outputs), strict=True):
            answer.set_result(own)


class _TorchNetwork:
    def __init__(self, module: "torch.nn.Module", device: str) -> None:
        import torch

        self._device = torch.device(device)
        if self._device.type == "cuda" and (self._device.index or 0) >= torch.cuda.device_count():
            raise RaybodyError(f"torch finds no GPU {device!r} here. Use the device 'cpu'.")
        self._module = module.eval().to(self._device)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        import torch

        on_gpu = self._device.type == "cuda"
        with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=on_gpu):
            staged = (
                torch.tensor(one).pin_memory() if on_gpu else torch.tensor(one) for one in inputs
            )
            outputs = self._module(*(one.to(self._device, non_blocking=True) for one in staged))
            # These land in pinned memory, and the whole batch is waited for once.
            arriving = [output.float().to("cpu", non_blocking=True) for output in outputs]
        if on_gpu:
            torch.cuda.current_stream(self._device).synchronize()
        return [output.numpy() for output in arriving]


def export_onnx(
    module: "torch.nn.Module", *examples: np.ndarray, dynamic_axes: tuple[int, ...] = ()
) -> bytes:
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        program = torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, examples)),
            dynamic_shapes=[dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC)] * len(examples),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        path = Path(folder, "network.onnx")
        program.save(path, external_data=False)
        return path.read_bytes()
