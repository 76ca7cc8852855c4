"""ONNX networks on OpenVINO."""

import hashlib
import os
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from raybody.io.downloads import cache_folder, cached
from raybody.runtime.loading import loaded_once

_CPU_PROPERTIES = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"
_preloaded: dict[tuple[Path, int | None], "Future[OpenVinoNetwork]"] = {}


class OpenVinoNetwork:
    def __init__(self, onnx: Path | bytes, threads: int | None) -> None:
        compiled = None
        if isinstance(onnx, Path) and os.access(onnx.parent, os.W_OK):
            # Compiling is most of a start-up. OpenVINO's own cache is not safe between processes.
            blob = cached(
                _compiled_name(onnx, threads),
                lambda: _compile(onnx, threads).export_model().getvalue(),
                announce=False,
            )
            # The network reads its weights from this mapping, so it must live as long.
            self._file, core = np.memmap(blob, mode="c"), _core()
            shared = sys.modules["openvino"].Tensor(self._file, shared_memory=True)
            with suppress(RuntimeError):  # virtual CPUs of one name differ in their instructions
                compiled = core.import_model(shared, "CPU", _config(threads))
        compiled = compiled or _compile(onnx, threads)
        self._request = compiled.create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            return list(self._request.infer(list(inputs)).to_tuple())


def load(onnx: Path | bytes, threads: int | None) -> OpenVinoNetwork:
    started = _preloaded.pop((onnx, threads), None) if isinstance(onnx, Path) else None
    return started.result() if started else OpenVinoNetwork(onnx, threads)


def preload(onnx_files: Iterable[Path]) -> None:
    """Loads those that are compiled already, in the background, for the default `threads`."""
    background = ThreadPoolExecutor(1)
    for path in filter(Path.exists, onnx_files):
        if (cache_folder() / _compiled_name(path, None)).exists():
            _preloaded[path, None] = background.submit(OpenVinoNetwork, path, None)


def _compile(onnx: Path | bytes, threads: int | None) -> Any:
    return _core().compile_model(_core().read_model(onnx), "CPU", _config(threads))


def _config(threads: int | None) -> dict[str, Any]:
    return {
        # The default is bfloat16 where the CPU has it, and results would differ by machine.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads or 0,
        # Pinned, every one-thread worker on a machine would share its first core.
        "ENABLE_CPU_PINNING": False,
    }


def _compiled_name(onnx: Path, threads: int | None) -> str:
    cpu = [_core().get_property("CPU", name) for name in _CPU_PROPERTIES]
    version = sys.modules["openvino"].__version__
    identity = repr([version, cpu, _config(threads), onnx.stat().st_mtime_ns])
    return f"compiled/{onnx.stem}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}.blob"


@loaded_once
def _core() -> Any:
    # Importing OpenVINO's converter sends telemetry. OpenVINO does without it if the import fails.
    converter = "openvino.tools.ovc"
    blocked = converter not in sys.modules
    if blocked:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino.Core()
