"""A picture with all that is known about it. Each architecture takes what it needs.

Positions count from the picture's corner, so the first pixel's middle is at (0.5, 0.5).
"""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float, UInt8

from raybody.body.population import approximate_bmi
from raybody.geometry.boxes import Box, box_around_joints, box_of_mask
from raybody.geometry.camera import project
from raybody.geometry.skeletons import HIP_KEYPOINTS, KEYPOINTS
from raybody.io.images import Pixels
from raybody.perception.framing import POINTS, State
from raybody.rendering.scene import Render

ONLY = np.eye(len(State), dtype=bool)  # ONLY[state] allows that state and no other


@dataclass(frozen=True)
class ShapeLabel:
    betas: Float[np.ndarray, " betas"]  # in the body that is trained
    is_true: bool = True  # and not a model's estimate


@dataclass(frozen=True)
class TruePerson:
    """NaN and None stand for what is not known."""

    box: Box  # around what can be seen
    points: Float[np.ndarray, "23 2"] = field(default_factory=lambda: np.full((POINTS, 2), np.nan))
    states: Bool[np.ndarray, "23 3"] = field(  # those that each point may be in
        default_factory=lambda: np.ones((POINTS, len(State)), bool)
    )
    depths_m: Float[np.ndarray, " 23"] = field(default_factory=lambda: np.full(POINTS, np.nan))
    mask: UInt8[np.ndarray, "height width"] | None = None  # from 0 to 255
    is_body: float = np.nan  # 0 for a thing, an animal or a lone hand
    bmi: float = np.nan


@dataclass(frozen=True)
class Frame:
    image: Pixels
    subject: TruePerson | None = None
    label: ShapeLabel | None = None  # the subject's shape
    people: Float[np.ndarray, "people 4"] = field(default_factory=lambda: np.empty((0, 4)))
    unsure: Float[np.ndarray, "regions 4"] = field(  # where more people may be
        default_factory=lambda: np.empty((0, 4))
    )

    @property
    def bounds(self) -> Box:
        return np.array([0.0, 0.0, self.image.shape[1], self.image.shape[0]])


def rendered_person(render: Render) -> TruePerson:
    body, betas = render.person.body, render.person.betas
    feet = body.posed_feet(betas, render.local_rotations) + render.translation
    points = np.vstack([render.keypoints_3d, feet])
    states = np.tile(~ONLY[State.OUTSIDE], (POINTS, 1))
    states[KEYPOINTS] = ONLY[np.where(render.visible, State.VISIBLE, State.HIDDEN)]
    return TruePerson(
        box=box_of_mask(render.mask),
        points=project(points, render.camera) + 0.5,
        states=states,
        depths_m=points[:, 2] - points[HIP_KEYPOINTS, 2].mean(),
        mask=255 * render.mask.view(np.uint8),
        is_body=1,
        bmi=approximate_bmi(body, betas[None])[0],
    )


def marked_person(keypoints: Float[np.ndarray, "17 3"]) -> TruePerson:
    """From x, y and a confidence, which is 0 for those that are not given."""
    is_given = keypoints[:, 2] > 0
    points = np.full((POINTS, 2), np.nan)
    points[KEYPOINTS][is_given] = keypoints[is_given, :2] + 0.5
    return TruePerson(box_around_joints(points[KEYPOINTS], is_given), points)
