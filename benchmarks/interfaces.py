"""What labelling and serving add to the bare Reconstructor."""

import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from multiprocessing import get_context

import numpy as np
import psutil
import urllib3
from inference import Photos
from measuring import RAYBODY, Result, cpu_seconds_each, family_cpu_seconds

from raybody import Reconstructor
from raybody.io.storage import Folder


def labelling(photos: Photos, scratch: Folder, count: int) -> Iterator[Result]:
    images = list(islice(cycle(path.read_bytes() for path in photos), count))
    folder, cores = scratch / uuid.uuid4().hex[:8], len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map((folder / "in").write, (f"{n:06}.jpg" for n in range(count)), images))
    bare = _bare_loops(images[: count // 2], cores)  # half before and half after, as speed drifts
    started, sizes, at_work = time.perf_counter(), [], []
    command = [str(word) for word in (RAYBODY, "label", folder / "in", folder / "out")]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess, ValueError):
                family = job.children(recursive=True)
                workers = [one for one in family if "MapWorker" in one.name()]
                sizes.append(max(worker.memory_info().rss >> 20 for worker in workers))
                at_work.append(time.perf_counter())
            time.sleep(2)
    assert job.returncode == 0
    seconds = time.perf_counter() - started
    bare += _bare_loops(images[count // 2 :], cores)
    for file in list(folder.files()):
        folder.delete(file.name)
    note = f"a worker holds {sizes[len(sizes) // 10]} MiB after a tenth, and {max(sizes)} at most"
    yield Result(f"`raybody label`, {count} images, wall, beside loops", seconds, bare, note)
    yield Result("The same, only while its workers live", at_work[-1] - at_work[0], bare)


def serving(photos: Photos) -> Iterator[Result]:
    images, model = [path.read_bytes() for path in list(photos)[::2]], Reconstructor(threads=1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(RAYBODY), "serve", f"--port={port}", "--replicas=1"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:

        def over_http(images: list[bytes]) -> float:
            before, url = family_cpu_seconds(server), f"http://127.0.0.1:{port}/v1/reconstruct"
            assert all(urllib3.request("POST", url, body=one).status == 200 for one in images)
            return (family_cpu_seconds(server) - before) / len(images)

        try:
            server.stdout.readline()
            over_http(images), cpu_seconds_each(model.predict, images)  # to warm both up
            # In short turns, since the machine's speed drifts by more than the difference.
            turns = [images[start : start + 4] for start in range(0, len(images), 4)] * 3
            costs = [(over_http(few), cpu_seconds_each(model.predict, few, False)) for few in turns]
            ours, bare = np.mean(costs, axis=0)
        finally:
            server.terminate()
    yield Result("HTTP, CPU of all of Ray, beside Python", ours, bare)


def _bare_loops(images: list[bytes], cores: int) -> float:
    with ProcessPoolExecutor(cores, get_context("spawn")) as loops:
        return sum(loops.map(_bare_loop, [images[core::cores] for core in range(cores)])) / cores


def _bare_loop(images: list[bytes]) -> float:
    model = Reconstructor(threads=1)
    model.predict(images[0])
    started = time.perf_counter()
    for image in images:
        model.predict(image)
    return time.perf_counter() - started
