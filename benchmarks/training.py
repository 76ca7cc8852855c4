"""Rendering, reading SURREAL's layout, and a training step."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from inference import Photos
from measuring import RAYBODY, Result, cpu_seconds_each, in_turns, output_of, peer
from resnet_step import learner_and_batch

from raybody.body.family import BodyFamily
from raybody.datasets.clips import Sampling
from raybody.datasets.layouts import open_data
from raybody.rendering.backgrounds import Backgrounds
from raybody.samples.sources import Clips
from raybody.synthesis.renders import render_people, seeded, training_renders
from raybody.training.job import JobConfig, Listener, run_job
from raybody.training.phase1 import Phase1
from raybody.training.recipes import Overrides

_STEPS, _WARM_UP = 16, 4


def rendering(_: Photos) -> Iterator[Result]:
    body, config = BodyFamily.open(None).target, training_renders(Backgrounds())
    renders = render_people(body, replace(config, size=224), seeded("test", 0))
    meshes = [body.posed_vertices(r.person.betas, r.local_rotations) for r in islice(renders, 100)]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, vertices=meshes, faces=body.faces)
        ours, pyrender = in_turns(
            lambda: cpu_seconds_each(lambda _: next(renders), range(400)),
            lambda: float(output_of(*peer("pyrender_bodies"), file.name)),
        )
    yield Result("Rendering at 224 px, CPU, beside pyrender", ours, pyrender, "ours is clothed")


def surreal_layout(_: Photos) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        output_of(RAYBODY, "render", folder, "--layout=surreal", "--count=5", "--frames=100")
        yield _frames(folder)
        yield _step(folder)


class _Seeking(torch.utils.data.Dataset):
    """The usual loader: a video and a frame for each index."""

    def __init__(self, videos: list[Path]) -> None:
        self._frames = [(str(video), index) for video in videos for index in range(0, 100, 3)]

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, number: int) -> np.ndarray:
        path, index = self._frames[number]
        video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, (cv2.CAP_PROP_N_THREADS, 1))
        video.set(cv2.CAP_PROP_POS_FRAMES, index)
        return video.read()[1]


def _frames(folder: str) -> Result:
    clips = open_data(folder).clips
    source = Clips.surveyed(clips, BodyFamily.open(None), Sampling(every=3))
    seeking = _Seeking([Path(folder, clip.file.name) for clip in clips])
    loader = torch.utils.data.DataLoader(seeking, 64, shuffle=True)
    ours, theirs = in_turns(
        lambda: cpu_seconds_each(lambda clip: list(source.frames_of(clip, print)), clips),
        lambda: cpu_seconds_each(list, [loader]) / len(clips),
    )
    frames, work = len(seeking) / len(clips), "SURREAL's layout, CPU a frame, beside seeking"
    return Result(work, ours / frames, theirs / frames, "every third frame of our renders")


def _step(folder: str) -> Result:
    overrides, speeds = Overrides(steps=_STEPS, batch_size=16), list[Any]()
    job = Phase1(folder, recipe="paper", overrides=overrides).job()
    with tempfile.TemporaryDirectory() as out:
        listener = Listener(lambda progress: speeds.append((progress.step, time.perf_counter())))
        run_job(job, JobConfig("benchmark", out, workers=1, device="cpu"), listener)
    (first, started), *_, (last, ended) = (pair for pair in speeds if pair[0] >= _WARM_UP)

    torch.set_num_threads(1)  # as the worker has, through OMP_NUM_THREADS
    learner, batch = learner_and_batch(torch.device("cpu"), 16)
    times = [(learner.train_on(batch), time.perf_counter())[1] for _ in range(_STEPS)]
    plain = float(np.diff(times[_WARM_UP:]).mean())
    work = "A ResNet-50 step of 16 under Ray, wall, beside a loop"
    return Result(work, (ended - started) / (last - first), plain)
