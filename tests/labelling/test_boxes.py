"""`label --boxes` and `--masks`. The job is whole, but for Ray."""

import json
import shutil
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import ray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from raybody import cluster
from raybody.cli.export import export
from raybody.cli.label import label
from raybody.errors import RaybodyError
from raybody.geometry.skeletons import KEYPOINT_NAMES
from raybody.labelling import job
from raybody.labelling.annotation_files import read_annotations
from raybody.labelling.backend import OwnModels
from raybody.labelling.worker import Labeller, Setup

BOX = [280, 45, 219, 347]


@pytest.fixture(autouse=True)
def without_ray(model, photos, tmp_path, monkeypatch):
    def run_here(assignments, folders, backend, *_):
        labeller = Labeller(Setup(folders, backend, {}, "cpu"))
        return (labeller({"item": assignment})["outcome"] for assignment in assignments)

    monkeypatch.setattr(cluster, "connect", MagicMock(**{"return_value.__exit__.return_value": 0}))
    monkeypatch.setattr(ray, "get", lambda backend: backend)
    monkeypatch.setattr(job, "run_on_actors", run_here)
    monkeypatch.setattr(OwnModels, "actors", MagicMock())
    monkeypatch.setattr(
        OwnModels, "start", lambda own, _: model.with_options("all", "learned", own.masks)
    )
    monkeypatch.chdir(tmp_path)
    Path("in/photos").mkdir(parents=True)
    for name in ("in/photos/a.jpg", "in/photos/b.jpg", "in/photos/unnamed.jpg", "outside.jpg"):
        shutil.copy(photos / "skier.jpg", name)
    Path("in/photos/junk.jpg").write_bytes(b"junk")


def coco_file(*annotations, images=None, **others):
    names = images or {1: "photos/a.jpg", 2: "photos/b.jpg"}
    listed = [
        {"id": key, **(one if isinstance(one, dict) else {"file_name": one})}
        for key, one in names.items()
    ]
    filled = [{"image_id": 1, "category_id": 1, "bbox": BOX} | one for one in annotations]
    Path("boxes.json").write_text(json.dumps({"images": listed, "annotations": filled} | others))
    return "boxes.json"


def labelled(boxes, source="in", **options):
    """Each answer with its row's path, by id."""
    label(source, "out", previews=0, boxes=boxes, **options)
    answers = [
        one | {"path": row["path"]}
        for row in pq.read_table("out").to_pylist()
        for one in row["people"] + row["skipped"]
    ]
    by_id = {one["annotation_id"]: one for one in answers}
    assert len(by_id) == len(answers)
    return by_id


def test_each_annotation_gets_one_answer_and_a_bad_one_costs_only_itself(capsys):
    faults = {
        "outside the photo of 640 x 425": {"bbox": [700, 0, 50, 90]},
        "ends before it starts": {"bbox": [50, 50, -20, 90]},
        "box is not four numbers": {"bbox": [1, 2, 3]},
        "too little": {"bbox": [0.1, 0.1, 0.5, 0.5]},
        "neither a box nor keypoints": {"bbox": []},
        "has 6 numbers": {"keypoints": [1, 2, 2] * 2},
        "not of millimetres": {"focal_length": 35},
        "one for each photo": {"focal_length": 700},
        "a crowd": {"iscrowd": 1},
        "not a readable": {"image_id": 3},
        "no such image": {"image_id": 4},
        "in SRC. Check": {"image_id": 99},
        "rotation in EXIF": {"image_id": 2},
    }
    turned = {"file_name": "photos/b.jpg", "width": 425, "height": 640}
    file = coco_file(
        {"id": 900100000785, "focal_length": 900},
        {"id": "dog", "category_id": 2},
        *({"id": cause} | fields for cause, fields in faults.items()),
        images={1: "photos/a.jpg", 2: turned, 3: "photos/junk.jpg", 4: "../outside.jpg"},
        categories=[{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}],
    )
    answers = labelled(file)
    good = answers.pop("900100000785")
    assert (good["box"], good["focal_length"], good["mask"]) == ([280, 45, 499, 392], 900, None)
    assert answers.keys() == faults.keys()
    for cause, answer in answers.items():
        assert cause in answer["message"].removeprefix(f"Annotation {cause}")
    assert sorted(pq.read_table("out")["status"].to_pylist()) == ["error"] * 4 + ["ok"]
    shown = capsys.readouterr()
    assert "Left out 1 annotations" in shown.err and "annotations with no body" in shown.out


def test_a_rerun_redoes_only_the_photos_whose_annotations_changed(capsys):
    first, second = {"id": 1}, {"id": 2, "image_id": 2}
    before = labelled(coco_file(first, second))
    assert labelled("boxes.json") == before and "Labelled 0 images" in capsys.readouterr().out
    after = labelled(coco_file(first, second | {"id": 3}))
    assert after.keys() == {"1", "3"} and "Labelled 1 images" in capsys.readouterr().out
    for options in ({}, {"boxes": "boxes.json", "masks": True}):
        with pytest.raises(RaybodyError, match="Name another OUT"):
            label("in", "out", **options)


def test_labels_outlive_a_folder_that_is_not_mounted():
    shutil.copy("outside.jpg", "in/c.jpg")
    file = coco_file({"id": 1}, {"id": 2, "image_id": 2}, images={1: "photos/a.jpg", 2: "c.jpg"})
    Path("in/photos").rename("away")
    assert "no such image" in labelled(file)["1"]["message"]
    Path("away").rename("in/photos")
    assert "shape" in labelled(file)["1"]
    Path("in/photos").rename("away")
    with pytest.raises(RaybodyError, match="--prune"):
        labelled(file)


@pytest.mark.parametrize(
    ("source", "named", "path"),
    [("in", "a.jpg", "photos/a.jpg"), ("in/photos", r"C:\set\photos\a.jpg", "a.jpg")],
)
def test_paths_may_start_elsewhere_and_photos_be_scaled_copies(source, named, path):
    image = {"file_name": named, "width": 1280, "height": 850, "focal_length": 1800}
    file = coco_file({"bbox": [2 * value for value in BOX]}, images={1: image})
    answer = labelled(file, source)["0"]
    assert (answer["path"], answer["box"]) == (path, [280, 45, 499, 392])
    assert answer["focal_length"] == 900


def test_every_layout_gives_the_same_annotation(marked_skier):
    corners, points = [280, 45, 499, 392], marked_skier[1]
    category = {"id": 1, "name": "pedestrian", "keypoints": KEYPOINT_NAMES[::-1]}
    file = coco_file({"id": 7, "keypoints": points[::-1].ravel().tolist()}, categories=[category])
    ((path, expected),) = read_annotations(file, print)
    assert (list(expected.box), expected.keypoints) == (corners, points.tolist())
    for columns in (
        {"path": path, "id": 7.0, "box": corners, "keypoints": points.tolist()},
        {"file_name": path, "annotation_id": "7", "bbox": BOX, "keypoints": points.ravel()},
        {"Path": path, "ID": 7, "keypoints": points.ravel(), "focal_length": np.nan}
        | dict(zip(("x1", "y1", "x2", "y2"), corners, strict=True)),
    ):
        pd.DataFrame([columns]).to_parquet("boxes.parquet")
        assert list(read_annotations("boxes.parquet", print)) == [(path, expected)]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"path,x1\na.jpg,3", "is not COCO's JSON, or a Parquet table"),
        (b'[{"image_id": 1, "bbox": [1, 2, 3, 4]}]', "another kind of JSON"),
        (b'{"images": [], "annotations": []}', "no annotations of people"),
        (b'{"images": [], "annotations": [{"image_id": 1}]}', "None of the images"),
        (b"PAR1 cut", "is not COCO's JSON, or a Parquet table"),
        (pd.DataFrame({"path": ["a.jpg"]}).to_parquet(), "Its columns are path. Give"),
    ],
    ids=range(6),
)
def test_an_unusable_file_stops_the_job_before_it_writes(contents, message):
    Path("boxes").write_bytes(contents)
    with pytest.raises(RaybodyError, match=message):
        labelled("boxes")
    assert not Path("out").exists()


def test_the_coco_export_has_segmentations_that_pycocotools_scores():
    stored = labelled(coco_file({"id": 5}), masks=True)["5"]["mask"]
    export("out", "files", ["coco"])
    ours = COCO("files/keypoints.json")
    (person,) = ours.dataset["annotations"]
    assert (person["segmentation"], person["annotation_id"]) == (stored, "5")
    assert person["area"] == ours.annToMask(person).sum() < 0.6 * BOX[2] * BOX[3]
    scores = COCOeval(ours, ours.loadRes([dict(person)]), "segm")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert scores.stats[0] == pytest.approx(1)
