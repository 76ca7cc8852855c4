"""A person network's answers for a crop's mirror image, alone or joined with those for the crop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from raybody.geometry.skeletons import MIRRORED_POINTS
from raybody.perception.framing import WIDTH, expit

_BY_POINT = "points", "log_spreads", "state_logits", "depths_m", "heatmap_logits"
_SHARPNESS = 3  # so that where the two disagree, the surer one all but wins


def in_a_mirror(network: Callable[..., Any]) -> Callable[..., Any]:
    return lambda crops, fills: _mirrored(network(crops[:, :, ::-1].copy(), fills))


def seeing_both_ways(network: Callable[..., Any]) -> Callable[..., Any]:
    def both_ways(crops: np.ndarray, fills: np.ndarray) -> Any:
        own, other = network(crops, fills), in_a_mirror(network)(crops, fills)
        share = expit(_SHARPNESS * (other.log_spreads - own.log_spreads))[..., None]
        means = own._make((first + second) / 2 for first, second in zip(own, other, strict=True))
        return means._replace(
            points=share * own.points + (1 - share) * other.points,
            log_spreads=np.minimum(own.log_spreads, other.log_spreads),
        )

    return both_ways


def _mirrored(outputs: Any) -> Any:
    """Of the outputs that a Sighting holds."""
    swapped = {name: getattr(outputs, name)[:, MIRRORED_POINTS] for name in _BY_POINT}
    swapped["points"] = (WIDTH, 0) + swapped["points"] * (-1, 1)
    swapped["heatmap_logits"] = swapped["heatmap_logits"][..., ::-1]
    return outputs._replace(**swapped, mask_logits=outputs.mask_logits[..., ::-1])
