"""How the finder and the person networks are trained: one record for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from jaxtyping import UInt8
from torch import Tensor, nn

from raybody.datasets.clips import OnFault
from raybody.geometry.crops import BEYOND_PHOTO
from raybody.perception.distillation import DistilledLoss
from raybody.perception.finder_loss import FinderLoss
from raybody.perception.person_loss import PersonLoss
from raybody.samples.stream import Samples, SampleStream
from raybody.training.perception_data import PerceptionData
from raybody.training.task import Optimisation

_LAYER_DECAY, _LAYERS, _HEAD_FACTOR = 0.85, 12, 5.0


@dataclass(frozen=True)
class PerceptionRecipe:
    architecture: str
    plan: Optimisation  # from pretrained weights, on a GPU
    stream: Callable[[PerceptionData, int], SampleStream]  # given a seed
    validation: Callable[[PerceptionData, OnFault], Samples]
    loss: Callable[[Callable[[], nn.Module]], nn.Module]  # given a way to the large network
    reported: tuple[str, ...]  # of the loss's means
    render_share: float

    @property
    def onwards(self) -> Optimisation:
        """From trained weights: short and gentle enough for a CPU."""
        rate = self.plan.learning_rate / 20
        return replace(
            self.plan, steps=1000, batch_size=32, learning_rate=rate, buffer_size=1024,
            freeze_batch_norm=True, uses_muon=False,
        )  # fmt: skip


def large_rate_factor(name: str) -> float:
    """What DINOv2 learned first changes least."""
    if not name.startswith("transformer."):
        return _HEAD_FACTOR
    block = re.match(r"transformer\.blocks\.(\d+)", name)
    depth = int(block[1]) + 1 if block else _LAYERS if ".norm." in name else 0
    return _LAYER_DECAY ** (_LAYERS - depth)


def recolour(pictures: UInt8[Tensor, "batch height width 3"]) -> Tensor:
    """Other light and other cameras. The grey beyond the photo stays as it is."""
    count, device = len(pictures), pictures.device

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1, device=device)

    identity, grey = torch.eye(3, device=device), torch.full((3, 3), 1 / 3, device=device)
    saturation = uniform(0.5, 1.4) * (uniform(0, 1) > 0.07)
    tint = 0.04 * torch.randn(count, 3, 3, device=device)
    contrast = uniform(-0.45, 0.3).exp()
    mixing = contrast * (grey + saturation * (identity - grey + tint) + 0.5 * tint * identity)
    shift = 110 * (1 - contrast) + uniform(-28, 24)
    pixels, changed = pictures.flatten(1, 2), shift
    for channel in range(3):  # three-wide matrix products are slow
        changed = torch.addcmul(changed, pixels[..., channel, None], mixing[:, None, channel])
    is_beyond = (pixels == BEYOND_PHOTO).all(dim=-1, keepdim=True)
    return torch.where(is_beyond, pixels, changed.clamp_(0, 255).byte()).view_as(pictures)


_LARGE = PerceptionRecipe(
    architecture="dinov2-person",
    plan=Optimisation(
        steps=20_000, batch_size=256, learning_rate=3e-4, weight_decay=0.1, reuse=1,
        buffer_size=4096, augment=recolour, rate_factor=large_rate_factor,
    ),
    stream=lambda data, seed: data.people(seed, unlabelled_too=False),
    validation=PerceptionData.held_out_people,
    loss=lambda large: PersonLoss(),
    reported=("visible_near", "hidden_near", "mask_iou"),
    render_share=0.14,
)  # fmt: skip
RECIPES = {
    "person-large": _LARGE,
    "person-small": replace(
        _LARGE,
        architecture="mobilenet-person",
        plan=Optimisation(
            steps=12_000, batch_size=512, learning_rate=2.5e-3, weight_decay=0.04, reuse=2,
            buffer_size=8192, augment=recolour, uses_muon=True,
        ),
        stream=lambda data, seed: data.people(seed, unlabelled_too=True),
        loss=lambda large: DistilledLoss(large()),
    ),
    "finder": PerceptionRecipe(
        architecture="mobilenet-finder",
        plan=Optimisation(
            steps=10_000, batch_size=192, learning_rate=2e-3, weight_decay=0.05, reuse=2,
            buffer_size=4096, augment=recolour, uses_muon=True,
        ),
        stream=PerceptionData.scenes,
        validation=PerceptionData.held_out_scenes,
        loss=lambda large: FinderLoss(),
        reported=("recall", "cell_precision"),
        render_share=0.03,
    ),
}  # fmt: skip
