"""The photos and renders that the finder and the person network learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from raybody.body.model import open_body
from raybody.datasets.annotated_photos import open_annotated
from raybody.datasets.annotations import AnnotatedPhotos
from raybody.datasets.clips import OnFault
from raybody.datasets.model_labels import ModelLabels
from raybody.errors import RaybodyError
from raybody.rendering.backgrounds import Backgrounds
from raybody.samples.annotated import PhotoSampler, others_of, people_of, scenes_of
from raybody.samples.people import PersonSamples, plain_crops
from raybody.samples.scenes import SceneSamples, plain_scenes
from raybody.samples.sources import Blend, Renders, Source
from raybody.samples.stream import Samples
from raybody.samples.truth import Frame
from raybody.synthesis.renders import RenderConfig

_OTHERS_SHARE = 0.06
_VALIDATION_FRAMES, _VALIDATION_RENDERS = 384, 64


@dataclass(frozen=True)
class PerceptionData:
    training: tuple[AnnotatedPhotos, ...]
    held_out: tuple[AnnotatedPhotos, ...]
    mix: tuple[float, ...]  # empty to weigh each set by how much it has to teach
    render_share: float
    backgrounds: Backgrounds

    @classmethod
    def open(
        cls,
        locations: tuple[str, ...],
        mix: tuple[float, ...],
        render_share: float,
        model_labels: tuple[str, ...],
        backgrounds: str | None,
    ) -> Self:
        if mix and (len(mix) != len(locations) or not all(0 < one < np.inf for one in mix)):
            raise RaybodyError(f"Give --mix {len(locations)} weights above 0: one for each --data.")
        taught = [ModelLabels.open(one) for one in model_labels]
        training, held_out = list[AnnotatedPhotos](), list[AnnotatedPhotos]()
        for location in locations:
            data = open_annotated(location)
            photos = [photo for photo in data if not photo.is_for_testing]
            if not photos:
                raise RaybodyError(f"{location} holds only test photos. Give a training split.")
            for labels in taught:
                photos = [labels.added_to(photo) for photo in photos]
            for sets, is_held_out in ((training, False), (held_out, True)):
                own = (photo for photo in photos if photo.is_held_out == is_held_out)
                sets.append(AnnotatedPhotos.of(data.layout, data.folder, own))
        share = render_share if locations else 1
        return cls(tuple(training), tuple(held_out), mix, share, Backgrounds.open(backgrounds))

    @property
    def description(self) -> str:
        counts = [f"{len(data):,} {data.layout} photos" for data in self.training]
        return ", ".join([*counts, f"{self.render_share:.0%} renders"])

    def people(self, seed: int, unlabelled_too: bool) -> PersonSamples:
        people = [people_of(data, unlabelled_too) for data in self.training]
        others = [others_of(data) for data in self.training]
        total = sum(one.weight for one in others)
        parts = [(one, _OTHERS_SHARE * one.weight / total) for one in others if one.weight]
        return PersonSamples(Blend((*self._mixed(people, 0.15), *parts)), seed)

    def scenes(self, seed: int) -> SceneSamples:
        scenes = [scenes_of(data) for data in self.training]
        return SceneSamples(Blend(self._mixed(scenes, bystander_share=0)), seed)

    def held_out_people(self, on_fault: OnFault) -> Samples:
        return plain_crops(self._held_out([people_of(data) for data in self.held_out], on_fault))

    def held_out_scenes(self, on_fault: OnFault) -> Samples:
        listed = [data.where(lambda photo: photo.lists_everyone) for data in self.held_out]
        return plain_scenes(self._held_out([scenes_of(data) for data in listed], on_fault))

    def _mixed(
        self, sets: list[PhotoSampler], bystander_share: float
    ) -> tuple[tuple[Source, float], ...]:
        for sampler in sets:
            if not sampler.weight:
                raise RaybodyError(
                    f"No photo in {sampler.photos.folder} has a person with keypoints or a mask "
                    "to train on. Leave it out, or add masks with --model-labels."
                )
        weights = np.array(self.mix or [one.weight for one in sets])
        shares = (1 - self.render_share) * weights / max(weights.sum(), 1e-9)
        config = RenderConfig(
            "train", 256, self.backgrounds, views_per_person=6, bystander_share=bystander_share,
            standing_share=0.25, seated_share=0.15, frontal_share=0.3, tilt=1.5,
        )  # fmt: skip
        renders = Renders(open_body(), config, obstructs=False)
        return *zip(sets, shares.tolist(), strict=True), (renders, self.render_share)

    def _held_out(self, sets: list[PhotoSampler], on_fault: OnFault) -> list[Frame]:
        """Renders stand in where too few photos are held out."""
        rng, frames = np.random.default_rng(0), list[Frame]()
        count = sum(len(sampler.entries) for sampler in sets)
        for sampler in sets:
            rows = np.flatnonzero(rng.random(len(sampler.entries)) * count < _VALIDATION_FRAMES)
            frames += sampler.frames_at(rows, rng, on_fault)
        if (missing := _VALIDATION_RENDERS - len(frames)) > 0:
            renders = Renders(open_body(), RenderConfig("test", 256), missing)
            frames += renders.frames((0,), 0, on_fault)
        return [frames[index] for index in rng.permutation(len(frames))]
