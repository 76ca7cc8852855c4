"""The photo pipeline's stages, as a video calls them.

Only the first two run on each frame. Shapes are made on demand, and poses in batches at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float

from raybody.geometry.boxes import Boxes
from raybody.geometry.camera import Camera
from raybody.io.videos import TimedFrame
from raybody.perception.front_end import FrontEnd, Size
from raybody.perception.sighting import Sighting
from raybody.pose.estimator import PoseEstimator, PoseMethod
from raybody.shape.estimate import ShapeEstimate
from raybody.shape.estimator import ShapeEstimator
from raybody.tracking.glimpses import Bodies, Glimpses
from raybody.trust.confidence import confidence_of
from raybody.trust.findings import Findings

LaterShape = Callable[[], ShapeEstimate]  # it holds on to its frame's pixels

_FRAMES_AT_ONCE = 32


@dataclass(frozen=True)
class Stages:
    front_end: FrontEnd
    shapes: ShapeEstimator
    poses: PoseEstimator
    size: Size
    method: PoseMethod

    def look(self, frame: TimedFrame, boxes: Boxes | None) -> list[tuple[Glimpses, LaterShape]]:
        """With no boxes, it runs the finder. No child is skipped, lest a doubt break a track."""
        photo = frame.photo.pyramid
        if boxes is None:
            seen = self.front_end.everyone([photo], self.size)[0].people
        else:
            # The network errs otherwise on a mirror image, so smoothing takes out more.
            is_odd = bool(frame.number % 2)
            [probed] = self.front_end.sightings([photo], [boxes], self.size, mirrored=is_odd)
            seen = [one.boxed_by_mask() for one in probed]
        return [(self._glimpse(frame.number, one), partial(self._shape, one)) for one in seen]

    def lift(
        self, glimpses: Glimpses, camera: Camera, betas: Float[np.ndarray, " betas"]
    ) -> Bodies:
        count = len(glimpses.frames)
        bodies = Bodies(
            *(np.empty((count, *shape), np.float32) for shape in ((17, 3), (24, 3), ()))
        )
        size = tuple(glimpses.bounds[0, 2:].tolist())
        for start in range(0, count, _FRAMES_AT_ONCE):
            some = glimpses[start : start + _FRAMES_AT_ONCE]
            all_betas = np.tile(betas, (len(some.frames), 1))
            posed = self.poses.estimate(some, [camera] * len(all_betas), all_betas, self.method)
            for row, person in enumerate(posed, start):
                seen = {"box": glimpses.box[row], "score": glimpses.score[row]}
                fields = person | seen | {"focal_length": camera.focal_px}
                bodies.keypoints_3d[row] = person["keypoints_3d"]
                bodies.axis_angles[row].flat = np.append(
                    person["global_orient"], person["body_pose"]
                )
                bodies.confidence[row] = confidence_of(Findings.of(fields, size))
        return bodies

    def _glimpse(self, frame: int, person: Sighting) -> Glimpses:
        return Glimpses(
            **vars(self.poses.marks([person], self.method)),
            frames=np.array([frame]),
            box=person.box[None],
            score=np.array([person.score]),
            pixels_per_m=np.array([person.pixels_per_m]),
        )

    def _shape(self, person: Sighting) -> ShapeEstimate:
        return self.shapes.from_sightings([person])[0]
