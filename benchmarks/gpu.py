"""The GPU's rows, without Ray: python benchmarks/gpu.py PHOTO..."""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import torch
import typer
from resnet_step import learner_and_batch

from raybody import Reconstructor
from raybody.io.images import load_photo
from raybody.runtime import GPU_SHARE


def main(
    photos: list[Path],
    device: str = "cuda",
    processes: int = round(1 / GPU_SHARE),
    images: int = 1000,
    steps: int = 50,
    batch_size: int = 64,
) -> None:
    """`--device torch-cpu` runs the same code with no GPU."""
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        spans = pool.map(partial(_inference, photos, device), [images] * processes)
        starts, ends = zip(*spans, strict=True)
    print(f"{processes * images / (max(ends) - min(starts)):.0f} one-person images a second")
    ours, bare = _training(torch.device(device.removeprefix("torch-")), steps, batch_size)
    print(f"ResNet-50: {ours:.0f} samples a second, {ours / bare:.0%} of a bare loop's")


def _inference(photos: list[Path], device: str, count: int) -> tuple[float, float]:
    model, decoded = (
        Reconstructor("one", device=device, threads=1),
        [load_photo(path) for path in photos],
    )
    model.predict_batch(decoded)
    started = time.time()
    model.predict_batch(islice(cycle(decoded), count))
    return started, time.time()


def _training(device: torch.device, steps: int, size: int) -> list[float]:
    """Our step on batches from the host, and a bare one on a batch that is already there."""
    learner, batch = learner_and_batch(device, size)
    network, there = learner.network, (batch["inputs"].to(device), batch["betas"].to(device))
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)

    def bare_step() -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16):
            loss = (network(there[0])[0] - there[1]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss

    rates = []
    for step in (partial(learner.train_on, batch), bare_step):
        for count in (max(steps // 5, 1), steps):  # the first round warms up
            started = time.perf_counter()
            [step() for _ in range(count)][-1].item()
        rates.append(size * steps / (time.perf_counter() - started))
    return rates


if __name__ == "__main__":
    typer.run(main)
