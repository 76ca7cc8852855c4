"""Small children, told by the size of the head against that of the trunk and limbs."""

import numpy as np

from raybody.geometry.skeletons import KEYPOINT
from raybody.trust.findings import Findings

Spans = dict[tuple[str, str], float]  # between two keypoints of an adult, in metres


def _on_both_sides(start: str, end: str, metres: float) -> Spans:
    return {(f"{side}_{start}", f"{side}_{end}"): metres for side in ("left", "right")}


_HEAD: Spans = {
    ("left_ear", "right_ear"): 0.155,
    ("left_eye", "right_eye"): 0.075,
    ("nose", "left_ear"): 0.145,
    ("nose", "right_ear"): 0.145,
    **_on_both_sides("eye", "ear", 0.11),
}
_BODY: Spans = {
    ("left_shoulder", "right_shoulder"): 0.35,
    **_on_both_sides("shoulder", "hip", 0.5),
    **_on_both_sides("shoulder", "elbow", 0.29),
    **_on_both_sides("elbow", "wrist", 0.26),
    **_on_both_sides("hip", "knee", 0.41),
    **_on_both_sides("knee", "ankle", 0.4),
}
# Set on COCO's train2017, to turn away as few adults as can be. Their median ratio is 0.9.
# Beyond the second, the face's points lie on two people.
_CHILD_RATIOS = 1.6, 2.2
_MIN_HEAD_PX, _MIN_HEAD_SPANS, _MIN_BODY_SPANS = 24, 3, 4
_SURE_HEAD, _SURE_BODY = 0.5, 0.3
_NOSE_AND_EYES = slice(3)


def looks_like_a_child(person: Findings) -> bool:
    """False wherever too little is seen to tell."""
    head = _pixels_per_metre(person, _HEAD, _SURE_HEAD)
    body = _pixels_per_metre(person, _BODY, _SURE_BODY)
    is_seen_enough = len(head) >= _MIN_HEAD_SPANS and len(body) >= _MIN_BODY_SPANS
    if not is_seen_enough or person.occluded[_NOSE_AND_EYES].all():
        return False
    # Turning away from the camera only shortens a span, so the longest ones tell the scale.
    head_scale, body_scale = np.mean(head[-3:]), np.mean(body[-2:])
    head_px, (least, most) = head_scale * _HEAD["left_ear", "right_ear"], _CHILD_RATIOS
    return bool(head_px >= _MIN_HEAD_PX and least * body_scale < head_scale < most * body_scale)


def _pixels_per_metre(person: Findings, spans: Spans, least_confidence: float) -> list[float]:
    """By each span whose ends are sure, if it were an adult's. The smallest is first."""
    is_seen = person.keypoint_confidence >= least_confidence
    scales = []
    for names, metres in spans.items():
        start, end = (KEYPOINT[name] for name in names)
        if is_seen[start] and is_seen[end]:
            gap = person.keypoints_2d[start] - person.keypoints_2d[end]
            scales.append(float(np.linalg.norm(gap)) / metres)
    return sorted(scales)
