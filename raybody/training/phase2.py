"""Phase 2: a person's shape is the same in every outfit, so one label serves them all."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from raybody.body.family import BodyFamily
from raybody.datasets.clips import Clip, DataSet, OnFault, Sampling, skipping_faults, spread_over
from raybody.datasets.fingerprints import subject_fingerprints
from raybody.datasets.layouts import describe, open_data
from raybody.datasets.rendered_subjects import rendered_subjects
from raybody.errors import BodyError, RaybodyError
from raybody.io.storage import Folder, open_folder
from raybody.samples.shape import ShapeEncoder, ShapeSamples
from raybody.samples.sources import Clips, Mixture
from raybody.samples.stream import Samples, joined
from raybody.shape.loss import ShapeLoss
from raybody.training import subject_labels
from raybody.training.recipes import Overrides, Recipe, RecipeName, recipe_for
from raybody.training.shape_data import ShapeData, encode_clips, score_network
from raybody.training.subject_labels import (
    LabelSource,
    RecordedSubject,
    find_subjects,
    label_subjects,
)
from raybody.training.task import Job, Task
from raybody.weights import Phase1Data, Weights

LABELS = "labels.parquet"
_TEST_FRAMES = Sampling(at_most=10)
_MAX_TEST_CLIPS, _MAX_NAMES_SHOWN = 200, 12


@dataclass(frozen=True)
class Phase2:
    data: str | None = None
    references: tuple[str, ...] = ("sport",)
    labels: LabelSource = "reference"
    test_subjects: tuple[str, ...] = ()
    replay: float | None = None
    phase1_data: str | None = None
    backgrounds: str | None = None
    body: str | None = None
    weights: str | None = None
    architecture: str | None = None
    recipe: RecipeName = "default"
    overrides: Overrides = field(default_factory=Overrides)
    seed: int = 0

    def job(self, notify: Callable[[str], None]) -> Job:
        base = Weights.open(self.weights)
        architecture = base.architecture("shape")
        if self.architecture not in (None, architecture):
            raise RaybodyError(
                f"Phase 2 fine-tunes --weights, which hold a {architecture}, and not a "
                f"{self.architecture}. Train phase 1 with this --arch, and give that as --weights."
            )
        recipe = recipe_for(self.recipe, architecture, phase=2)
        if self.replay is not None:
            recipe = replace(recipe, replay_share=self.replay)
        bodies = BodyFamily.open(self.body).for_body(base.body)
        data = open_data(self.data) if self.data else rendered_subjects(bodies, self.backgrounds)
        trained, tested = self._divide(data)
        choice, earlier = self._earlier_data(base, bodies, recipe)
        name = describe(data)
        tuning = _FineTuning(self, base, bodies, recipe, earlier, trained, tested, name, notify)
        description = f"{len(trained)} subjects of {name}"
        if recipe.replay_share:
            description += f"; {recipe.replay_share:.0%} replayed from {earlier.description}"
        folders = {f"phase 1's {option}": folder for option, folder in earlier.folders.items()}
        folders |= {"--data": data.folder} if self.data else {}
        subjects = earlier.subjects.union(
            base.card.networks["shape"].training.subjects or (),
            subject_fingerprints(clip for one in trained for clip in one.clips if self.data),
        )
        settings = {
            "job": "phase2", "weights": base.id, "recipe": self.recipe, **folders,
            "data": description, "clips": len(data.clips), "reference": self.references,
            "labels": self.labels, "test_subject": self.test_subjects, "seed": self.seed,
            **vars(self.overrides),
        }  # fmt: skip
        return Job(
            role="shape",
            architecture=architecture,
            body=base.body,
            base=base,
            data=description,
            settings=settings,
            folders=folders,
            prepare=tuning.prepare,
            phase1_data=choice,
            subjects=subjects,
        )

    def _divide(self, data: DataSet) -> tuple[list[RecordedSubject], list[RecordedSubject]]:
        subjects = find_subjects(data, self.references, self.labels)
        if unknown := set(self.test_subjects) - {subject.name for subject in subjects}:
            raise RaybodyError(
                f"There is no subject {min(unknown)} in {data.folder}. "
                f"It has {_listed([subject.name for subject in subjects])}."
            )
        usable = [s for s in subjects if s.reference or s.is_known]
        if not usable:
            outfits = _listed(sorted({clip.outfit for clip in data.clips}))
            raise RaybodyError(
                f"No subject in {data.folder} has an outfit called {' or '.join(self.references)}. "
                f"Give the tightest as --reference: {outfits}. "
                "The layout is SUBJECT/OUTFIT/ with photos or videos."
            )
        trained = {s.name: s for s in usable if s.name not in self.test_subjects}
        if not trained:
            raise RaybodyError("Every subject with a reference is a test subject. Add more people.")
        return list(trained.values()), [s for s in subjects if s.name not in trained]

    def _earlier_data(
        self, base: Weights, bodies: BodyFamily, recipe: Recipe
    ) -> tuple[Phase1Data, ShapeData]:
        choice = base.card.networks["shape"].training.phase1_data or Phase1Data()
        if self.phase1_data == "renders":
            choice = Phase1Data(outfits=choice.outfits)
        elif self.phase1_data:
            share = choice.render_share if choice.folder else 0
            folder = str(open_folder(self.phase1_data))
            choice = Phase1Data(folder=folder, render_share=share, outfits=choice.outfits)
        try:
            return choice, ShapeData.open(choice, bodies, self.backgrounds, recipe.sampling)
        except RaybodyError as error:
            if choice.folder is None or isinstance(error, BodyError):
                raise
            raise RaybodyError(
                f"Cannot use phase 1's data. {error} "
                "Give --phase1-data: its place now, or `renders`."
            ) from error


@dataclass(frozen=True)
class _FineTuning:
    options: Phase2
    base: Weights
    bodies: BodyFamily
    recipe: Recipe
    earlier: ShapeData
    trained: list[RecordedSubject]
    tested: list[RecordedSubject]
    data_name: str
    notify: Callable[[str], None]

    def prepare(self, out: Folder, on_fault: OnFault) -> Task:
        encoder, body, share = ShapeEncoder.of(self.base), self.base.body, self.recipe.replay_share
        clips, unlabelled = self._labelled_clips(out, on_fault)
        source = Mixture(clips, self.earlier.source, share) if share else clips
        plan = self.recipe.planned(clips.pass_size / (1 - share), self.options.overrides)
        validation = self.earlier.validation(encoder, on_fault)
        held_out = f"{len(validation['inputs'])} {self.earlier.held_out_description}"
        sets = {f"Phase 1's data: {held_out}": validation}
        if test := self._test_samples(unlabelled, on_fault):
            sets[f"{len(test['inputs'])} frames of test subjects of {self.data_name}"] = test

        def finish(network: torch.nn.Module) -> dict[str, Any]:
            scores = {}
            for name, samples in sets.items():
                before = score_network(self.base.module("shape"), body, samples)
                after = score_network(network, body, samples, fit_spread=samples is validation)
                scores[name] = {
                    "before": before["model"],
                    "after": after["model"],
                    "mean shape": after["mean shape"],
                }
            return scores

        loss = ShapeLoss(body, self.recipe.squared_betas_only)
        stream = ShapeSamples(source, encoder, self.options.seed)
        # The validation data is phase 1's, on which the least tuned step would look best.
        network = self.base.module("shape")
        return Task(network, loss, plan, stream, validation, finish, keeps_best=False)

    def _labelled_clips(
        self, out: Folder, on_fault: OnFault
    ) -> tuple[Clips, list[RecordedSubject]]:
        entries = label_subjects(self.trained, self.base, self.bodies, on_fault)
        labels = {entry.subject.name: entry.label for entry in entries}
        others = [s for s in self.trained + self.tested if s.name not in labels]
        out.write(LABELS, subject_labels.to_parquet(entries, others, self.base.body))
        self.notify(f"Labelled {len(labels)} subjects: {out.locate(LABELS)}")
        if lacking := [s.name for s in others if s.name not in self.options.test_subjects]:
            self.notify(f"No usable reference, so not trained on: {_listed(lacking)}.")
        clips = [clip for entry in entries for clip in self._training_clips(entry.subject)]
        if not clips:
            raise RaybodyError(
                "No subject has both a usable reference and another outfit. "
                "Run `raybody inspect` on the data."
            )
        return Clips.surveyed(clips, self.bodies, self.recipe.sampling, labels), others

    def _training_clips(self, subject: RecordedSubject) -> list[Clip]:
        if self.recipe.trains_on_reference or subject.is_known:
            return subject.clips
        reference = {clip.file.name for clip in subject.reference}
        return [clip for clip in subject.clips if clip.file.name not in reference]

    def _test_samples(self, subjects: list[RecordedSubject], on_fault: OnFault) -> Samples:
        """Empty unless the data gives their true shapes, in a body model that is at hand."""
        candidates = [clip for subject in subjects for clip in subject.clips]
        clips = []
        for clip in spread_over(candidates, _MAX_TEST_CLIPS):
            with skipping_faults(clip, on_fault), suppress(BodyError):
                if (shape := clip.open().shape) and shape.resolve(self.bodies):
                    clips.append(clip)
        source = Clips(clips, self.bodies, _TEST_FRAMES, frames_per_clip=1)
        return joined(encode_clips(source, ShapeEncoder.of(self.base), on_fault))


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
