"""What the shape networks are trained to minimise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.body.model import BodyModel
from raybody.metrics import mean_distance, scale_corrected_distance
from raybody.shape.networks import Gaussian

_EVERY_NTH_VERTEX = 23
# About the mean shape's errors, so that size, which a photo hardly shows, does not drown build.
_RAW_ERROR_M, _SCALE_CORRECTED_ERROR_M = 0.035, 0.014
_LIKELIHOOD_WEIGHT, _CONSISTENCY_WEIGHT = 0.1, 0.1


class ShapeLoss(nn.Module):
    template: Tensor
    shapedirs: Tensor

    def __init__(self, body: BodyModel, squared_betas_only: bool = False) -> None:
        """The paper's loss is the mean squared error of the betas. Ours is mostly the mesh's."""
        super().__init__()
        self._squared_betas_only = squared_betas_only
        for name in ("template", "shapedirs"):
            values = getattr(body.vertices, name)[::_EVERY_NTH_VERTEX]
            self.register_buffer(name, torch.tensor(values))

    def forward(
        self, predicted: Gaussian, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        (mean, cholesky, *experts), true = predicted, batch["betas"]
        # Each expert answers for itself too, or they would lean on each other.
        means = torch.stack([mean, *experts])
        meshes, true_mesh = self._vertices(means), self._vertices(true)
        raw, corrected = (
            metric(meshes, true_mesh) for metric in (mean_distance, scale_corrected_distance)
        )
        loss = (means - true).square().mean()
        if not self._squared_betas_only:
            loss = (
                0.2 * loss
                + 0.6 * raw.mean() / _RAW_ERROR_M
                + corrected.mean() / _SCALE_CORRECTED_ERROR_M
            )
            if self.training:
                loss = loss + _CONSISTENCY_WEIGHT * _inconsistency(mean, true)
        if cholesky.requires_grad:
            gaussian = torch.distributions.MultivariateNormal(
                mean, scale_tril=cholesky, validate_args=False
            )
            # A model's own labels would teach the spread that the model is always right.
            loss = loss - _LIKELIHOOD_WEIGHT * (batch["is_true"] * gaussian.log_prob(true)).mean()
        return {
            "loss": loss,
            "mpve_mm": 1000 * raw[0].mean(),
            "scale_corrected_mm": 1000 * corrected[0].mean(),
        }

    def _vertices(self, betas: Tensor) -> Tensor:
        return self.template + torch.einsum("vck,...k->...vc", self.shapedirs, betas)


def _inconsistency(predicted: Tensor, true: Tensor) -> Float[Tensor, ""]:
    """The paper's idea as a loss: one body in two outfits gives one shape."""
    is_same_person = (true[1:] == true[:-1]).all(dim=1)
    return (is_same_person * (predicted[1:] - predicted[:-1]).square().mean(dim=1)).mean() * 2
