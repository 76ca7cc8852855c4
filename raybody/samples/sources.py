"""Endless, seeded streams of labelled frames, cut into numbered blocks for parallel workers."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from raybody.body.family import BodyFamily
from raybody.body.model import BodyModel
from raybody.datasets.clips import Clip, OnFault, Recording, Sampling, skipping_faults, spread_over
from raybody.errors import ClipError, RaybodyError
from raybody.samples.augmentation import obstructed
from raybody.samples.truth import Frame, ShapeLabel, marked_person, rendered_person
from raybody.synthesis.renders import RenderConfig, as_photographed, render_people, seeded

Seed = tuple[int, ...]

_BLOCK_FRAMES = 96
_SURVEYED_CLIPS = 256
_MAX_EMPTY_BLOCKS = 1000


class Source(Protocol):
    @property
    def block_size(self) -> float:
        """How many frames a block has, on average."""

    def frames(self, seed: Seed, block: int, on_fault: OnFault) -> Iterator[Frame]: ...


@dataclass(frozen=True)
class Renders:
    body: BodyModel
    config: RenderConfig
    block_size: int = _BLOCK_FRAMES
    obstructs: bool = True

    def frames(self, seed: Seed, block: int, on_fault: OnFault) -> Iterator[Frame]:
        rng = seeded(self.config.split, *seed, block)
        for render in itertools.islice(render_people(self.body, self.config, rng), self.block_size):
            person = rendered_person(render)
            image = as_photographed(render.image, rng)
            frame = Frame(image, person, ShapeLabel(render.person.betas), people=person.box[None])
            yield obstructed(frame, rng) if self.obstructs else frame


@dataclass(frozen=True)
class Clips:
    """Pass after pass over the clips, each in a new order, decoding each video once."""

    clips: list[Clip]
    bodies: BodyFamily
    sampling: Sampling
    frames_per_clip: float
    labels: dict[str, ShapeLabel] | None = None  # by subject, in place of the clips' own

    @classmethod
    def surveyed(
        cls,
        clips: list[Clip],
        bodies: BodyFamily,
        sampling: Sampling,
        labels: dict[str, ShapeLabel] | None = None,
    ) -> "Clips":
        """Opens a sample, to estimate the frames and to refuse a wrong body model early."""
        source, faults = cls(clips, bodies, sampling, 0, labels), dict[str, str]()

        def count(clip: Clip) -> int:
            with skipping_faults(clip, faults.__setitem__):
                recording = clip.open()
                source._label(clip, recording)
                return len(sampling.frames(recording.frame_count))
            return 0

        with ThreadPoolExecutor(8) as pool:
            counts = list(pool.map(count, spread_over(clips, _SURVEYED_CLIPS)))
        if not any(counts):
            name, reason = min(faults.items(), default=("The first", "It has no frames."))
            raise RaybodyError(f"No clip in {clips[0].folder} can be used. {name}: {reason}")
        return cls(clips, bodies, sampling, float(np.mean(counts)), labels)

    @property
    def pass_size(self) -> float:
        return self.frames_per_clip * len(self.clips)

    @property
    def block_size(self) -> float:
        return self.frames_per_clip * self._clips_per_block

    @property
    def _clips_per_block(self) -> int:
        together = 2 if self.labels else 1
        count = together * math.ceil(_BLOCK_FRAMES / self.frames_per_clip / together)
        return min(count, len(self.clips))

    def frames(self, seed: Seed, block: int, on_fault: OnFault) -> Iterator[Frame]:
        rng = np.random.default_rng([*seed, block, 1])
        # A subject's outfits share one label, and come in pairs so that training can compare them.
        subjects = tuple(clip.subject for clip in self.clips) if self.labels else ()
        for position in range(block * self._clips_per_block, (block + 1) * self._clips_per_block):
            number, index = divmod(position, len(self.clips))
            order = _order((*seed, number, 2), len(self.clips), subjects)
            yield from self.frames_of(self.clips[order[index]], on_fault, rng)

    def frames_of(
        self, clip: Clip, on_fault: OnFault, rng: np.random.Generator | None = None
    ) -> Iterator[Frame]:
        with skipping_faults(clip, on_fault):
            recording = clip.open()
            label = self._label(clip, recording)
            wanted = self.sampling.frames(recording.frame_count, rng)
            for frame in recorded_frames(recording, wanted):
                yield replace(frame, label=label)

    def _label(self, clip: Clip, recording: Recording) -> ShapeLabel:
        if self.labels is not None:
            return self.labels[clip.subject]
        if recording.shape is None:
            raise ClipError("It has no betas. Phase 2 takes people whose shape is not known.")
        return ShapeLabel(recording.shape.resolve(self.bodies).betas_in(self.bodies.target))


@dataclass(frozen=True)
class Mixture:
    """All of `main`, with frames of `other` in between until they are `share` of the whole."""

    main: Source
    other: Source
    share: float

    @property
    def block_size(self) -> float:
        return self.main.block_size / (1 - self.share)

    def frames(self, seed: Seed, block: int, on_fault: OnFault) -> Iterator[Frame]:
        others, owed = _endless(self.other, (*seed, block, 3), on_fault), 0.0
        for frame in self.main.frames(seed, block, on_fault):
            yield frame
            owed += self.share / (1 - self.share)
            yield from itertools.islice(others, round(owed))
            owed -= round(owed)


@dataclass(frozen=True)
class Blend:
    """Each frame comes from one of the sources, drawn by their shares."""

    parts: tuple[tuple[Source, float], ...]
    block_size: int = 128

    def frames(self, seed: Seed, block: int, on_fault: OnFault) -> Iterator[Frame]:
        sources, weights = zip(*self.parts, strict=True)
        streams = [_endless(one, (*seed, block, n), on_fault) for n, one in enumerate(sources)]
        rng, shares = np.random.default_rng([*seed, block]), np.divide(weights, sum(weights))
        for number in rng.choice(len(streams), self.block_size, p=shares):
            yield next(streams[number])


def recorded_frames(recording: Recording, wanted: Iterable[int]) -> Iterator[Frame]:
    """Without those in which the data says that the person is out of the picture."""
    for index, image in recording.decode(wanted):
        if recording.keypoints is None:
            yield Frame(image)
        elif recording.keypoints[index, :, 2].any():
            yield Frame(image, marked_person(recording.keypoints[index]))


@lru_cache(maxsize=4)
def _order(seed: Seed, count: int, subjects: tuple[str, ...]) -> list[int]:
    """A permutation. Given the clips' subjects, it puts two clips of one subject side by side."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(count).tolist()
    if not subjects:
        return shuffled
    by_subject = defaultdict(list)
    for index in shuffled:
        by_subject[subjects[index]].append(index)
    pairs = [
        pair for own in by_subject.values() for pair in itertools.batched(own, 2, strict=False)
    ]
    return [index for place in rng.permutation(len(pairs)) for index in pairs[place]]


def _endless(source: Source, seed: Seed, on_fault: OnFault) -> Iterator[Frame]:
    empty_blocks = 0
    for block in itertools.count():
        empty_blocks += 1
        for frame in source.frames(seed, block, on_fault):
            empty_blocks = 0
            yield frame
        if empty_blocks > _MAX_EMPTY_BLOCKS:
            raise RaybodyError("Nothing in one of the data sets can be decoded. Check its files.")
