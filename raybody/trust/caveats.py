"""What limits the answer about one person in one photo."""

from typing import Any

import numpy as np

from raybody.geometry.rotations import degrees_between, matrix_from_axis_angle
from raybody.geometry.skeletons import (
    ANKLE_KEYPOINTS,
    HIP_KEYPOINTS,
    KNEE_KEYPOINTS,
    LIMB_KEYPOINTS,
    SHOULDER_KEYPOINTS,
)
from raybody.perception.belief import Doubt
from raybody.records.person import Caveat
from raybody.trust.children import looks_like_a_child
from raybody.trust.confidence import confidence_of
from raybody.trust.findings import Findings

_MIN_HIDDEN_JOINTS = 4  # of the 12. A person who is merely turned hides up to three.
_SEATED_HIP_BEND_DEG, _SEATED_KNEE_BEND_DEG = 55, 55
_SURE_KNEE = 0.5
_SIDE_WITHIN_DEG = 35
_SMALL_PX = 100
LEAST_CONFIDENCE = 0.35


def judged(
    fields: dict[str, Any], photo_size: tuple[int, int], doubt: Doubt | None
) -> dict[str, Any]:
    """A Person's fields, with `confidence` and `caveats` added."""
    person = Findings.of(fields, photo_size)
    confidence = confidence_of(person)
    doubt = doubt or ("unsure" if confidence < LEAST_CONFIDENCE else None)
    caveats = [*caveats_of(person), *filter(None, [doubt])]
    return fields | {"confidence": confidence, "caveats": caveats}


def caveats_of(person: Findings) -> list[Caveat]:
    is_hidden = (person.occluded & person.is_inside)[LIMB_KEYPOINTS]
    holds: dict[Caveat, bool] = {
        "cut_off": not person.is_inside.all(),
        "hidden": is_hidden.sum() >= _MIN_HIDDEN_JOINTS,
        "seated": _is_seated(person),
        "side_view": _is_side_view(person),
        "small": person.size_px < _SMALL_PX,
        "child": looks_like_a_child(person),
    }
    return [caveat for caveat, is_so in holds.items() if is_so]


def _is_seated(person: Findings) -> bool:
    """Or crouching. Knees that are not seen are a guess, and say nothing."""
    shoulders, hips, knees, ankles = (
        person.keypoints_3d[part]
        for part in (SHOULDER_KEYPOINTS, HIP_KEYPOINTS, KNEE_KEYPOINTS, ANKLE_KEYPOINTS)
    )
    hip_bends = degrees_between((shoulders - hips).mean(axis=0), hips - knees)
    knee_bends = degrees_between(hips - knees, knees - ankles)
    is_folded = hip_bends.min() > _SEATED_HIP_BEND_DEG and knee_bends.max() > _SEATED_KNEE_BEND_DEG
    return bool(is_folded and person.keypoint_confidence[KNEE_KEYPOINTS].max() > _SURE_KNEE)


def _is_side_view(person: Findings) -> bool:
    leftwards = matrix_from_axis_angle(np.asarray(person.global_orient))[:, 0]
    degrees = degrees_between(leftwards, person.keypoints_3d[HIP_KEYPOINTS].mean(axis=0))
    return bool(min(degrees, 180 - degrees) < _SIDE_WITHIN_DEG)
