import json
import sys

import numpy as np
import pytest

from raybody.detection.crops import Crop, Pyramid
from raybody.detection.detr import PersonDetector
from raybody.detection.front_end import FrontEnd
from raybody.detection.pretrained import POSE_DETECTOR, POSE_LANDMARKS
from raybody.evaluation.keypoints import score_keypoints
from raybody.geometry.boxes import intersection_over_union
from raybody.io.images import load_image
from raybody.runtime import Runtime


def test_keypoints_match_coco_s_labels_on_the_example_photos(model, photos):
    scores, trust = score_keypoints(model, str(photos.parent / "annotations.json"), None).values()
    assert scores["keypoints_2d"]["found"] == 1
    ours, projected, average = (row["pck_visible"] for row in scores.values())
    assert min(ours, projected) > 0.7 > average
    ours = trust["confidence, and occluded"]
    assert ours["good_bodies"] >= 4 and ours["bad_bodies"] < 0.5


@pytest.mark.parametrize(("network", "size"), [(POSE_DETECTOR, 224), (POSE_LANDMARKS, 256)])
def test_the_gpu_s_code_agrees_with_the_cpu_runtime(photos, network, size):
    affine = Crop(np.array([400.0, 210]), np.array([380.0, 30])).image_from_crop(size)
    crop = Pyramid(load_image(photos / "skier.jpg")).sample(affine, size, border=0)
    batched = network.load(Runtime("torch-cpu"))(np.stack([np.zeros_like(crop), crop]))
    for ours, reference in zip(network.load(Runtime())(crop[None]), batched, strict=True):
        assert np.linalg.norm(ours[0] - reference[1]) < 0.1 * np.linalg.norm(reference[1])  # int8


def test_int8_detr_finds_the_boxes_of_the_float_network(photos):
    photo = load_image(photos / "dinner.jpg")
    int8, full = (
        np.array([found.box for found in PersonDetector(Runtime(device))(photo)])
        for device in ("cpu", "torch-cpu")
    )
    assert min(len(int8), len(full)) >= 4
    assert intersection_over_union(int8[:4, None], full).max(axis=1).min() > 0.9


def test_main_person_needs_detr_only_when_blazepose_finds_nobody(photos):
    front_end, skier = FrontEnd(Runtime()), load_image(photos / "skier.jpg")
    assert len(front_end.main_person(Pyramid(skier))) == 1
    assert "person_detector" not in vars(front_end)
    distant = np.pad(skier, ((900, 0), (1400, 0), (0, 0)), constant_values=235)
    front_end._propose = lambda *_: []
    (found,) = front_end.main_person(Pyramid(distant))
    assert "person_detector" in vars(front_end)
    assert intersection_over_union(found.box, np.array([1680, 944, 1899, 1291])) > 0.7


def test_cpu_inference_loads_no_torch_ray_or_telemetry(run, photos):
    script = (
        "import sys, raybody\n"
        f"assert raybody.Reconstructor().predict({str(photos / 'skier.jpg')!r})\n"
        "print([name for name in ('torch', 'ray', 'openvino_telemetry') if name in sys.modules])"
    )
    assert run(sys.executable, "-c", script).stdout.strip() == "[]"


def test_a_cpu_without_vnni_finds_the_same_keypoints(run, photos):
    command = "raybody", "predict", photos / "skier.jpg", "--json", "--people=one"
    ours, older = (
        json.loads(run(*command, env=env).stdout)[0]["people"][0]["keypoints_2d"]
        for env in ({}, {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    )
    assert abs(np.subtract(ours, older)).mean() < 0.7
