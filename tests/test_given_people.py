"""The user's keypoints and focal length, and masks."""

import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from processes import ROOT
from pycocotools import mask as coco_masks

from raybody.errors import OptionError
from raybody.geometry.boxes import box_of_mask, intersection_over_union
from raybody.geometry.camera import Camera, project
from raybody.geometry.crops import resample
from raybody.geometry.skeletons import KEYPOINT, MIRRORED_KEYPOINTS
from raybody.io.images import load_image
from raybody.perception.run_lengths import encoded_mask

WRIST, ELBOW = KEYPOINT["left_wrist"], KEYPOINT["left_elbow"]


@pytest.fixture(scope="module")
def skier(photos):
    return load_image(photos / "skier.jpg")


def decoded(mask):
    return np.ascontiguousarray(coco_masks.decode(mask), bool)


@pytest.mark.parametrize(("scale", "mirror"), [(1, False), (4, True)])
def test_keypoints_steer_the_body_and_the_mask_covers_it(model, skier, marked_skier, scale, mirror):
    keypoints = marked_skier[1].copy()
    keypoints[WRIST] = *(keypoints[ELBOW, :2] + (25, -35)), 1  # raised, unlike in the photo
    if mirror:
        keypoints = (keypoints * (-1, 1, 1) + (skier.shape[1] - 1, 0, 0))[MIRRORED_KEYPOINTS]
    keypoints[:, :2] *= scale
    pixels = cv2.resize(skier[:, :: -1 if mirror else 1], None, fx=scale, fy=scale)
    with_masks = model.with_options("all", "learned", masks=True)
    nobody, person = with_masks.predict(pixels, keypoints=[np.zeros((17, 3)), keypoints])
    assert nobody is None and np.allclose(person.keypoints_2d, keypoints[:, :2])
    assert (person.occluded == (keypoints[:, 2] == 1)).all()
    on_body = project(person.keypoints_3d, Camera.for_image(*pixels.shape[1::-1]))
    assert np.linalg.norm(on_body - keypoints[:, :2], axis=1).max() < 10 * scale
    mask = decoded(person.mask)
    assert mask.shape == pixels.shape[:2] and mask[*keypoints[11:15, 1::-1].astype(int).T].all()
    assert intersection_over_union(box_of_mask(mask), person.box) > 0.9
    assert 0.36 < mask.sum() / person.box_size.prod() < 0.44


def test_keypoints_that_are_not_given_change_nothing(model, skier, marked_skier):
    absent = np.zeros((1, 17, 3))
    absent[0, :5], absent[0, 5] = (5, 5, 0), (np.nan, np.nan, 1)
    boxes = [marked_skier[0]]
    (plain,) = model.predict(skier, boxes=boxes)
    assert [plain] == model.predict(skier, boxes=boxes, keypoints=absent)
    assert plain.mask is None and plain.box.tolist() == boxes[0]


def test_a_focal_length_sets_the_distance(model, skier):
    one = model.with_options("one", "learned")
    (near,), (far,) = (one.predict(skier, focal_length=focal) for focal in (800, 2400))
    assert far.focal_length == 2400 and far.transl[2] == pytest.approx(3 * near.transl[2], rel=0.12)


def test_the_docs_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/annotations.md").read_text(), re.S)
    exec(code, names := {})
    assert names["nobody"] is None and names["skier"].mask["size"] == [425, 640]


def spread(start, step, confidence=1):
    return [[(start + step * number, start + step * number, confidence) for number in range(17)]]


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"keypoints": np.ones((17, 3))}, r"shape \(17, 3\)"),
        ({"keypoints": [[1], [1, 2]]}, "not a table"),
        ({"keypoints": spread(9, 9), "boxes": []}, "0 boxes, and keypoints for 1"),
        ({"keypoints": spread(9, 9, 300)}, "Person 0 .* confidence 300"),
        ({"keypoints": spread(900, 9)}, "Person 0 .* outside the photo"),
        ({"keypoints": spread(300, 5), "boxes": [[0, 0, 50, 50]]}, "Person 0 .* outside its box"),
        ({"keypoints": spread(0.1, 0.05)}, "within one pixel"),
        ({"keypoints": spread(9, 1e300)}, "a million pixels away"),
        ({"focal_length": 35}, "not of millimetres"),
        ({"focal_length": "900"}, "'900'. Give a number"),
    ],
)
def test_bad_evidence_is_named(model, skier, evidence, message):
    with pytest.raises(OptionError, match=message):
        model.predict(skier, **evidence)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)))
def test_run_lengths_are_those_of_pycocotools(small):
    mask = small.repeat(100, axis=1)  # several strips of columns
    size = mask.shape[::-1]
    ours = encoded_mask(lambda *grid: resample(np.float32(mask), *grid), np.r_[0, 0, size], size)
    theirs = coco_masks.encode(np.asfortranarray(mask, np.uint8))
    assert ours == {"size": theirs["size"], "counts": theirs["counts"].decode()}
