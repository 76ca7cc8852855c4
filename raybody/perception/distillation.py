"""The small person network learns all that the large one says, as well as the labels."""

from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from raybody.perception.framing import HEIGHT
from raybody.perception.person_loss import PersonLoss
from raybody.perception.person_network import PersonOutputs

_LABELS_WEIGHT = 0.4
_WEIGHTS = {
    "heatmaps": 1.6, "beyond": 0.7, "regressed": 1.5, "states": 1.2, "depths": 6.0, "mask": 6.0,
    "body": 0.3, "bmi": 1.0,
}  # fmt: skip


class DistilledLoss(nn.Module):
    def __init__(self, teacher: nn.Module) -> None:
        super().__init__()
        self.labels, self.teacher = PersonLoss(), teacher.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        self.training = mode  # the teacher stays as it is
        return self

    def forward(
        self, predicted: PersonOutputs, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        means = self.labels(predicted, batch)
        if not self.training:
            return means
        crops = batch["inputs"]
        with torch.autocast(crops.device.type, torch.bfloat16, enabled=crops.is_cuda):
            taught = self.teacher(crops, batch["measures"])
        gaps = _gaps(predicted, taught)
        # What the teacher says of a cat's wrists is not worth learning.
        matters = taught.body_logit.sigmoid().clamp(min=0.1)
        imitation = sum(
            _WEIGHTS[name] * (gap if name == "body" else matters * gap).mean()
            for name, gap in gaps.items()
        )
        return means | {"loss": _LABELS_WEIGHT * means["loss"] + imitation}


def _gaps(own: PersonOutputs, taught: PersonOutputs) -> dict[str, Float[Tensor, " batch"]]:
    beyond = taught.beyond_logits.sigmoid()
    heatmaps = _divergence(own.heatmap_logits.flatten(2), taught.heatmap_logits.flatten(2))
    distances = ((own.regressed - taught.regressed) / HEIGHT).norm(dim=-1)
    return {
        "heatmaps": ((1 - beyond) * heatmaps).mean(dim=1),
        "beyond": _binary(own.beyond_logits, taught.beyond_logits).mean(dim=1),
        "regressed": ((0.2 + 0.8 * beyond) * distances).mean(dim=1),
        "states": _divergence(own.state_logits, taught.state_logits).mean(dim=1),
        "depths": (own.depths_m - taught.depths_m).abs().mean(dim=1),
        "mask": _binary(own.mask_logits, taught.mask_logits).mean(dim=(1, 2)),
        "body": _binary(own.body_logit, taught.body_logit),
        "bmi": (own.log_bmi - taught.log_bmi).abs(),
    }


def _divergence(own: Tensor, taught: Tensor) -> Tensor:
    own, taught = own.log_softmax(dim=-1), taught.log_softmax(dim=-1)
    return (taught.exp() * (taught - own)).sum(dim=-1)


def _binary(own: Tensor, taught: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(own, taught.sigmoid(), reduction="none")
