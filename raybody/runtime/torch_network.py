"""Torch modules on numpy arrays: in half precision on a GPU, and as they are on a CPU."""

import numpy as np
import torch

from raybody.errors import RaybodyError


class TorchNetwork:
    def __init__(self, module: torch.nn.Module, device: str = "cpu") -> None:
        self._device = torch.device(device)
        if self._device.type == "cuda" and (self._device.index or 0) >= torch.cuda.device_count():
            raise RaybodyError(f"torch finds no GPU {device!r} here. Use the device 'cpu'.")
        self._module = module.eval().to(self._device)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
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
