from dataclasses import dataclass

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from raybody.geometry.boxes import area, contains
from raybody.geometry.crops import BEYOND_PHOTO
from raybody.geometry.skeletons import KEYPOINT
from raybody.perception.framing import CROP_SIZE, State
from raybody.samples.people import PersonSamples
from raybody.samples.scenes import SceneSamples
from raybody.samples.truth import ONLY, Frame, TruePerson

LEFT, RIGHT = KEYPOINT["left_knee"], KEYPOINT["right_knee"]
seeds = st.integers(0, 2**31)


@dataclass
class Painted:
    """A blue person on black, with a red left knee and a green right one."""

    block_size: int = 12

    def frames(self, seed, block, on_fault):
        image, mask = np.zeros((400, 300, 3), np.uint8), np.zeros((400, 300), np.uint8)
        image[50:350, 90:210, 2] = mask[50:350, 90:210] = 255
        points = np.linspace((150.0, 60), (150, 340), 23)
        points[[LEFT, RIGHT]] = (180, 270), (120, 270)
        for point, colour in ((LEFT, (255, 0, 255)), (RIGHT, (0, 255, 255))):
            cv2.circle(image, points[point].astype(int).tolist(), 14, colour, cv2.FILLED)
        box, states = np.array([90.0, 50, 210, 350]), np.tile(ONLY[State.VISIBLE], (23, 1))
        person = TruePerson(box, points, states, np.arange(23.0), mask, is_body=1)
        return [Frame(image, person, people=box[None])] * self.block_size


@settings(max_examples=10)
@given(seeds)
def test_a_person_s_labels_move_with_their_pixels(seed):
    (samples,) = PersonSamples(Painted(), seed)(0, pytest.fail)
    on_own_colour = []
    for pixels, points, states, depths, mask in zip(
        *(samples[name] for name in ("inputs", "points", "states", "depths_m", "mask")), strict=True
    ):
        assert (states.sum(axis=1) == 1).all()
        assert (pixels[mask == 255][:, 2] > 127).mean() > 0.9
        is_mirrored = depths[LEFT] == RIGHT
        for point, channel in ((LEFT, int(is_mirrored)), (RIGHT, 1 - is_mirrored)):
            if contains(np.array([2, 2, *np.subtract(CROP_SIZE, 2)]), points[point]):
                x, y = points[point].astype(int)
                if states[point, State.VISIBLE]:
                    on_own_colour.append(pixels[y, x, channel] > 150)
                else:
                    assert mask[y - 1 : y + 2, x - 1 : x + 2].min() == 0
    assert len(on_own_colour) > 10 and np.mean(on_own_colour) > 0.9


def test_a_cut_off_joint_is_outside_and_one_behind_a_counter_is_hidden():
    (samples,) = PersonSamples(Painted(150), 0)(0, pytest.fail)
    is_inside = contains(np.array([2, 2, *np.subtract(CROP_SIZE, 2)]), samples["points"])
    rows, points = np.nonzero(is_inside)
    x, y = samples["points"][rows, points].astype(int).T
    is_grey = (abs(samples["inputs"][rows, y, x].astype(int) - BEYOND_PHOTO) < 9).all(axis=1)
    states = samples["states"][rows, points]
    assert is_grey[states[:, State.OUTSIDE]].mean() > 0.8 and states[:, State.OUTSIDE].sum() > 20
    assert is_grey[states[:, State.HIDDEN]].mean() < 0.3 and states[:, State.HIDDEN].sum() > 20
    assert not is_grey[states[:, State.VISIBLE]].any()


@settings(max_examples=10)
@given(seeds)
def test_a_scene_s_boxes_hold_its_people_and_nothing_else(seed):
    (samples,) = SceneSamples(Painted(4), seed)(0, pytest.fail)
    for pixels, boxes, unsure in zip(*samples.values(), strict=True):
        is_person, is_boxed = pixels[..., 2] > 200, np.zeros(pixels.shape[:2], bool)
        for left, top, right, bottom in boxes[area(boxes) > 0].round().astype(int):
            assert is_person[top + 1 : bottom - 1, left + 1 : right - 1].all()
        for left, top, right, bottom in np.vstack([boxes, unsure]).round().astype(int):
            is_boxed[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
        assert not (is_person & ~is_boxed).any()
