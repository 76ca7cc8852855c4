"""Confidence, caveats, and who gets no body."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest

from raybody import assets
from raybody.cli.export import export
from raybody.errors import ImageError, RaybodyError
from raybody.evaluation.trust import trust_scores
from raybody.export.previews import with_tags
from raybody.export.size_book import add_to_book
from raybody.geometry.skeletons import FACE_KEYPOINTS, KEYPOINT_BONES
from raybody.io.images import load_image
from raybody.io.storage import FileInfo, open_folder
from raybody.labelling.digest import Digest
from raybody.labelling.table import to_parquet
from raybody.perception import front_end
from raybody.serving.schema import Options
from raybody.serving.table import Table
from raybody.synthesis.renders import RenderConfig, render_people, seeded
from raybody.trust import caveats
from raybody.trust.children import looks_like_a_child
from raybody.trust.findings import Findings
from raybody.weights import Weights


@pytest.fixture(scope="module")
def dinner(model, photos):
    return model.predict_row("dinner.jpg", photos / "dinner.jpg")


@pytest.fixture(scope="module")
def skier(photos):
    return load_image(photos / "skier.jpg")


@pytest.fixture(scope="module")
def one(model):
    return model.with_options("one", "learned")


def with_head_scaled(keypoints, scale):
    changed, face = keypoints.copy(), keypoints[FACE_KEYPOINTS, :2]
    changed[FACE_KEYPOINTS, :2] = face.mean(axis=0) + scale * (face - face.mean(axis=0))
    return changed


def test_confidence_was_fitted_behind_the_shipped_weights():
    assert json.loads(assets.CONFIDENCE.read_text())["fitted_behind"] == Weights.open().id


def test_a_body_on_nobody_has_little_confidence(model, skier, marked_skier):
    person, snow = model.predict(skier, boxes=[marked_skier[0], [20, 200, 150, 400]])
    assert person.confidence > 0.8 and snow.confidence < 0.3
    assert {"fragment", "unsure"} & set(snow.caveats)


def test_caveats_name_what_limits_the_answer(one, skier, marked_skier):
    box = np.array(marked_skier[0])
    (whole,) = one.predict(skier, boxes=[box])
    (small,) = one.predict(skier[::4, ::4], boxes=[box / 4])
    assert not {"cut_off", "small", "hidden", "child"} & set(whole.caveats)
    assert "small" in small.caveats
    keypoints = marked_skier[1].copy()
    keypoints[11:, 2] = 1
    assert "hidden" in one.predict(skier, keypoints=[keypoints])[0].caveats
    assert "cut_off" in one.predict(skier[:310])[0].caveats
    assert "cut_off" in one.fuse([skier[:310]]).caveats


def test_a_fused_shape_asks_for_a_side_view(one, photos):
    front = photos / "baker.jpg"
    assert one.predict(front)[0].shape.caveats == []
    assert "no_side_view" in one.fuse([front]).caveats
    assert "no_side_view" in one.describe([front, front]).people[0]["shape"]["caveats"]


@pytest.mark.parametrize(("outfit", "least", "most"), [("tight", 0, 1), ("dress", 5, 8)])
def test_a_fused_shape_tells_of_loose_clothes(model, body, outfit, least, most):
    config = RenderConfig(
        "test", 320, views_per_person=2, outfits=(outfit,), standing_share=1, seated_share=0
    )
    renders = render_people(body, config, seeded("test", 3))
    shapes = [model.fuse([next(renders).image, next(renders).image]) for _ in range(8)]
    assert least <= sum("loose_clothes" in shape.caveats for shape in shapes) <= most


def test_the_side_photo_of_a_pair_is_no_caveat(one, photos, monkeypatch):
    monkeypatch.setattr(caveats, "_SIDE_WITHIN_DEG", 90)
    side = photos / "baker.jpg"
    assert "side_view" in one.predict(side)[0].caveats
    (person,) = one.describe([side, side]).people
    assert not {"side_view", "no_side_view"} & {*person["caveats"], *person["shape"]["caveats"]}


@pytest.mark.parametrize(
    ("head", "limbs", "confidence", "is_child"),
    [(1, 1, 1, False), (1, 0.6, 1, False), (2, 1, 1, True), (2, 1, 0.4, False)],
)
def test_a_large_head_makes_a_child_and_short_limbs_do_not(
    dinner, marked_skier, head, limbs, confidence, is_child
):
    marked = 2 * with_head_scaled(marked_skier[1], head)[:, :2]
    points = marked.copy()
    for start, end in KEYPOINT_BONES[:8]:
        points[end] = points[start] + limbs * (marked[end] - marked[start])
    seen = {"keypoint_confidence": np.full(17, confidence), "occluded": np.zeros(17, bool)}
    person = Findings.of(vars(dinner.people[0]) | seen | {"keypoints_2d": points}, dinner.size)
    assert looks_like_a_child(person) is is_child


def test_a_child_gets_no_body_unless_the_user_vouches(one, skier, marked_skier, monkeypatch):
    monkeypatch.setattr(caveats, "looks_like_a_child", lambda *_: True)
    row = one.predict_row("skier.jpg", skier)
    assert (row.status, [skipped.reason for skipped in row.skipped]) == ("no_person", ["child"])
    assert one.predict_batch([skier]) == [[]]
    (measured,), (boxed,) = one.predict(skier, 150), one.predict(skier, boxes=[marked_skier[0]])
    assert "child" in measured.caveats and "child" in boxed.caveats
    assert "child" in one.fuse([skier], 150).caveats
    with pytest.raises(ImageError, match="give their height"):
        one.fuse([skier])


@pytest.mark.parametrize("top", [45, 46, 47])
def test_a_face_gets_no_body_unless_the_user_vouches(model, skier, top):
    face = cv2.resize(
        skier[top : top + 67, 340:410], None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC
    )
    row = model.predict_row("face.jpg", face)
    assert (row.status, [skipped.reason for skipped in row.skipped]) == ("no_person", ["fragment"])
    (measured,), (boxed,) = (
        model.predict(face, 170),
        model.predict(face, boxes=[row.skipped[0].box]),
    )
    assert "fragment" in measured.caveats and "fragment" in boxed.caveats


def test_a_crowd_beyond_the_limit_is_reported(model, photos, monkeypatch):
    monkeypatch.setattr(front_end, "MOST_BOXES", 2)
    row = model.predict_row("dinner.jpg", photos / "dinner.jpg")
    assert len(row.people) == 2 and row.skipped[-1].reason == "crowd"


def test_a_pick_counts_among_those_who_got_a_body(model, photos, dinner, monkeypatch):
    largest, second = (person.box for person in dinner.people[:2])
    monkeypatch.setattr(
        caveats, "looks_like_a_child", lambda person: np.allclose(person.box, largest, atol=1)
    )
    found = model.describe([photos / "dinner.jpg"], 150, picks=[0])
    picked = found.people[found.picked]
    assert np.allclose(picked["box"], second, atol=1) and len(found.skipped) == 1
    assert picked["shape"]["measurements"]["height_cm"].value == 150


def test_exports_show_and_filter_by_confidence_and_caveats(dinner, tmp_path, capsys):
    judged = [(0.9, ["seated"]), (0.2, []), (0.8, ["cut_off", "small"])]
    people = [
        dinner.people[0].model_copy(update={"confidence": confidence, "caveats": own})
        for confidence, own in judged
    ]
    row, table = dinner.model_copy(update={"people": people}), str(tmp_path / "t.parquet")
    open_folder(tmp_path).write("t.parquet", to_parquet([row]))
    out = tmp_path / "files"
    export(table, str(out), ["csv,coco,training,npz"], min_confidence=0.5, without=["small,hidden"])
    printed = capsys.readouterr().out
    assert "--min-confidence 0.5 removed 1" in printed and "--without small removed 1" in printed
    (line,) = pd.read_csv(out / "measurements.csv").to_dict("records")
    (annotation,) = json.loads((out / "keypoints.json").read_text())["annotations"]
    for kept in (line, annotation, *map(np.load, (out / "training.npz", *out.rglob("*.0.npz")))):
        assert kept["confidence"] == pytest.approx(0.9) and "seated" in str(kept["caveats"])
    with pytest.raises(RaybodyError, match="Choose from cut_off,"):
        export(table, str(tmp_path / "other"), without=["tiny"])
    (pick,) = Digest.of([row], [FileInfo("dinner.jpg", 1, "")], "part", 5).gallery(2)
    assert (pick.person, pick.confidence) == (1, 0.2)
    notes = Table.of(people[0], Options()).notes
    assert notes[0].startswith("Confidence 0.90") and notes[1].startswith("Sitting")


def test_each_tag_is_drawn_inside_the_preview(dinner):
    cornered = dinner.people[0].model_copy(update={"box": np.array([639.0, 399, 640, 400])})
    tagged = with_tags(np.zeros((400, 640, 3), np.uint8), [cornered], (640, 400))
    assert tagged[-100:, -100:].any() and not tagged[:200].any()


def test_a_spreadsheet_with_no_column_for_confidence_still_grows(dinner, tmp_path):
    book, measured = tmp_path / "book.csv", [("Zoë", dinner.people[0])]
    add_to_book(book, measured, "metric")
    pd.read_csv(book).drop(columns="confidence").to_csv(book, index=False)
    add_to_book(book, measured, "metric")
    assert list(pd.read_csv(book)["name"]) == ["Zoë", "Zoë"]


def test_scores_of_a_small_example():
    scores = trust_scores(np.array([0.1, 0.1, 0.7, 0.9]), np.array([0, 0.6, 0.4, 0.9]))
    assert scores == {"bad_bodies": 0.5, "good_bodies": 2, "auc": 0.625, "calibration_gap": 0.3}
