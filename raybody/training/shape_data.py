"""Phase 1's data, which phase 2 replays: a labelled data set, renders, or a mixture."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from raybody import cluster
from raybody.body.family import BodyFamily
from raybody.body.model import BodyModel
from raybody.datasets.clips import Clip, DataSet, OnFault, Sampling, spread_over
from raybody.datasets.fingerprints import subject_fingerprints
from raybody.datasets.layouts import describe, open_data
from raybody.errors import RaybodyError
from raybody.evaluation.shape import predict_betas, score_betas
from raybody.io.storage import Folder
from raybody.rendering.backgrounds import Backgrounds
from raybody.rendering.outfits import OUTFITS
from raybody.runtime.torch_network import TorchNetwork
from raybody.samples.shape import ShapeEncoder
from raybody.samples.sources import Clips, Mixture, Renders, Source
from raybody.samples.stream import Samples, joined, network_inputs
from raybody.shape.resnet import PaperNetwork
from raybody.synthesis.renders import training_renders
from raybody.weights import Phase1Data

_RENDERS_PER_EPOCH = 350_000  # as many images as the paper reports
_VALIDATION_RENDERS, _VALIDATION_CLIPS, _FRAMES_PER_VALIDATION_CLIP = 192, 500, 4


@dataclass(frozen=True)
class ShapeData:
    source: Source
    frames_per_pass: float
    description: str
    folders: dict[str, Folder]
    held_out: Clips | Renders
    held_out_description: str
    subjects: frozenset[str] = frozenset()  # fingerprints of those trained on

    @classmethod
    def open(
        cls, choice: Phase1Data, bodies: BodyFamily, backgrounds: str | None, sampling: Sampling
    ) -> "ShapeData":
        photos = Backgrounds.open(backgrounds)
        outfits = tuple(outfit for outfit in OUTFITS if outfit in (choice.outfits or OUTFITS))
        config = training_renders(photos, outfits)
        unseen = replace(config, split="test", views_per_person=1, outfits_per_person=1)
        rendered = cls(
            Renders(bodies.target, config),
            _RENDERS_PER_EPOCH,
            f"raybody's renders of CMU mocap in {', '.join(outfits)} outfits, "
            f"over {len(photos.names)} photos and random shapes",
            {"--backgrounds": photos.folder} if photos.folder else {},
            Renders(bodies.target, unseen, _VALIDATION_RENDERS // 4),
            "unseen rendered people, some cut off or partly hidden",
        )
        if choice.folder is None or choice.render_share == 1:
            return rendered
        return rendered._with_data(open_data(choice.folder), bodies, sampling, choice.render_share)

    def _with_data(
        self, data: DataSet, bodies: BodyFamily, sampling: Sampling, render_share: float
    ) -> "ShapeData":
        training, held_out = _divided(data)
        clips, name = Clips.surveyed(training, bodies, sampling), describe(data)
        mixed = replace(
            self,
            source=Mixture(clips, self.source, render_share) if render_share else clips,
            frames_per_pass=clips.pass_size / (1 - render_share),
            description=f"{len(training)} clips of {name}"
            + (f", and {render_share:.0%} {self.description}" if render_share else ""),
            folders=self.folders | {"--data": data.folder},
            subjects=subject_fingerprints(training),
        )
        if not held_out:
            return mixed
        few = Sampling(at_most=_FRAMES_PER_VALIDATION_CLIP)
        return replace(
            mixed,
            held_out=Clips.surveyed(spread_over(held_out, _VALIDATION_CLIPS), bodies, few),
            held_out_description=f"held-out frames of {name}",
        )

    def validation(self, encoder: ShapeEncoder, on_fault: OnFault) -> Samples:
        """Made once, in parallel, and the same for every run."""
        held_out = self.held_out
        if isinstance(held_out, Clips):
            samples = joined(encode_clips(held_out, encoder, on_fault))
        else:
            samples = joined(
                cluster.parallel_map(
                    lambda block: joined(encoder.samples(held_out.frames((0,), block, print))),
                    range(_VALIDATION_RENDERS // held_out.block_size),
                )
            )
        if not samples:
            raise RaybodyError("No validation clip can be used. Run `raybody inspect` on the data.")
        return samples


def encode_clips(clips: Clips, encoder: ShapeEncoder, on_fault: OnFault) -> list[Samples]:
    """Each clip's samples, which are empty if it is damaged."""

    reader = replace(clips, clips=[])  # so that no task is sent the whole list

    def encode(clip: Clip, on_own_fault: OnFault) -> Samples:
        return joined(encoder.samples(reader.frames_of(clip, on_own_fault)))

    return cluster.parallel_map_with_faults(encode, clips.clips, on_fault)


def score_network(
    network: torch.nn.Module, body: BodyModel, samples: Samples, fit_spread: bool = False
) -> dict[str, Any]:
    predicted = predict_betas(TorchNetwork(network), network_inputs(samples))
    true = samples["betas"]
    if fit_spread and isinstance(network, PaperNetwork):
        network.fit_spread(predicted - true, len(np.unique(true, axis=0)), body)
    return score_betas(body, predicted, true)


def _divided(data: DataSet) -> tuple[list[Clip], list[Clip]]:
    """With no `val` split, every tenth subject is held out. Test clips are never used."""
    if not (training := data.split("train")):
        raise RaybodyError(f"{data.folder} has no `train` split. Give the folder that holds it.")
    if len(training) < len(data.clips) and (held_out := data.split("val")):
        return training, held_out
    subjects = set(sorted({clip.subject for clip in training})[9::10])
    return (
        [clip for clip in training if clip.subject not in subjects],
        [clip for clip in training if clip.subject in subjects],
    )
