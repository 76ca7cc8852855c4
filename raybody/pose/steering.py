"""Puts the user's keypoints in place of a network's, before the body is fitted."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

_HIDDEN_FLAG, _VISIBLE_FLAG = 1, 2  # COCO's
# Set on COCO train2017.
_ALWAYS_WINS = 0.3  # a given keypoint below this confidence must also be surer than the network's
_AGREES_WITHIN = 0.3  # times the given keypoints' distance from their middle


@dataclass(frozen=True)
class Steering:
    given: Float[np.ndarray, "people 17 3"]  # x, y, and a confidence or COCO's flag
    is_used: Bool[np.ndarray, "people 17"]
    agreement: Float[np.ndarray, "people 1"]  # the share of those that the network found too

    @classmethod
    def of(
        cls,
        given: Float[np.ndarray, "people 17 3"] | None,
        points: Float[np.ndarray, "people 17 2"],
        confidence: Float[np.ndarray, "people 17"],
    ) -> "Steering":
        """`points` and `confidence` are the network's, in the same pixels."""
        given = np.zeros((len(points), 17, 3)) if given is None else given
        is_used = (given[..., 2] > 0) & (given[..., 2] >= np.minimum(confidence, _ALWAYS_WINS))
        agreement = np.ones((len(points), 1))
        for person in np.flatnonzero(is_used.sum(axis=1) > 2):
            theirs, ours = given[person, is_used[person], :2], points[person, is_used[person]]
            radius = np.sqrt(theirs.var(axis=0).sum())
            gaps = np.linalg.norm(theirs - ours, axis=1)
            agreement[person] = np.mean(gaps < _AGREES_WITHIN * radius)
        return cls(given, is_used, agreement)

    def points(self, own: Float[np.ndarray, "people 17 2"]) -> Float[np.ndarray, "people 17 2"]:
        return np.where(self.is_used[..., None], self.given[..., :2], own)

    def confidence(self, own: Float[np.ndarray, "people 17"]) -> Float[np.ndarray, "people 17"]:
        """A network that missed the given keypoints may have seen somebody else."""
        return np.where(self.is_used, np.minimum(self.given[..., 2], 1), own * self.agreement)

    def depths(self, own: Float[np.ndarray, "people points"]) -> Float[np.ndarray, "people points"]:
        """All zero, which the lifter takes as unknown, where it did."""
        return own * (self.agreement >= 0.5)

    def hidden(self, own: Bool[np.ndarray, "people 17"]) -> Bool[np.ndarray, "people 17"]:
        """A 1 is COCO's flag only beside a 2. Otherwise it is a confidence."""
        flags = self.given[..., 2]
        has_flags = (flags == _VISIBLE_FLAG).any(axis=1, keepdims=True)
        return np.where(self.is_used & has_flags, flags == _HIDDEN_FLAG, own)
