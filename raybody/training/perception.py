"""The jobs that train the finder and the two person networks."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from raybody.datasets.clips import OnFault
from raybody.io.downloads import dinov2_checkpoint, mobilenet_checkpoint
from raybody.io.storage import Folder
from raybody.samples.stream import Samples, network_inputs
from raybody.training.learner import Learner
from raybody.training.perception_data import PerceptionData
from raybody.training.perception_recipes import RECIPES
from raybody.training.recipes import Overrides, overridden
from raybody.training.task import Job, Task
from raybody.weights import Sample, Weights, new_network

PerceptionRole = Literal["finder", "person-large", "person-small"]

_CALIBRATION_SAMPLES = 96


@dataclass(frozen=True)
class Perception:
    role: PerceptionRole
    data: tuple[str, ...] = ()
    mix: tuple[float, ...] = ()
    render_share: float | None = None
    model_labels: tuple[str, ...] = ()
    backgrounds: str | None = None
    weights: str | None = None
    anew: bool = False  # from DINOv2's or ImageNet's weights, and not from `weights`
    overrides: Overrides = field(default_factory=Overrides)
    seed: int = 0

    def job(self) -> Job:
        base, recipe = Weights.open(self.weights), RECIPES[self.role]
        share = recipe.render_share if self.render_share is None else self.render_share
        data = PerceptionData.open(self.data, self.mix, share, self.model_labels, self.backgrounds)
        stream = recipe.stream(data, self.seed)
        is_known = self.role in base.card.networks
        anew = self.anew or not is_known
        loss = recipe.loss(lambda: base.module("person-large"))
        plan = overridden(recipe.plan if anew else recipe.onwards, self.overrides)
        if anew:
            download = dinov2_checkpoint if self.role == "person-large" else mobilenet_checkpoint
            download()  # fails here, before Ray starts

        def prepare(_: Folder, on_fault: OnFault) -> Task:
            torch.manual_seed(self.seed)
            network = new_network(recipe.architecture) if anew else base.module(self.role)
            if anew:
                network.load_pretrained()  # type: ignore[operator]
            validation = recipe.validation(data, on_fault)

            def finish(trained: torch.nn.Module) -> dict[str, Any]:
                def scores(one: torch.nn.Module) -> dict[str, float]:
                    plain = replace(plan, rate_factor=None)
                    means = Learner(one, loss, plain, torch.device("cpu")).validate(validation)
                    return {name: round(means[name], 3) for name in recipe.reported}

                rows = {"before": scores(base.module(self.role))} if is_known else {}
                rows["after"] = scores(trained)
                return {f"{len(validation['inputs'])} held-out samples of the training data": rows}

            calibration = calibration_of(validation)
            return Task(network, loss, plan, stream, validation, finish, calibration=calibration)

        folders = {f"--data {one.folder}": one.folder for one in data.training}
        folders |= {"--backgrounds": data.backgrounds.folder} if data.backgrounds.folder else {}
        settings = {
            "job": self.role, "weights": base.id, "anew": self.anew, "data": data.description,
            "folders": sorted(map(str, folders.values())), "mix": self.mix,
            "model_labels": self.model_labels, "seed": self.seed, **vars(self.overrides),
        }  # fmt: skip
        return Job(
            role=self.role,
            architecture=recipe.architecture,
            body=base.body,
            base=base,
            data=data.description,
            settings=settings,
            folders=folders,
            prepare=prepare,
        )


def calibration_of(samples: Samples) -> list[Sample]:
    columns = (values[:_CALIBRATION_SAMPLES] for values in network_inputs(samples))
    return list(zip(*columns, strict=True))
