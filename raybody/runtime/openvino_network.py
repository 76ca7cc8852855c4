"""ONNX networks on OpenVINO."""

import hashlib
import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from raybody.errors import WeightsError
from raybody.io.downloads import cache_folder, cached
from raybody.runtime.loading import loaded_once

Shape = tuple[int, ...]

_CPU_PROPERTIES = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"
_X86_FEATURES = range(1, 100)  # as OpenCV numbers them
_ISA_LIMIT = "ONEDNN_MAX_CPU_ISA"
_COMPILED, _BLOBS_KEPT = "compiled", 128
_SENDING_TELEMETRY = "openvino.tools.ovc", "openvino_telemetry"


class OpenVinoNetwork:
    """Inputs of a usual shape get a compilation of their own, which is up to twice as fast."""

    def __init__(
        self,
        onnx: Path | bytes,
        threads: int | None,
        one_by_one: bool = False,
        usual_shapes: Collection[Shape] = (),
    ) -> None:
        """The shapes are the first input's. Each is compiled when it is first met."""
        self._onnx, self._threads, self._one_by_one = onnx, threads, one_by_one
        self._usual_shapes, self._lock = usual_shapes, threading.Lock()
        self._compiled: dict[Shape | None, _Compiled] = {}
        if not usual_shapes:
            self._compiled_for(None)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if not self._one_by_one or len(inputs[0]) == 1:
            return self._infer(inputs)
        if not len(inputs[0]):
            blank = [np.zeros((1, *one.shape[1:]), one.dtype) for one in inputs]
            return [output[:0] for output in self._infer(blank)]
        answers = [self._infer([one[None] for one in item]) for item in zip(*inputs, strict=True)]
        return [np.concatenate(outputs) for outputs in zip(*answers, strict=True)]

    def _infer(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        shape = inputs[0].shape
        with self._lock:
            return self._compiled_for(shape if shape in self._usual_shapes else None).infer(inputs)

    def _compiled_for(self, shape: Shape | None) -> "_Compiled":
        if shape not in self._compiled:
            leading = shape or ((1,) if self._one_by_one else ())
            self._compiled[shape] = _Compiled(self._onnx, self._threads, leading)
        return self._compiled[shape]


class _Compiled:
    def __init__(self, onnx: Path | bytes, threads: int | None, leading: Shape) -> None:
        compiled = None
        # Compiling is most of a start-up. OpenVINO's own cache is not safe between processes.
        # Ours may be read-only, damaged, or from a virtual CPU of one name but other instructions.
        with suppress(WeightsError, OSError, ValueError, RuntimeError):
            blob = cached(
                _compiled_name(onnx, threads, leading),
                lambda: _blob(onnx, threads, leading),
                announce=False,
            )
            # The network reads its weights from this mapping, so it must live as long.
            self._file, core = np.memmap(blob, mode="c"), _core()
            shared = sys.modules["openvino"].Tensor(self._file, shared_memory=True)
            compiled = core.import_model(shared, "CPU", _config(threads))
        compiled = compiled or compile_network(onnx, threads, leading)
        self._request = compiled.create_infer_request()
        self._inputs = self._request.input_tensors

    def infer(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """OpenVINO's own handling of arrays takes a quarter of a millisecond."""
        for tensor, values in zip(self._inputs, inputs, strict=True):
            tensor.shape = values.shape
            tensor.data[...] = values
        return list(self._request.infer().values())


def compile_network(onnx: Path | bytes, threads: int | None, leading: Shape = ()) -> Any:
    """`leading` fixes the sizes of the first input's leading axes, and every input's batch."""
    model = _core().read_model(onnx)
    shapes = {port: port.get_partial_shape() for port in model.inputs}
    for number, shape in enumerate(shapes.values()):
        for axis, size in enumerate(leading[:1] if number else leading):
            shape[axis] = size
    model.reshape(shapes)
    if _has_only_avx2():
        from raybody.runtime.pointwise import linear_to_pointwise

        linear_to_pointwise(model)
    return _core().compile_model(model, "CPU", _config(threads))


@cache
def _has_only_avx2() -> bool:
    """Without VNNI, or held back from it."""
    features = {cv2.getHardwareFeatureName(n) for n in _X86_FEATURES if cv2.checkHardwareSupport(n)}
    is_held_back = os.environ.get(_ISA_LIMIT) == "AVX2"
    return "AVX2" in features and (is_held_back or not features & {"AVX512VNNI", "AVX_VNNI"})


def _blob(onnx: Path | bytes, threads: int | None, leading: Shape) -> bytes:
    """Makes room for it too, since every training run brings networks of its own."""
    with suppress(OSError):  # another process is doing the same
        blobs = sorted((cache_folder() / _COMPILED).glob("*.blob"), key=os.path.getmtime)
        for oldest in blobs[:-_BLOBS_KEPT]:
            oldest.unlink()
    return compile_network(onnx, threads, leading).export_model().getvalue()


def _config(threads: int | None) -> dict[str, Any]:
    return {
        # The default is bfloat16 where the CPU has it, and results would differ by machine.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads or 0,
        # Pinned, every one-thread worker on a machine would share its first core.
        "ENABLE_CPU_PINNING": False,
        # With only AVX2, fused kernels double the time to load, and save none.
        "SNIPPETS_MODE": "DISABLE" if _has_only_avx2() else "ENABLE",
    }


def _compiled_name(onnx: Path | bytes, threads: int | None, leading: Shape) -> str:
    cpu = [_core().get_property("CPU", name) for name in _CPU_PROPERTIES]
    cpu.append(os.environ.get(_ISA_LIMIT))
    version = sys.modules["openvino"].__version__
    if isinstance(onnx, Path):
        source = f"{onnx.name} {onnx.stat().st_mtime_ns}"
    else:
        source = hashlib.sha256(onnx).hexdigest()
    identity = repr([version, cpu, _config(threads), leading, source])
    return f"{_COMPILED}/{hashlib.sha256(identity.encode()).hexdigest()[:16]}.blob"


@contextmanager
def without_telemetry() -> Iterator[None]:
    """For imports. OpenVINO and NNCF do without the parts that send it if those fail to import."""
    blocked = [name for name in _SENDING_TELEMETRY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        import openvino  # noqa: F401

        yield
    finally:
        for name in blocked:
            del sys.modules[name]


@loaded_once
def _core() -> Any:
    with without_telemetry():
        import openvino
    return openvino.Core()
