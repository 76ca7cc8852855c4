"""The names that a COCO file declares for its keypoints, matched to ours."""

import re
from collections.abc import Sequence

from raybody.geometry.skeletons import KEYPOINT_NAMES, LIMB_KEYPOINTS

_SPELLINGS = {
    spelling: name
    for name in KEYPOINT_NAMES
    for side, _, part in [name.rpartition("_")]
    for spelling in (side + part, side[:1] + part, part + side, part + side[:1])
}


def coco_order(declared: Sequence[str]) -> list[int | None]:
    """Where each of COCO's 17 is among `declared`. Only the face's may be absent."""
    names = [_SPELLINGS.get(re.sub(r"[\W_]", "", str(name).lower())) for name in declared]
    for name in KEYPOINT_NAMES:
        if names.count(name) > 1:
            raise ValueError(f"its category names {name} twice")
        if name not in names and name in KEYPOINT_NAMES[LIMB_KEYPOINTS]:
            raise ValueError(f"its category has no keypoint called {name}. Use COCO's names")
    return [names.index(name) if name in names else None for name in KEYPOINT_NAMES]


def says_nothing(declared: Sequence[str]) -> bool:
    """Labelling tools number the keypoints that were given no names."""
    numbers = [str(name) for name in declared]
    return any(numbers == [str(first + n) for n in range(len(numbers))] for first in (0, 1))
