"""Phase 1: a new shape network, from frames whose betas are known."""

from dataclasses import dataclass, field
from typing import Any

import torch

from raybody.body.family import BodyFamily
from raybody.datasets.clips import OnFault
from raybody.errors import RaybodyError
from raybody.io.downloads import resnet50_checkpoint
from raybody.io.storage import Folder, open_folder
from raybody.samples.masks import MaskSamples
from raybody.samples.shape import ShapeEncoder, ShapeSamples
from raybody.samples.stream import SampleStream
from raybody.shape.image_features import dinov2_onnx
from raybody.shape.loss import ShapeLoss
from raybody.shape.resnet import PaperNetwork
from raybody.training.recipes import Overrides, RecipeName, recipe_for
from raybody.training.shape_data import ShapeData, score_network
from raybody.training.task import Job, Task
from raybody.weights import ADDED_ROLES, Phase1Data, Weights, new_network

_MASKS = "rendered masks, mostly of people who pose to be measured"


@dataclass(frozen=True)
class Phase1:
    data: str | None = None
    render_share: float | None = None
    outfits: tuple[str, ...] | None = None
    backgrounds: str | None = None
    body: str | None = None
    weights: str | None = None
    architecture: str | None = None
    recipe: RecipeName = "default"
    overrides: Overrides = field(default_factory=Overrides)
    seed: int = 0
    onwards: bool = False

    def job(self) -> Job:
        architecture = self.architecture or (
            "resnet50" if self.recipe == "paper" else "silhouette-cnn"
        )
        if self.data is None and self.render_share not in (None, 1):
            raise RaybodyError("--render-share mixes renders into a data set. Give --data too.")
        choice = Phase1Data(
            folder=self.data and str(open_folder(self.data)),
            render_share=(self.render_share or 0) if self.data else 1,
            outfits=self.outfits,
        )
        recipe = recipe_for(self.recipe, architecture, phase=1)
        base, bodies = Weights.open(self.weights), BodyFamily.open(self.body)
        role = ADDED_ROLES.get(architecture, "shape")
        if role != "shape":
            bodies = bodies.for_body(base.body)
            if self.recipe == "paper" or (role == "masks" and self.data):
                option = "--recipe" if self.recipe == "paper" else "--data"
                raise RaybodyError(f"--arch {architecture} takes no {option}. Leave it out.")
        data = ShapeData.open(choice, bodies, self.backgrounds, recipe.sampling)
        plan = recipe.planned(data.frames_per_pass, self.overrides)
        if self.onwards and (base.architecture(role), base.body) != (architecture, bodies.target):
            raise RaybodyError(
                f"--weights hold no {architecture} for this body to go on from. Drop --onwards."
            )
        if architecture == "resnet50":  # fails here, and not in every worker
            resnet50_checkpoint()
        if role == "image":
            dinov2_onnx()
        description = _MASKS if role == "masks" else data.description

        def prepare(_: Folder, on_fault: OnFault) -> Task:
            torch.manual_seed(self.seed)
            network = base.module(role) if self.onwards else new_network(architecture)
            encoder = ShapeEncoder(architecture, base)
            if isinstance(network, PaperNetwork) and not self.onwards:
                network.load_imagenet()
            stream: SampleStream = ShapeSamples(data.source, encoder, self.seed)
            if role == "masks":
                stream, held_out = MaskSamples(bodies.target, self.seed), f"unseen {_MASKS}"
                validation = next(MaskSamples(bodies.target, 0, "test", 512)(0, on_fault))
            else:
                validation = data.validation(encoder, on_fault)
                held_out = data.held_out_description

            def finish(trained: torch.nn.Module) -> dict[str, Any]:
                scores = score_network(trained, bodies.target, validation, fit_spread=True)
                return {f"{len(validation['inputs'])} {held_out}": scores}

            loss = ShapeLoss(bodies.target, recipe.squared_betas_only)
            keeps_best = self.recipe != "paper"
            return Task(network, loss, plan, stream, validation, finish, keeps_best=keeps_best)

        settings = {
            "job": "phase1", "arch": architecture, "recipe": self.recipe, "body": bodies.target.id,
            **data.folders, "data": data.description, "seed": self.seed, **vars(self.overrides),
        }  # fmt: skip
        settings |= {"weights": base.id} if self.onwards else {}
        return Job(
            role=role,
            architecture=architecture,
            body=bodies.target,
            base=base,
            data=description,
            settings=settings,
            folders=data.folders,
            prepare=prepare,
            phase1_data=choice,
            subjects=data.subjects,
        )
