"""Trains the finder, a person network or the lifter for a set time, on a GPU without Ray.

python tools/train_without_ray.py ROLE OUT.safetensors --seconds N --data DATA...

The samples, losses and optimiser are the Ray jobs' own. tools/import_network.py takes the result.
"""

import argparse
import itertools
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from raybody.body.model import open_body
from raybody.mocap.pose_set import cmu_poses
from raybody.pose.lifter import ARCHITECTURE as LIFTER_ARCHITECTURE
from raybody.pose.loss import PoseLoss
from raybody.runtime.network_files import load_state_from
from raybody.samples.poses import PoseSamples
from raybody.samples.stream import Samples, SampleStream
from raybody.training.learner import Learner
from raybody.training.perception_data import PerceptionData
from raybody.training.perception_recipes import RECIPES
from raybody.training.recipes import LIFTER, Overrides, overridden
from raybody.training.task import Optimisation
from raybody.weights import new_network

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
REPORTS = 6


@dataclass
class Blocks(IterableDataset[Samples]):
    stream: SampleStream

    def __iter__(self) -> Iterator[Samples]:
        worker = get_worker_info()
        assert worker is not None
        for block in itertools.count(worker.id, worker.num_workers):
            yield from self.stream(block, print)


class Ring:
    """The latest samples, on the GPU. It reuses them as often as it takes never to wait."""

    def __init__(self, stream: SampleStream, capacity: int, workers: int) -> None:
        self.added, self._capacity, self._columns = 0, capacity, dict[str, Tensor]()
        self._drawn = 0
        is_pinned = DEVICE.type == "cuda"
        loader = DataLoader(
            Blocks(stream), None, num_workers=workers, pin_memory=is_pinned, in_order=False,
            multiprocessing_context="fork",
        )  # fmt: skip
        self._blocks = iter(loader)
        threading.Thread(target=self._fill, daemon=True).start()

    def _fill(self) -> None:
        for block in self._blocks:
            count = len(block["inputs"])
            rows = (self.added + torch.arange(count, device=DEVICE)) % self._capacity
            for name, values in block.items():
                if name not in self._columns:
                    shape = self._capacity, *values.shape[1:]
                    self._columns[name] = torch.empty(shape, dtype=values.dtype, device=DEVICE)
                self._columns[name][rows] = values.to(DEVICE, non_blocking=True)
            self.added += count
            while self.added > self._drawn + self._capacity // 4:
                time.sleep(0.01)

    def draw(self, count: int) -> dict[str, Tensor]:
        while self.added < 4 * count:
            time.sleep(0.1)
        self._drawn += count
        rows = torch.randint(min(self.added, self._capacity), (count,), device=DEVICE)
        return {name: values[rows] for name, values in self._columns.items()}


def train(
    network: nn.Module,
    loss: nn.Module,
    plan: Optimisation,
    ring: Ring,
    validation: Samples,
    options: argparse.Namespace,
) -> None:
    if options.compile:
        network.compile(dynamic=False)
        loss.compile(dynamic=False)
        plan = replace(plan, augment=plan.augment and torch.compile(plan.augment, dynamic=False))
    learner = Learner(network, loss, plan, DEVICE)
    learner.train_on(ring.draw(plan.batch_size))  # the first step chooses kernels
    start, steps = time.monotonic(), 0
    for report in range(1, REPORTS + 1):
        while (progress := (time.monotonic() - start) / options.seconds) < report / REPORTS:
            learner.step = int(progress * plan.steps)
            latest, steps = learner.train_on(ring.draw(plan.batch_size)), steps + 1
        with torch.compiler.set_stance("force_eager"):
            means = learner.validate(validation)
        scores = " ".join(f"{name} {value:.3f}" for name, value in means.items())
        seen = steps * plan.batch_size
        print(f"{progress:.0%}: {seen} seen, {ring.added} made, loss {latest:.3f}; {scores}")
        state = {name: one.contiguous() for name, one in network.state_dict().items()}
        save_file(state, options.out, {"steps": str(steps), "samples": str(seen)})


def loaded(architecture: str, file: str | None) -> nn.Module:
    network = new_network(architecture)
    if file:
        load_state_from(network, Path(file))
    elif architecture != LIFTER_ARCHITECTURE:
        network.load_pretrained()  # type: ignore[operator]
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=[*RECIPES, "pose"])
    parser.add_argument("out")
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--data", nargs="*", default=[])
    parser.add_argument("--mix", nargs="*", type=float, default=[])
    parser.add_argument("--model-labels", nargs="*", default=[])
    parser.add_argument("--backgrounds")
    parser.add_argument(
        "--start", help="an earlier result or its ONNX file, in place of pretrained weights"
    )
    parser.add_argument("--teacher", help="the large network's result, which the small one needs")
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--held", type=int, default=60_000, help="samples kept on the GPU")
    parser.add_argument("--workers", type=int, default=max((os.cpu_count() or 1) - 2, 1))
    parser.add_argument("--compile", action="store_true", help="faster, after a minute")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)  # its pool of threads does not survive a fork
    stream: SampleStream
    loss: nn.Module
    if options.role == "pose":
        stream = poses = PoseSamples(open_body(), ((cmu_poses("train"), 1),), options.seed)
        validation = next(replace(poses, split="test")(0, print))
        architecture, loss, plan = LIFTER_ARCHITECTURE, PoseLoss(), LIFTER
    else:
        recipe = RECIPES[options.role]
        data = PerceptionData.open(
            tuple(options.data),
            tuple(options.mix),
            recipe.render_share,
            tuple(options.model_labels),
            options.backgrounds,
        )
        stream, validation = recipe.stream(data, options.seed), recipe.validation(data, print)
        loss = recipe.loss(lambda: loaded("dinov2-person", options.teacher))
        architecture, plan = recipe.architecture, recipe.plan
    ring = Ring(stream, options.held, options.workers)
    given = Overrides(batch_size=options.batch_size, learning_rate=options.learning_rate)
    network = loaded(architecture, options.start)
    torch.set_float32_matmul_precision("high")
    train(network, loss, overridden(plan, given), ring, validation, options)


if __name__ == "__main__":
    main()
