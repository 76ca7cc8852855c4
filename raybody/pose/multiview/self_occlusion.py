"""Decides which limb joints the picture shows, and where (Radwan et al., ICCV 2013, step 1)."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from raybody.geometry.boxes import box_around, intersection_over_union
from raybody.geometry.crops import transform
from raybody.geometry.skeletons import KEYPOINTS, LIMB_KEYPOINTS
from raybody.perception.framing import HEATMAP_STRIDE, State
from raybody.perception.sighting import Sighting
from raybody.pose.multiview.springs import PARENTS, TYPES, Springs, parts_of, torso_frame

CANDIDATES = 5
_MAX_OVERLAP, _BOX_SIDE = 0.15, 0.25  # the side is in torsos
_OUTSCORED_BELOW = 0.65  # times the score of the part that covers it
_APPEARANCE_WEIGHT = 15.0
_HIDDEN_COST = 0.3  # as a candidate's score: being hidden beats only worse ones than this
_HIDDEN_CONFIDENCE = 0.1
_PEAK_CELLS = 5
_SAME_PEAK = 0.2  # torsos
_PARTS = len(PARENTS)
_LIMBS = slice(2, None)  # the neck and the pelvis come first, and cannot hide
_ARE_UNCONNECTED = ~np.eye(_PARTS, dtype=bool)
_ARE_UNCONNECTED[range(1, _PARTS), PARENTS[1:]] = False
_ARE_UNCONNECTED[PARENTS[1:], range(1, _PARTS)] = False


@dataclass(frozen=True)
class Parts:
    points: Float[np.ndarray, "23 2"]
    confidence: Float[np.ndarray, " 23"]
    hidden: Bool[np.ndarray, " 17"]

    @classmethod
    def of(cls, person: Sighting) -> "Parts":
        """As the person network says."""
        return cls(person.points, person.confidence, person.is_hidden[KEYPOINTS])


def infer_parts(person: Sighting, springs: Springs) -> Parts:
    """Hidden limb joints are where their springs put them."""
    frame = torso_frame(person.points[KEYPOINTS])
    points, peaks = _candidates(person, frame)
    scores = _APPEARANCE_WEIGHT * np.log(np.maximum(peaks, 1e-6) / _HIDDEN_COST)
    scores[_LIMBS][_are_covered(points, peaks)[_LIMBS]] = -np.inf
    hiding = np.full((_PARTS, TYPES), -np.inf)
    hiding[_LIMBS] = 0
    states = _with_hidden_states(points, scores, springs)
    chosen = max_product(states, np.hstack([scores, hiding]), springs)
    placed, confidence = person.points.copy(), person.confidence.copy()
    hidden = person.is_hidden[KEYPOINTS].copy()
    hidden[LIMB_KEYPOINTS] = chosen[_LIMBS] >= CANDIDATES
    placed[LIMB_KEYPOINTS] = states[range(_PARTS), chosen][_LIMBS] @ np.linalg.inv(frame).T
    confidence[LIMB_KEYPOINTS] = np.select(
        [hidden[LIMB_KEYPOINTS], chosen[_LIMBS] == 0],
        [_HIDDEN_CONFIDENCE, confidence[LIMB_KEYPOINTS]],
        peaks[range(_PARTS), chosen % CANDIDATES][_LIMBS],
    )
    return Parts(placed, confidence, hidden)


def max_product(
    states: Float[np.ndarray, "parts states 2"],
    scores: Float[np.ndarray, "parts states"],
    springs: Springs,
) -> np.ndarray:
    """The state of each part in the best configuration, over all states and spring types."""
    beliefs = scores[..., None].repeat(TYPES, axis=-1)
    best_given_parent, log_densities = {}, springs.log_densities(states)
    for part in reversed(range(1, _PARTS)):
        parent = PARENTS[part]
        placed = log_densities[part - 1] + beliefs[part]  # [parent state, state, type]
        typed = placed.max(axis=1)[:, None] + springs.log_transitions[part - 1]
        beliefs[parent] += typed.max(axis=-1)
        best_given_parent[part] = placed.argmax(axis=1), typed.argmax(axis=-1)
    chosen = [np.unravel_index(beliefs[0].argmax(), beliefs[0].shape)]
    for part in range(1, _PARTS):
        best_state, best_type = best_given_parent[part]
        kind = best_type[chosen[PARENTS[part]]]
        chosen.append((best_state[chosen[PARENTS[part]][0], kind], kind))
    return np.array(chosen)[:, 0]


def _candidates(
    person: Sighting, frame: Float[np.ndarray, "2 2"]
) -> tuple[Float[np.ndarray, "parts 5 2"], Float[np.ndarray, "parts 5"]]:
    """The network's own answer, then the highest other peaks of each heatmap.

    A candidate scores the chance that the joint is there and can be seen.
    """
    logits = np.moveaxis(person.heatmap_logits[KEYPOINTS], 0, -1)
    heat = np.ascontiguousarray(np.exp(logits - logits.max(axis=(0, 1))))
    window = np.ones((_PEAK_CELLS, _PEAK_CELLS), np.uint8)
    heat /= heat.sum(axis=(0, 1))
    mass = cv2.boxFilter(heat, -1, window.shape, normalize=False, borderType=cv2.BORDER_CONSTANT)
    scores = (mass * (heat == cv2.dilate(heat, window))).reshape(-1, 17).T
    scores = scores * person.states[KEYPOINTS, State.VISIBLE, None]
    cells = np.argpartition(-scores, CANDIDATES, axis=1)[:, :CANDIDATES]
    rows, columns = np.divmod(cells, heat.shape[1])
    in_crop = HEATMAP_STRIDE * (np.stack([columns, rows], axis=-1) + 0.5)
    points = transform(person.image_from_crop, in_crop) @ frame.T
    own = (person.points[KEYPOINTS] @ frame.T)[:, None]
    peaks = np.take_along_axis(scores, cells, axis=1)
    is_own = np.linalg.norm(points - own, axis=-1) < _SAME_PEAK
    own_peak, peaks = (peaks * is_own).max(axis=1, keepdims=True), peaks * ~is_own
    order = np.argsort(-peaks, axis=1)[:, : CANDIDATES - 1]
    points = np.hstack([own, np.take_along_axis(points, order[..., None], axis=1)])
    peaks = np.hstack([own_peak, np.take_along_axis(peaks, order, axis=1)])
    # The neck and pelvis have no heatmaps, and stay between the network's shoulders and hips.
    parts = parts_of(points.swapaxes(0, 1)).swapaxes(0, 1)
    return parts, np.vstack([np.eye(1, CANDIDATES).repeat(2, axis=0), peaks[LIMB_KEYPOINTS]])


def _are_covered(
    points: Float[np.ndarray, "parts 5 2"], peaks: Float[np.ndarray, "parts 5"]
) -> Bool[np.ndarray, "parts 5"]:
    """The paper's test: a candidate overlaps an unconnected part that scores clearly higher."""
    boxes = box_around(points, _BOX_SIDE)
    best = range(2, _PARTS), peaks[_LIMBS].argmax(axis=1)
    overlaps = intersection_over_union(boxes[:, :, None], boxes[best]) > _MAX_OVERLAP
    is_weaker = peaks[..., None] < _OUTSCORED_BELOW * peaks[best]
    return (overlaps & is_weaker & _ARE_UNCONNECTED[:, None, _LIMBS]).any(axis=-1)


def _with_hidden_states(
    points: Float[np.ndarray, "parts 5 2"], scores: Float[np.ndarray, "parts 5"], springs: Springs
) -> Float[np.ndarray, "parts states 2"]:
    """A hidden part may rest on any of its springs, from where its parent most likely is."""
    likeliest = points[range(_PARTS), scores.argmax(axis=1)]
    offsets = np.pad(springs.means, ((1, 0), (0, 0), (0, 0)))  # the neck has no spring
    return np.hstack([points, likeliest[np.maximum(PARENTS, 0), None] + offsets])
