"""Turns the trails that were followed through a video into finished tracks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import area, bounding_box, clipped, size_of
from raybody.geometry.camera import Camera, project_in_front
from raybody.geometry.skeletons import KEYPOINTS
from raybody.records.track import Track
from raybody.shape.estimate import ShapeEstimate
from raybody.tracking.evidence import Evidence
from raybody.tracking.floor import Stay, floor_from_camera, floor_normal
from raybody.tracking.footing import FEET, Footing
from raybody.tracking.motion import fitted_motion
from raybody.tracking.puppet import Puppet
from raybody.tracking.sides import untangled
from raybody.tracking.stages import Stages
from raybody.tracking.trail import Trail

_FLESH_SHARE = 0.07  # of a body's size, around its keypoints


@dataclass(frozen=True)
class Footage:
    """The frames that were read."""

    first_frame: int
    times_s: Float[np.ndarray, " frames"]
    size: tuple[int, int]
    camera: Camera

    def area_over_time(self, trail: Trail) -> float:
        return float(area(self.boxes_around(trail.glimpses().keypoints)).sum())

    def boxes_around(
        self, points: Float[np.ndarray, "frames points 2"]
    ) -> Float[np.ndarray, "frames 4"]:
        boxes = bounding_box(points)
        margins = _FLESH_SHARE * size_of(boxes).max(axis=1, keepdims=True) * (-1, -1, 1, 1)
        return clipped(boxes + margins, np.array([0, 0, *self.size]))


class Draft:
    """A track before it is stood on a floor."""

    def __init__(
        self, number: int, trail: Trail, shape: ShapeEstimate, footage: Footage, stages: Stages
    ) -> None:
        glimpses = trail.glimpses()
        bodies = stages.lift(glimpses, footage.camera, shape.mean)
        self.viewpoint = None if trail.camera_moves else trail.first_viewpoint
        self._number, self._shape, self._footage = number, shape, footage
        self._frames = np.arange(glimpses.frames[0], glimpses.frames[-1] + 1)
        self._confidence = np.zeros(len(self._frames))
        self._confidence[glimpses.frames - self._frames[0]] = bodies.confidence
        times_s = footage.times_s[self._frames - footage.first_frame]
        self._seen = untangled(Evidence.of(glimpses, bodies, times_s))
        self._puppet = Puppet(shape.body, shape.mean)
        self._motion = fitted_motion(self._puppet, self._seen)
        self._floor: np.ndarray | None = None
        self.stay = Stay.of(self._motion.points, self._seen)

    def stand_on_floor(self, up: Float[np.ndarray, " 3"], origin: Float[np.ndarray, " 3"]) -> None:
        heights = self._puppet.standing_heights[FEET]
        floor_level = self.stay.ankle_level(up) - heights[:, 0].mean()
        footing = Footing.of(self._motion.points, self._seen, up, floor_level + heights)
        self._seen = self.stay.righted(self._seen, up)
        del self._motion  # a long track's is large
        self._motion = fitted_motion(self._puppet, self._seen, footing)
        self._floor = floor_from_camera(up, floor_level, origin)

    def track(self) -> Track:
        axis_angles, camera = self._motion.axis_angles, self._footage.camera
        # A pixel's middle is at a whole number.
        keypoints_2d = project_in_front(self._motion.points[:, KEYPOINTS], camera) - 0.5
        return Track(
            id=self._number,
            shape=self._shape.to_shape(),
            frames=self._frames,
            times_s=self._seen.times_s,
            box=self._footage.boxes_around(keypoints_2d),
            confidence=self._confidence,
            keypoints_2d=keypoints_2d,
            occluded=self._seen.occluded,
            keypoints_3d=self._motion.points[:, KEYPOINTS],
            global_orient=axis_angles[:, 0],
            body_pose=axis_angles[:, 1:].reshape(len(axis_angles), -1),
            transl=self._motion.translation,
            focal_length=camera.focal_px,
            floor_from_camera=self._floor,
        )


def finished(drafts: Sequence[Draft]) -> list[Track]:
    """People who were filmed from one viewpoint share a floor, centred on the first of them."""
    by_viewpoint = defaultdict[int, list[Draft]](list)
    for draft in drafts:
        if draft.viewpoint is not None and len(draft.stay.ankles):
            by_viewpoint[draft.viewpoint].append(draft)
    for together in by_viewpoint.values():
        if (up := floor_normal([draft.stay for draft in together])) is not None:
            origin = np.median(together[0].stay.ankles, axis=0)
            for draft in together:
                draft.stand_on_floor(up, origin)
    return [draft.track() for draft in drafts]
