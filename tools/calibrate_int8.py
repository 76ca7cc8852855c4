"""Rebuild the front end's int8 ranges from photos of people: calibrate_int8.py PHOTO..."""

import json
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import typer

from raybody import assets
from raybody.detection.crops import Pyramid
from raybody.detection.front_end import FrontEnd
from raybody.detection.pretrained import DETR, FRONT_END, POSE_DETECTOR, POSE_LANDMARKS, Pretrained
from raybody.io.images import load_photo
from raybody.runtime import Runtime
from raybody.runtime.torch_network import TorchNetwork

# The others lose too much, or gain too little. BlazePose's first layers carry the mask's edges.
_LAYERS = {
    DETR.name: lambda name: re.match(
        r"backbone\.layer|input_projection|.*\.fc\d|encoder.*proj", name
    ),
    POSE_DETECTOR.name: lambda name: _number(name) in {*range(6, 52)} - {16, 17, 36, 37},
    POSE_LANDMARKS.name: lambda name: _number(name) in {*range(24, 54)} - {40, 41},
}


def main(photos: list[Path], out: Path = assets.INT8_RANGES) -> None:
    seen: dict[str, dict[str, list[np.ndarray]]] = {name: defaultdict(list) for name in _LAYERS}
    networks = {}

    def record(samples: list[np.ndarray], _: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        samples.append(np.array([inputs[0].min().item(), inputs[0].max().item()]))

    for pretrained in FRONT_END:
        module = pretrained.module()
        networks[pretrained.name] = TorchNetwork(module)
        for name, layer in module.named_modules():
            has_weights = isinstance(layer, torch.nn.Conv2d | torch.nn.Linear)
            if has_weights and _LAYERS[pretrained.name](name):
                layer.register_forward_pre_hook(partial(record, seen[pretrained.name][name]))
    with mock.patch.object(Pretrained, "load", lambda self, _: networks[self.name]):
        front_end = FrontEnd(Runtime())
        for photo in photos:
            front_end.everyone(Pyramid(load_photo(photo).pixels))
    ranges = {
        network: {name: _range(np.stack(samples)) for name, samples in layers.items()}
        for network, layers in seen.items()
    }
    out.write_text(json.dumps(ranges).replace("], ", "],\n") + "\n")


def _range(samples: np.ndarray) -> tuple[float, float]:
    """A typical input's extreme: rare outliers would waste most of the 255 steps."""
    high = round(float(np.median(abs(samples).max(axis=1))), 4)
    return -high if samples.min() < 0 else 0, high


def _number(name: str) -> int:
    return int(name.rpartition(".")[2])


if __name__ == "__main__":
    typer.run(main)
