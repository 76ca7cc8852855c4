"""Whether several views can show one person, judged by the build that each one sees."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
from jaxtyping import Bool, Float

from raybody.body.population import log_bmi_and_slopes
from raybody.errors import EvidenceError
from raybody.shape.estimate import ShapeEstimate

# Set on renders, with the clothes changed between views. Gaps are in standard deviations.
_USUAL_GAP, _PLAIN_GAP, _PLAIN_BMI_RATIO = 1.3, 3.0, 1.65
_STRAY_SHARE = 0.2


def disagreement(views: Sequence[ShapeEstimate], weights: Float[np.ndarray, " views"]) -> float:
    """From 0, for views that differ no more than one person's do, towards 1."""
    builds, variances = _builds(views)
    squares = np.subtract.outer(builds, builds) ** 2 / np.add.outer(variances, variances)
    pairs = np.outer(weights, weights) * (1 - np.eye(len(views)))
    return 1 - _USUAL_GAP**2 / max(np.average(squares, weights=pairs), _USUAL_GAP**2)


def without_strangers(
    views: Sequence[ShapeEstimate], names: Sequence[str]
) -> tuple[list[ShapeEstimate], list[str]]:
    """The views that show one person, and a message for each name that shows another.

    A video's frames share its name, and a few stray ones are dropped with no message.
    """
    if len(views) < 2:
        return list(views), []
    typical, is_stranger = _strangers(views)
    strays, totals = Counter(compress(names, is_stranger)), Counter(names)
    faults = [
        f"{name} shows more than one person. Cut it to the one who is meant."
        if name == names[typical]
        else f"{name} shows someone of another build than {names[typical]}. Leave one out."
        for name, count in strays.items()
        if count > _STRAY_SHARE * totals[name]
    ]
    return list(compress(views, ~is_stranger)), faults


def of_one_person(views: Sequence[ShapeEstimate], names: Sequence[str]) -> list[ShapeEstimate]:
    kept, faults = without_strangers(views, names)
    if faults:
        raise EvidenceError(faults[0], "image")
    return kept


def _strangers(views: Sequence[ShapeEstimate]) -> tuple[int, Bool[np.ndarray, " views"]]:
    """The most typical view, or the first of a tie, and those that plainly conflict with it."""
    builds, variances = _builds(views)
    gaps, spreads = (
        abs(np.subtract.outer(builds, builds)),
        np.add.outer(variances, variances) ** 0.5,
    )
    conflicts = gaps > np.maximum(_PLAIN_GAP * spreads, np.log(_PLAIN_BMI_RATIO))
    # By the gaps themselves, since a vague view would conflict with nobody, and so always win.
    typical = int(gaps.sum(axis=1).round(6).argmin())
    return typical, conflicts[typical]


def _builds(views: Sequence[ShapeEstimate]) -> tuple[np.ndarray, np.ndarray]:
    """Each view's logarithm of the BMI, and its variance. Unlike size, one photo shows it."""
    builds, slopes = log_bmi_and_slopes(views[0].body, np.stack([view.mean for view in views]))
    return builds, np.einsum("vi,vij,vj->v", slopes, [view.covariance for view in views], slopes)
