"""What the person network is trained to minimise. What a sample does not know costs nothing."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional

from raybody.geometry.skeletons import LIMB_KEYPOINTS
from raybody.perception.framing import HEATMAP_STRIDE, HEIGHT, WIDTH, State
from raybody.perception.person_network import PersonOutputs

_TARGET_SIGMA_CELLS = 1.1
_TYPICAL_KNOWN_POINTS = 14  # a constant, so that workers' gradients add up as one batch's would
_WEIGHTS = {
    "heatmaps": 1.0, "beyond": 0.5, "regressed": 1.5, "spreads": 0.2, "states": 0.7,
    "depths": 6.0, "mask": 4.0, "body": 0.3, "bmi": 2.0,
}  # fmt: skip
_NEAR_PX = 10


class PersonLoss(nn.Module):
    def forward(
        self, predicted: PersonOutputs, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        is_placed, true = _known(batch["points"])
        is_placed = is_placed.all(dim=-1)
        is_on_map = is_placed & ((true > 0) & (true < HEIGHT)).all(dim=-1) & (true[..., 0] < WIDTH)
        is_beyond = is_placed & ~is_on_map
        errors = (predicted.points.detach() - true).norm(dim=-1)
        has_depth, depths = _known(batch["depths_m"])
        is_judged, is_body = _known(batch["is_body"])
        possible = predicted.state_logits.masked_fill(~batch["states"], -torch.inf)
        by_point = {
            "heatmaps": is_on_map * _heatmap_divergence(predicted.heatmap_logits, true),
            "beyond": is_placed * _cross_entropy(predicted.beyond_logits, is_beyond.float()),
            "regressed": (0.2 * is_on_map + is_beyond)
            * ((predicted.regressed - true) / HEIGHT).norm(dim=-1),
            "spreads": is_placed * (predicted.log_spreads - (errors + 0.5).log()).abs(),
            "states": predicted.state_logits.logsumexp(dim=-1) - possible.logsumexp(dim=-1),
            "depths": has_depth * (predicted.depths_m - depths).abs(),
        }
        terms = {name: term.sum(dim=1) / _TYPICAL_KNOWN_POINTS for name, term in by_point.items()}
        mask_loss, overlap = _mask_terms(predicted.mask_logits, batch["mask"] / 255)
        terms["mask"] = batch["has_mask"] * mask_loss
        terms["body"] = is_judged * _cross_entropy(predicted.body_logit, is_body)
        has_bmi, log_bmi = _known(batch["bmi"].log())
        terms["bmi"] = has_bmi * (predicted.log_bmi - log_bmi).abs()
        means = {name: term.mean() for name, term in terms.items()}

        is_limb = torch.zeros_like(is_placed)
        is_limb[:, LIMB_KEYPOINTS] = is_on_map[:, LIMB_KEYPOINTS]
        closeness = _mean_where(is_limb, torch.exp(-0.5 * (errors / _NEAR_PX) ** 2))
        mask_iou = _mean_where(batch["has_mask"], overlap)
        is_visible = batch["states"][..., State.VISIBLE]
        is_told = is_limb & (batch["states"].sum(dim=-1) == 1)
        says_visible = predicted.state_logits.argmax(dim=-1) == State.VISIBLE
        return means | {
            "loss": torch.stack([_WEIGHTS[name] * mean for name, mean in means.items()]).sum(),
            "visible_near": _mean_where(is_limb & is_visible, errors < _NEAR_PX),
            "hidden_near": _mean_where(is_limb & ~is_visible, errors < _NEAR_PX),
            "visible_called": _mean_where(is_told & is_visible, says_visible),
            "hidden_called": _mean_where(is_told & ~is_visible, ~says_visible),
            "mask_iou": mask_iou,
            "error": 1.5 - closeness - 0.5 * mask_iou,
        }


def _known(values: Tensor) -> tuple[Bool[Tensor, "..."], Tensor]:
    return values.isfinite(), values.nan_to_num()


def _mean_where(counts: Tensor, values: Tensor) -> Tensor:
    return (counts * values).sum() / counts.sum().clamp(min=1)


def _cross_entropy(logits: Tensor, true: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, true, reduction="none")


def _heatmap_divergence(
    logits: Float[Tensor, "batch points rows columns"], true: Float[Tensor, "batch points 2"]
) -> Float[Tensor, "batch points"]:
    """KL from a Gaussian at the truth, which is the product of one across and one down."""
    cells = true / HEATMAP_STRIDE - 0.5
    across, down = (
        _gaussian(torch.arange(count, device=true.device) - at)
        for count, at in zip(logits.shape[:1:-1], cells.split(1, dim=-1), strict=True)
    )
    expected = (down[:, :, None] @ logits @ across[..., None])[..., 0, 0]
    entropy = torch.special.entr(across).sum(dim=-1) + torch.special.entr(down).sum(dim=-1)
    return logits.flatten(2).logsumexp(dim=-1) - expected - entropy


def _gaussian(offsets: Tensor) -> Tensor:
    return (-0.5 * (offsets / _TARGET_SIGMA_CELLS) ** 2).softmax(dim=-1)


def _mask_terms(logits: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's cross-entropy plus its soft Dice loss, and its IoU."""
    logits, true = logits.flatten(1), true.flatten(1)
    soft, is_inside, is_true = logits.sigmoid(), logits > 0, true > 0.5
    dice = 1 - (2 * (soft * true).sum(dim=1) + 1) / ((soft + true).sum(dim=1) + 1)
    overlap = (is_inside & is_true).sum(dim=1) / (is_inside | is_true).sum(dim=1).clamp(min=1)
    return _cross_entropy(logits, true).mean(dim=1) + dice / 2, overlap
