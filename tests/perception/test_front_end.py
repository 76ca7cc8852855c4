import json
import sys

import cv2
import numpy as np
import pytest

from raybody.evaluation.photos import score_photos
from raybody.geometry.boxes import box_of_mask, intersection_over_union
from raybody.geometry.crops import Pyramid
from raybody.geometry.skeletons import KEYPOINTS, MIRRORED_POINTS
from raybody.io.images import load_image
from raybody.perception.front_end import FrontEnd
from raybody.runtime import Runtime
from raybody.weights import Weights

SKIER = np.array([280, 44, 499, 391])


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd(Weights.open(), Runtime())


@pytest.fixture(scope="module")
def skier(photos):
    return load_image(photos / "skier.jpg")


@pytest.fixture(scope="module")
def tables(model, photos):
    labels = str(photos.parent / "annotations.json")
    return list(score_photos(model, Weights.open(), labels, None).values())


def test_keypoints_match_coco_s_labels_on_the_example_photos(tables):
    scores, trust, _ = tables
    assert scores["keypoints_2d"]["found"] == 1
    ours, projected, average = (row["pck_visible"] for row in scores.values())
    assert min(ours, projected) > 0.91 and average < 0.25
    ours = trust["confidence, and occluded"]
    assert ours["good_bodies"] >= 7 and ours["bad_bodies"] < 0.15 and ours["hidden_or_not"] > 0.9


def test_both_person_networks_are_right_from_true_boxes(tables):
    *_, scores = tables
    large, small, average = (row["pck_visible"] for row in scores.values())
    assert large > 0.93 and small > 0.75 > average


@pytest.mark.parametrize(
    ("size", "most_px", "least_iou"), [("large", 2.4, 0.96), ("small", 3.6, 0.95)]
)
def test_keypoints_and_masks_match_those_of_renders(front_end, renders, size, most_px, least_iou):
    boxes = [box_of_mask(render.mask)[None] for render in renders]
    seen = front_end.sightings([Pyramid(render.image) for render in renders], boxes, size)
    errors, hidden, ious = [], [], []
    for (person,), render in zip(seen, renders, strict=True):
        errors.append(person.points[KEYPOINTS] - 0.5 - render.keypoints_2d)
        hidden.append(person.is_hidden[KEYPOINTS])
        mask = person.mask(np.eye(3), render.mask.shape[::-1]) > 0.5
        ious.append(np.sum(mask & render.mask) / np.sum(mask | render.mask))
    errors, hidden = np.array(errors), np.array(hidden)
    visible = np.array([render.visible for render in renders])
    assert np.linalg.norm(errors[visible], axis=1).mean() < most_px
    assert abs(np.median(errors[visible], axis=0)).max() < 0.3  # so half a pixel's shift shows
    assert np.mean(ious) > least_iou
    assert hidden[visible].mean() < 0.14 and hidden[~visible].mean() > 0.88


def test_a_thorough_look_treats_left_and_right_alike(renders):
    image, box = renders[0].image, box_of_mask(renders[0].mask)
    width = image.shape[1]
    boxes = np.array([[box], [(width - box[2], box[1], width - box[0], box[3])]])
    [(plain,), (mirrored,)] = FrontEnd(Weights.open(), Runtime(), thorough=True).sightings(
        [Pyramid(image), Pyramid(image[:, ::-1].copy())], boxes, "large"
    )
    mirrored_back = (width, 0) + mirrored.points[MIRRORED_POINTS] * (-1, 1)
    assert np.linalg.norm(mirrored_back - plain.points, axis=1).mean() < 0.3


@pytest.mark.parametrize("size", ["large", "small"])
def test_the_gpu_s_code_agrees_with_the_cpu_runtime(front_end, photos, skier, size):
    batch = [Pyramid(load_image(photos / "baker.jpg")), Pyramid(skier)]
    ours = front_end.everyone(batch[1:], size)[0].people[0]
    theirs = FrontEnd(Weights.open(), Runtime("torch-cpu")).everyone(batch, size)[1].people[0]
    assert intersection_over_union(ours.box, theirs.box) > 0.9
    assert np.median(np.linalg.norm(ours.points - theirs.points, axis=1)) < 3
    masks = [one.mask(np.eye(3), skier.shape[1::-1]) > 0.5 for one in (ours, theirs)]
    assert np.sum(masks[0] & masks[1]) > 0.93 * np.sum(masks[0] | masks[1])


def test_a_distant_person_is_found_by_looking_closer(front_end, skier):
    small = cv2.resize(skier, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    distant = Pyramid(np.pad(small, ((900, 200), (1400, 300), (0, 0)), constant_values=235))
    for look in (front_end.main_person, front_end.everyone):
        [found] = look([distant], "small")[0].people
        assert intersection_over_union(found.box, SKIER / 4 + (1400, 900, 1400, 900)) > 0.9


@pytest.mark.parametrize(("rows", "columns"), [(2, 10), (7, 18)])
def test_everyone_in_a_crowd_is_found_once(front_end, skier, rows, columns):
    tile = cv2.resize(skier[30:405, 265:515], (144, 216), interpolation=cv2.INTER_AREA)
    people = front_end.everyone([Pyramid(np.tile(tile, (rows, columns, 1)))], "small")[0].people
    cells = {tuple(one.points[11] // (144, 216)) for one in people}
    assert len(people) == len(cells) == rows * columns


def test_a_face_or_a_boot_is_no_body(front_end, skier):
    boxes = np.array([SKIER, (352, 55, 395, 105), (385, 325, 450, 385)], float)
    [(whole, face, boot)] = front_end.sightings([Pyramid(skier)], [boxes], "large")
    assert whole.is_body > 0.9 and max(face.is_body, boot.is_body) < 0.5


def test_default_settings_need_no_download_torch_ray_or_telemetry(run, photos, tmp_path):
    script = (
        "import sys, raybody\n"
        f"assert raybody.Reconstructor().predict({str(photos / 'skier.jpg')!r})\n"
        "names = 'torch', 'ray', 'openvino_telemetry', 'huggingface_hub'\n"
        "print([name for name in names if name in sys.modules])"
    )
    result = run(sys.executable, "-c", script, env={"RAYBODY_CACHE": str(tmp_path)})
    assert result.stdout.strip() == "[]" and [one.name for one in tmp_path.iterdir()] == [
        "compiled"
    ]


@pytest.mark.parametrize("people", ["one", "all"])
def test_a_cpu_without_vnni_finds_the_same_keypoints(run, photos, people):
    command = "raybody", "predict", photos / "skier.jpg", "--json", f"--people={people}"
    ours, older = (
        json.loads(run(*command, env=env).stdout)[0]["people"][0]["keypoints_2d"]
        for env in ({}, {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    )
    assert abs(np.subtract(ours, older)).mean() < 0.7
