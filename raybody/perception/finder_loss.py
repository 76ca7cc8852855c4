"""What the finder is trained to minimise.

Each person is taught to the cells that already score and box them best (Feng et al., 2021, TOOD),
and a cell's score learns the IoU of its box (Li et al., 2020, quality focal loss).
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional

from raybody.perception.finder_network import FinderOutputs
from raybody.perception.framing import FINDER_STRIDE

_CELLS_PER_PERSON = 10
_TYPICAL_TARGET_SUM = 12  # a picture; a constant, so that workers' gradients add up as one batch's
_BOX_WEIGHT = 2.5
_FOUND_SCORE, _FOUND_IOU = 0.3, 0.5


class FinderLoss(nn.Module):
    def forward(
        self, predicted: FinderOutputs, batch: dict[str, Tensor]
    ) -> dict[str, Float[Tensor, ""]]:
        rows, columns = (
            torch.arange(n, device=batch["boxes"].device) for n in predicted.logits.shape[1:]
        )
        cells = FINDER_STRIDE * (torch.cartesian_prod(rows, columns).flip(-1) + 0.5)
        logits, reaches = predicted.logits.flatten(1), predicted.reaches.flatten(1, 2)
        boxes = torch.cat([cells - reaches[..., :2], cells + reaches[..., 2:]], dim=-1)
        true = batch["boxes"]
        with torch.no_grad():
            scores, overlaps = logits.sigmoid(), _overlaps(boxes[:, None], true[:, :, None])[0]
            targets, owners = _assign(scores, overlaps * _inside(cells, true))
            counts = (targets > 0) | ~_inside(cells, batch["unsure"]).any(dim=1)
            is_found = ((overlaps > _FOUND_IOU) & (scores[:, None] > _FOUND_SCORE)).any(dim=-1)
        entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        score_loss = counts * entropy * (logits.sigmoid() - targets).square()
        own = true.gather(1, owners[..., None].expand(-1, -1, 4))
        box_loss = targets * (1 - _overlaps(boxes, own)[1])
        means = {
            name: loss.sum(dim=1).mean() / _TYPICAL_TARGET_SUM
            for name, loss in (("scores", score_loss), ("boxes", box_loss))
        }
        recall = is_found.sum() / (true[..., 2] > true[..., 0]).sum().clamp(min=1)
        on_somebody = (overlaps > _FOUND_IOU).any(dim=1)
        claimed = counts & (scores > _FOUND_SCORE)
        precision = (claimed & on_somebody).sum() / claimed.sum().clamp(min=1)
        return means | {
            "loss": means["scores"] + _BOX_WEIGHT * means["boxes"],
            "recall": recall,
            "cell_precision": precision,
            "error": 1 - recall * precision,
        }


def _assign(
    scores: Float[Tensor, "batch cells"], overlaps: Float[Tensor, "batch people cells"]
) -> tuple[Float[Tensor, "batch cells"], Tensor]:
    """Each cell's target score, and the number of its person."""
    fitness = scores[:, None].sqrt() * overlaps**4
    least = fitness.topk(_CELLS_PER_PERSON, dim=-1).values[..., -1:]
    chosen = overlaps * ((fitness >= least) & (fitness > 0))
    best, owners = chosen.max(dim=1)
    fitness = fitness * ((chosen == best[:, None]) & (chosen > 0))
    scale = chosen.amax(dim=-1, keepdim=True) / (fitness.amax(dim=-1, keepdim=True) + 1e-12)
    return (fitness * scale).amax(dim=1), owners


def _inside(
    cells: Float[Tensor, "cells 2"], boxes: Float[Tensor, "batch boxes 4"]
) -> Bool[Tensor, "batch boxes cells"]:
    (x, y), (left, top, right, bottom) = cells.unbind(-1), boxes[..., None, :].unbind(-1)
    return (x > left) & (x < right) & (y > top) & (y < bottom)


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU, and the generalised IoU (Rezatofighi et al., 2019)."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (other_low, other_high) = first.split(2, dim=-1), second.split(2, dim=-1)
    shared = area(low.maximum(other_low), high.minimum(other_high))
    union = area(low, high) + area(other_low, other_high) - shared + 1e-6
    hull = area(low.minimum(other_low), high.maximum(other_high)) + 1e-6
    return shared / union, shared / union - 1 + union / hull
