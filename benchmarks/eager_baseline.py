"""The fixed baseline: DETR at 384 and the hybrid crop in eager fp32 torch, behind read_images."""

import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import ray.data
from measuring import family_cpu_seconds

from raybody import cluster
from raybody.detection.blazepose import CropProposer, LandmarkFinder
from raybody.detection.crops import Crop, Pyramid
from raybody.detection.pretrained import DETR
from raybody.runtime import Runtime

_WARM_UP = 4


class EagerFrontEnd:
    def __init__(self) -> None:
        runtime = Runtime("torch-cpu")
        self._detr = DETR.load(runtime)
        self._propose, self._find = CropProposer(runtime), LandmarkFinder(runtime)

    def __call__(self, row: dict[str, Any]) -> dict[str, int]:
        image = row["image"]
        scale, photo = 384 / min(image.shape[:2]), Pyramid(image)
        scores, boxes = self._detr(cv2.resize(image, None, fx=scale, fy=scale)[None])
        for box in boxes[scores > 0.9] * np.tile(image.shape[1::-1], 2):
            centre, radius = box[:2], box[2:].max() / 2
            first = self._find(photo, Crop(centre, centre - (0, radius)))
            self._find(photo, first.aligned_crop)
            region = np.concatenate([centre - 1.15 * radius, centre + 1.15 * radius])
            for crop, _ in self._propose(photo, region, 0.3)[:1]:
                self._find(photo, crop)
        return {"people": int((scores > 0.9).sum())}


def eager_cpu_seconds_each(photos: list[Path]) -> float:
    """Without its start-up."""
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with cluster.connect():
        paths = [str(path) for path in photos[:_WARM_UP] + photos]
        images = ray.data.read_images(paths, mode="RGB", override_num_blocks=len(paths))
        rows = images.map(EagerFrontEnd, compute=ray.data.ActorPoolStrategy(size=1), num_cpus=1)  # type: ignore[arg-type]
        batches = rows.iter_batches(batch_size=None, prefetch_batches=0)
        marks = [(len(batch["people"]), family_cpu_seconds(psutil.Process())) for batch in batches]
    # The last is left out, because the actor may have ended by then.
    counts, seconds = zip(*marks[_WARM_UP:-1], strict=True)
    return (seconds[-1] - seconds[0]) / sum(counts[1:])
