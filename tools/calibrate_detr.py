"""Rebuild DETR's int8 ranges from everyday photos: python tools/calibrate_detr.py PHOTO..."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer

from raybody import assets
from raybody.detection.detr import resize_for_detr
from raybody.detection.pretrained import DETR
from raybody.images import load_image


def main(photos: list[Path], out: Path = assets.DETR_RANGES) -> None:
    network = DETR.module().eval()
    maxima: dict[str, list[float]] = defaultdict(list)

    def record(name: str, _: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        maxima[f"{name}.weight"].append(inputs[0].max().item())

    for name, layer in network.named_modules():
        # The first convolution sees signed pixels, and stays in float.
        if isinstance(layer, torch.nn.Conv2d) and name != "backbone.conv1":
            layer.register_forward_pre_hook(partial(record, name))
    with torch.inference_mode():
        for photo in photos:
            network(torch.tensor(resize_for_detr(load_image(photo))[None]))
    # A typical photo's maximum: rare outliers would waste most of the 255 steps.
    ranges = {name: round(float(np.median(values)), 4) for name, values in maxima.items()}
    out.write_text(json.dumps(ranges, indent=1) + "\n")


if __name__ == "__main__":
    typer.run(main)
