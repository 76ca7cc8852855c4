"""What the shape networks are trained to minimise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raybody.body.model import BodyModel
from raybody.body.population import prior
from raybody.geometry.metrics import mean_distance, scale_corrected_distance
from raybody.shape.fusion import VIEWS_PER_PERSON, fused, view_weights
from raybody.shape.networks import Gaussian

_EVERY_NTH_VERTEX = 23
# About the mean shape's errors, so that size, which a photo hardly shows, does not drown build.
_RAW_ERROR_M, _SCALE_CORRECTED_ERROR_M = 0.035, 0.014
_LIKELIHOOD_WEIGHT, _CONSISTENCY_WEIGHT, _FUSION_WEIGHT = 0.1, 0.1, 0.7
_SHARE_OF_VIEWS_FUSED = 0.75


class ShapeLoss(nn.Module):
    template: Tensor
    shapedirs: Tensor
    prior_mean: Tensor
    prior_precision: Tensor

    def __init__(self, body: BodyModel, squared_betas_only: bool = False) -> None:
        """The paper's loss is the mean squared error of the betas. Ours is mostly the mesh's."""
        super().__init__()
        self._squared_betas_only = squared_betas_only
        for name in ("template", "shapedirs"):
            values = getattr(body.vertices, name)[::_EVERY_NTH_VERTEX]
            self.register_buffer(name, torch.tensor(values))
        for name, values in zip(("prior_mean", "prior_precision"), prior(body), strict=True):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(
        self, predicted: Gaussian, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        (mean, evidence, *experts), true = predicted, batch["betas"]
        # Each expert answers for itself too, or they would lean on each other.
        errors, raw, corrected = self._errors(torch.stack([mean, *experts]), true)
        loss = errors.mean()
        has_groups = len(true) >= VIEWS_PER_PERSON and not self._squared_betas_only
        if self.training and has_groups:
            loss = loss + _CONSISTENCY_WEIGHT * _inconsistency(mean, true)
        if evidence.requires_grad:
            precision = self.prior_precision + evidence @ evidence.mT
            # A model's own labels would teach the spread that the model is always right.
            unlikelihood = batch["is_true"] * _negative_log_likelihood(mean - true, precision)
            loss = loss + _LIKELIHOOD_WEIGHT * unlikelihood.mean()
            if has_groups:
                loss = loss + _FUSION_WEIGHT * self._fusion_error(mean, precision, batch)
        return {
            "loss": loss,
            "mpve_mm": 1000 * raw[0].mean(),
            "scale_corrected_mm": 1000 * corrected[0].mean(),
        }

    def _errors(self, means: Tensor, true: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each sample's loss, and its raw and scale-corrected distances."""
        meshes, true_mesh = self._vertices(means), self._vertices(true)
        raw, corrected = (
            metric(meshes, true_mesh) for metric in (mean_distance, scale_corrected_distance)
        )
        loss = (means - true).square().mean(dim=-1)
        if not self._squared_betas_only:
            loss = 0.2 * loss + 0.6 * raw / _RAW_ERROR_M + corrected / _SCALE_CORRECTED_ERROR_M
        return loss, raw, corrected

    def _fusion_error(self, mean: Tensor, precision: Tensor, batch: dict[str, Tensor]) -> Tensor:
        """Neighbours that show one person are fused as photos are, so each learns what it adds."""
        means, precisions, true, is_true = map(
            _grouped, (mean, precision, batch["betas"], batch["is_true"])
        )
        is_kept = torch.rand_like(is_true) < _SHARE_OF_VIEWS_FUSED
        is_kept[:, 0] = True
        is_given = ((true == true[:, :1]).all(dim=-1) & is_kept).float()
        weights = view_weights(means.detach(), precisions.detach(), is_given)
        offset, _ = fused(means - self.prior_mean, precisions, weights, self.prior_precision)
        errors = self._errors(self.prior_mean + offset, true[:, 0])[0]
        return (is_true[:, 0] * (is_given.sum(dim=1) > 1) * errors).mean()

    def _vertices(self, betas: Tensor) -> Tensor:
        return self.template + (betas @ self.shapedirs.flatten(0, 1).T).unflatten(-1, (-1, 3))


def _negative_log_likelihood(
    error: Float[Tensor, "batch betas"], precision: Tensor
) -> Float[Tensor, " batch"]:
    """Under a Gaussian, less a constant."""
    factor = torch.linalg.cholesky_ex(precision).L
    whitened = (error[:, None] @ factor)[:, 0]
    return whitened.square().sum(dim=1) / 2 - factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)


def _inconsistency(predicted: Tensor, true: Tensor) -> Float[Tensor, ""]:
    """The paper's idea as a loss: one body in two outfits gives one shape."""
    predicted, true = _grouped(predicted), _grouped(true)
    is_same_person = (true[:, None] == true[:, :, None]).all(dim=-1)
    gaps = (predicted[:, None] - predicted[:, :, None]).square().mean(dim=-1)
    return (is_same_person * gaps).mean()


def _grouped(values: Tensor) -> Tensor:
    """A batch is drawn in groups, each of one person if the data has that many views of them."""
    count = len(values) // VIEWS_PER_PERSON * VIEWS_PER_PERSON
    return values[:count].unflatten(0, (-1, VIEWS_PER_PERSON))
